import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import causalci as cc

pytestmark = pytest.mark.filterwarnings("ignore")
TRUTH = cc.CausalGraph("abcd", [("a", "c"), ("b", "c"), ("c", "d")])
STRICT = 1e-3  # three true independences decide each search, so a chance failure is rare


@pytest.fixture(scope="module")
def curved():
    """Dependence that has no correlation, so a search succeeds only if it uses our test."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 600))
    c = a**2 + b**2 + c
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": np.tanh(c - 2) + 0.5 * d})


@pytest.fixture(scope="module")
def straight():
    a, b, c, d = np.random.default_rng(1).normal(size=(4, 200))
    return pd.DataFrame({"a": a, "b": b, "c": a + b + c, "d": a + b + c + d})


def arrows(matrix):
    return {("abcd"[i], "abcd"[j]) for j, i in np.argwhere(matrix == 1)}


def test_no_peer_is_imported_until_it_is_used():
    code = "import sys, causalci as cc; cc.adapters.to_dowhy(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "causalci.adapters" in loaded.split()
    assert not {"causallearn", "pgmpy", "dowhy", "tigramite", "hyppo"} & set(loaded.split())


def test_our_test_in_causal_learns_pc_and_fci(curved):
    pc = pytest.importorskip("causallearn.search.ConstraintBased.PC").pc
    fci = pytest.importorskip("causallearn.search.ConstraintBased.FCI").fci
    name = cc.adapters.to_causal_learn("adaptive", STRICT)
    found = pc(curved.to_numpy(), STRICT, name, show_progress=False)
    assert arrows(found.G.graph) == TRUTH.directed_edges
    pag, _ = fci(curved.to_numpy(), name, STRICT, show_progress=False)
    assert arrows(pag.graph) == TRUTH.directed_edges


def test_causal_learn_uses_an_oracles_types_and_checks_its_shape(curved):
    pc = pytest.importorskip("causallearn.search.ConstraintBased.PC").pc
    oracle = cc.Oracle(curved.assign(d=pd.qcut(curved.d, 3, labels=["low", "mid", "high"])))
    name = cc.adapters.to_causal_learn(oracle)
    found = pc(curved.to_numpy(), STRICT, name, show_progress=False)
    assert arrows(found.G.graph) == TRUTH.directed_edges
    assert oracle.cache_info().misses > 0
    with pytest.raises(cc.InputError, match="shape"):
        pc(curved.to_numpy()[:50], STRICT, name, show_progress=False)


@pytest.mark.parametrize("options", [{}, {"orient_rule": "pvalue"}, {"variant": "stable"}])
def test_our_test_in_pgmpys_pc(curved, options):
    search = pytest.importorskip("pgmpy.causal_discovery").PC
    test = cc.adapters.to_pgmpy(curved)
    found = search(ci_test=test, significance_level=STRICT, show_progress=False, **options)
    assert set(found.fit(curved).causal_graph_.edges()) == TRUTH.directed_edges


def test_a_query_that_the_data_cannot_answer_keeps_the_edge(straight):
    test = cc.adapters.to_pgmpy(straight.assign(copy=straight.c), "fisherz")
    assert test("a", "d", ["c"], STRICT)
    assert not test("c", "d", ["copy"], STRICT)


def test_our_test_in_dowhys_falsification(curved):
    falsify = pytest.importorskip("dowhy.gcm.falsify")
    test = pickle.loads(pickle.dumps(cc.adapters.to_dowhy()))
    data = curved.assign(d=np.where(curved.d > 0, "high", "low"))

    def violations(graph):
        result = falsify.falsify_graph(
            graph.to_networkx(),
            data,
            independence_test=test,
            conditional_independence_test=test,
            significance_ci=STRICT,
            n_permutations=5,
            show_progress_bar=False,
            n_jobs=1,
        )
        names = falsify.FalsifyConst
        return result.summary[names.VALIDATE_LMC][names.GIVEN_VIOLATIONS]

    assert violations(TRUTH) == 0
    assert violations(cc.CausalGraph("abcd", [("a", "c"), ("c", "d")])) > 0


def test_a_learned_graph_goes_into_dowhys_causal_model():
    dowhy = pytest.importorskip("dowhy")
    a, b, z, x, y, alone = np.random.default_rng(2).normal(size=(6, 3000))
    z = a + b + z
    x = z + x
    data = pd.DataFrame({"a": a, "b": b, "z": z, "x": x, "y": 2 * x + 3 * z + y, "alone": alone})
    known = cc.Knowledge(forbidden=[("y", "x")])
    graph = cc.PC("fisherz", STRICT, known).fit(data).graph_.to_dag().to_networkx()
    model = dowhy.CausalModel(data, "x", "y", graph=graph)
    estimate = model.estimate_effect(model.identify_effect(), "backdoor.linear_regression")
    assert estimate.value == pytest.approx(2, abs=4 / np.sqrt(3000))


def borrowed(peer):
    if peer == "causal-learn":
        pytest.importorskip("causallearn")
        return cc.adapters.from_causal_learn("fisherz")
    module = pytest.importorskip("tigramite.independence_tests.parcorr")
    return cc.adapters.from_tigramite(module.ParCorr)


@pytest.mark.parametrize("peer", ["causal-learn", "tigramite"])
def test_a_peers_test_in_our_search_with_a_disk_cache(peer, straight, tmp_path):
    first, again = (
        cc.PC(borrowed(peer), 0.005, cache=tmp_path / "run.db").fit(straight) for _ in range(2)
    )
    ours = cc.PC("fisherz", 0.005).fit(straight)
    assert first.graph_ == again.graph_ == ours.graph_
    assert first.oracle_.cache_info().misses > 0 == again.oracle_.cache_info().misses
    expected = ours.oracle_("a", "d", ["c"])
    assert first.oracle_("a", "d", ["c"]) == pytest.approx(expected, abs=0.005)


def test_hyppos_test_in_our_oracle_with_a_disk_cache(straight, tmp_path):
    partial_dcorr = pytest.importorskip("hyppo.conditional").PartialDcorr
    test = cc.adapters.from_hyppo(partial_dcorr, reps=19)
    first, again = (cc.Oracle(straight, test, tmp_path / "run.db") for _ in range(2))
    result = first.test("a", "b", ["c"])
    direct = partial_dcorr().statistic(*(straight[[name]].to_numpy() for name in "abc"))
    assert result.statistic == pytest.approx(direct)
    assert again("a", "b", ["c"]) == result.pvalue and again.cache_info().misses == 0
    assert first("c", "d") == 1 / 20  # with no z, which hyppo's own call requires


def test_a_peers_options_are_part_of_the_cache_key(straight, tmp_path):
    pytest.importorskip("causallearn")
    tests = [cc.adapters.from_causal_learn("kci", kernelX=kind) for kind in ("Gaussian", "Linear")]
    oracles = [cc.Oracle(straight, test, tmp_path / "run.db") for test in tests]
    assert oracles[0]("a", "b") != oracles[1]("a", "b")


def test_a_peers_permutations_are_seeded_and_can_reach_alpha(straight):
    parcorr = pytest.importorskip("tigramite.independence_tests.parcorr").ParCorr
    options = {"significance": "shuffle_test", "sig_samples": 19, "sig_blocklength": 1}
    test = cc.adapters.from_tigramite(parcorr, **options)
    assert len({cc.Oracle(straight, test)("a", "b") for _ in range(4)}) == 1
    assert cc.Oracle(straight, test).resolving(0.01)("c", "d") <= 0.01


def test_tigramites_tests_for_categories_get_them(straight):
    gsquared = pytest.importorskip("tigramite.independence_tests.gsquared").Gsquared
    mixed = pytest.importorskip("tigramite.independence_tests.regressionCI").RegressionCI
    cut = straight > 0
    theirs = cc.Oracle(cut, cc.adapters.from_tigramite(gsquared))
    assert theirs("a", "b", ["c"]) == pytest.approx(cc.Oracle(cut, "g2")("a", "b", ["c"]))
    oracle = cc.Oracle(straight.assign(d=cut.d), cc.adapters.from_tigramite(mixed))
    assert max(oracle("c", "d"), oracle("c", "d", ["a"])) < 1e-6


def test_mistakes_are_named(straight):
    dcorr = pytest.importorskip("hyppo.independence").Dcorr
    with pytest.raises(cc.InputError, match="class"):
        cc.adapters.from_hyppo(dcorr())
    with pytest.raises(cc.InputError, match="cannot condition"):
        cc.Oracle(straight, cc.adapters.from_hyppo(dcorr))("a", "d", ["c"])
    with pytest.raises(cc.InputError, match="adaptive"):
        cc.adapters.to_dowhy("adaptiv")
