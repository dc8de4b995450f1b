import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import causalci as cc
from causalci.trust.stability import Refit, Stability

TRUTH = cc.CausalGraph("abcde", [("a", "c"), ("b", "c"), ("c", "d")])


@pytest.fixture(scope="module")
def data():
    return cc.simulate("gaussian", 2000, graph=TRUTH).data[list("dcbea")]


def test_strong_edges_recur_and_the_row_causes_the_column(data):
    result = cc.bootstrap(cc.PC("fisherz", alpha=1e-4), data, 40)
    assert result.n_resamples == 40 and result.graph == TRUTH
    assert list(result.frequencies.index) == list(result.frequencies.columns) == list(data)
    assert result.frequencies.loc["a", "c"] > 0.9 > 0.1 > result.frequencies.loc["c", "a"]
    pd.testing.assert_frame_equal(result.edge_frequencies, result.edge_frequencies.T)
    assert result.graph.evidence("a", "c")["frequency"] == result.edge_frequencies.loc["c", "a"]
    edges = result.edges
    assert np.allclose(edges.forward + edges.backward + edges.undirected, edges.frequency)
    assert "a -> c" in str(result)
    assert pickle.loads(pickle.dumps(result)).graph == TRUTH


def test_an_undirected_edge_counts_both_ways_and_stays_undirected(data):
    result = cc.bootstrap(cc.PC("fisherz"), data[["c", "d"]], 5)
    assert result.frequencies.to_numpy().tolist() == [[0, 1], [1, 0]]
    assert not result.direction_frequencies.to_numpy().any()
    assert str(result.graph) == "c -- d"


def test_no_resample_repeats_a_row(data):
    seen = []

    def record(x, y, z):
        seen.append(x)
        return 1.0

    cc.bootstrap(cc.PC(record), data[["a", "b"]], 10, fraction=0.5)
    assert [len(set(x)) for x in seen] == [2000] + [1000] * 10
    assert len({x.tobytes() for x in seen}) == 11


def test_resampling_invents_no_edges():
    noise = np.random.default_rng(0).normal(size=(400, 30))
    shares = cc.bootstrap(cc.PC("fisherz", 0.05, max_depth=0), noise, 30).edge_frequencies
    pairs = 30 * 29 // 2  # the mean over resamples varies less than one fit's count does
    assert shares.to_numpy().sum() / 2 <= binom.ppf(0.9999, pairs, 0.05)


def test_one_seed_gives_one_result_and_the_estimator_is_untouched(data):
    search, weak = cc.PC(alpha=0.3, random_state=None), data.head(80)
    before, state = dict(vars(search)), np.random.get_state()[1].copy()  # noqa: NPY002
    first = cc.bootstrap(search, weak, 12, n_jobs=1)
    again = cc.bootstrap(search, weak[sorted(weak)], 12, n_jobs=3)
    pd.testing.assert_frame_equal(first.edges, again.edges)
    pd.testing.assert_frame_equal(first.graph.edges, again.graph.edges)
    assert not first.edges.equals(cc.bootstrap(search, weak, 12, random_state=1).edges)
    assert vars(search) == before
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_an_oracle_brings_its_test(data):
    through = cc.bootstrap(cc.PC(alpha=0.3), cc.Oracle(data.head(80), "fisherz"), 8)
    direct = cc.bootstrap(cc.PC("fisherz", 0.3), data.head(80), 8)
    pd.testing.assert_frame_equal(through.edges, direct.edges)


def test_a_rerun_reads_the_resamples_from_the_cache(data, tmp_path):
    calls = []
    test = cc.FunctionTest(lambda x, y, z: calls.append(1) or 0.5, key="half")
    for _ in range(2):
        cc.bootstrap(cc.PC(test, cache=tmp_path / "run.db"), data[["a", "b"]], 4)
        assert len(calls) == 5


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_constant_columns_get_one_warning_each(data, n_jobs):
    awkward = data.head(200).assign(flat=1.0, rare=np.arange(200) == 7)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = cc.bootstrap(cc.PC("fisherz"), awkward, 30, n_jobs=n_jobs)
    first, second = (str(warning.message) for warning in caught)
    assert "'flat'" in first and "'rare'" in second and "of 30 resamples" in second
    assert not result.edge_frequencies["flat"].any()
    assert result.graph.info["notes"] == [first, second]


def test_the_consensus_is_true_to_the_knowledge(data):
    known = cc.Knowledge([("e", "a")], not_adjacent=[("b", "c")], tiers=[["d"], ["c"]])
    graph = cc.bootstrap(cc.PC("fisherz", knowledge=known), data, 10).graph
    assert {("e", "a"), ("d", "c")} <= graph.directed_edges
    assert graph.evidence("e", "a")["imposed"] and not graph.evidence("b", "c")


@pytest.mark.parametrize("forbidden", [(), [("a", "c")]])
def test_majorities_that_form_a_cycle_leave_the_weakest_free_arrow_open(data, forbidden):
    a, b, c = range(3)
    orders = [(a, b, c)] * 4 + [(b, c, a)] * 3 + [(c, a, b)] * 2
    refits = [Refit(np.array([(x, y, 1), (y, z, 1), (x, z, 1)]), None, []) for x, y, z in orders]
    fitted = cc.PC("fisherz").fit(data[list("abc")])
    known = cc.Knowledge(forbidden=forbidden).over("abc")
    graph = Stability(fitted, refits, 0.5, known, {"threshold": 0.5}, []).graph
    assert str(graph) == ("a -- b\nb -> c\nc -> a" if forbidden else "a -- c\na -> b\nb -> c")


def test_mistakes_are_named(data):
    for arguments in {"n_resamples": 0}, {"fraction": 1}, {"threshold": 0}, {"n_jobs": 0}:
        with pytest.raises(cc.InputError, match=next(iter(arguments))):
            cc.bootstrap(cc.PC(), data, **arguments)
    with pytest.raises(TypeError, match="estimator"):
        cc.bootstrap(cc.PC, data)
    with pytest.raises(cc.InputError, match="In a resample of 6 of the 10 rows: Too few"):
        cc.bootstrap(cc.PC("fisherz"), data.head(10))
    with pytest.raises(cc.InputError, match="Only DirectLiNGAM"):
        cc.bootstrap(cc.PC("fisherz"), data, 2).intervals()
