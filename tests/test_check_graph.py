import networkx as nx
import numpy as np
import pandas as pd
import pytest
from networks import categorical_network
from scipy.stats import binom, chi2_contingency

import causalci as cc
from causalci.citests.resampling import ResamplingTest
from causalci.trust.sparse_tables import MatchedGSquared

CHAIN = cc.CausalGraph("abcd", [("a", "b"), ("b", "c"), ("c", "d")])
GAP = cc.CausalGraph("abcd", [("a", "b"), ("c", "d")])


@pytest.fixture(scope="module")
def chain():
    return cc.simulate("gaussian", 500, graph=CHAIN).data


def problem(family, n, d, seed):
    if family == "categorical":
        return categorical_network(n, d, seed, concentration=0.3)
    return cc.simulate(family, n, d, random_state=seed)


@pytest.mark.filterwarnings("ignore::causalci.DataWarning")
@pytest.mark.parametrize(
    ("family", "test", "d", "runs"),
    [
        ("gaussian", "fisherz", 25, 200),
        ("nonlinear", "auto", 6, 200),
        ("mixed", "auto", 6, 200),
        ("categorical", "auto", 10, 200),
    ],
)
def test_a_true_graph_is_rejected_at_the_nominal_rate(family, test, d, runs):
    problems = (problem(family, 500, d, seed) for seed in range(runs))
    pvalues = np.array([cc.check_graph(g, data, test, n_jobs=1).pvalue for data, g in problems])
    for level in 0.05, 0.1:
        low, high = binom.interval(0.9995, runs, level)
        assert low <= (pvalues <= level).sum() <= high


@pytest.mark.parametrize("family", ["gaussian", "nonlinear", "mixed"])
def test_a_missing_edge_is_found_and_listed_first(family):
    cut = cc.CausalGraph("abcd", [("a", "b"), ("b", "c")])
    for seed in range(5):
        result = cc.check_graph(cut, cc.simulate(family, 2000, graph=CHAIN, random_state=seed).data)
        assert result.rejected and result.pvalue == result.violations.adjusted_pvalue.iloc[0]
        assert set(result.violations.iloc[0][["x", "y"]]) == {"c", "d"}
        assert result.tests.pvalue.is_monotonic_increasing
    assert "contradict the graph" in str(result) and "are dependent" in str(result)


def test_the_perfect_test_passes_exactly_the_graphs_that_hold():
    for seed in range(20):
        data, truth = cc.simulate("gaussian", 10, 9, 3, seed)
        oracle = cc.Oracle(data, cc.DSeparation(truth))
        assert cc.check_graph(truth, oracle).pvalue == 1
        assert cc.check_graph(truth.to_cpdag(), oracle).violations.empty
        for edge in truth.directed_edges:
            less = cc.CausalGraph(truth.nodes, truth.directed_edges - {edge})
            assert cc.check_graph(less, oracle).rejected


def test_every_form_of_graph_and_data_gives_the_same_answer(chain, tmp_path):
    GAP.save(tmp_path / "gap.json")
    expected = cc.check_graph(GAP, chain).tests
    extra = chain.assign(id=[f"row {i}" for i in range(len(chain))])
    for graph, data in [
        (nx.DiGraph(sorted(GAP.directed_edges)[::-1]), chain[list("dbca")]),
        (tmp_path / "gap.json", extra),
        (GAP, cc.Oracle(chain.assign(aa=np.arange(len(chain))))),
        (GAP, cc.Table(chain)),
    ]:
        pd.testing.assert_frame_equal(cc.check_graph(graph, data, n_jobs=2).tests, expected)


def test_answers_are_kept_in_the_cache(chain, tmp_path):
    first = cc.check_graph(GAP, chain, cache=tmp_path / "run.db")
    oracle = cc.Oracle(chain, cache=tmp_path / "run.db")
    assert cc.check_graph(GAP, oracle).pvalue == first.pvalue
    assert oracle.cache_info().misses == 0


class Shuffled(ResamplingTest):
    def __init__(self, n_permutations=19, early_stop=True, n_jobs=1):
        self.n_permutations, self.early_stop, self.n_jobs = n_permutations, early_stop, n_jobs

    def compute(self, sample, seed):
        z = abs(cc.FisherZ().compute(sample, seed).statistic)
        pvalue, _ = self.monte_carlo(z, lambda rng, count: abs(rng.normal(size=count)), seed)
        return cc.CIResult(z, pvalue, sample.n)


def test_a_permutation_test_draws_enough_to_reject(chain):
    assert cc.check_graph(GAP, chain, Shuffled()).pvalue < 0.01
    with pytest.raises(cc.InputError, match="too many permutations"):
        cc.check_graph(GAP, chain, Shuffled(), alpha=1e-6)


def test_a_function_whose_p_values_have_a_floor_is_pointed_out(chain):
    def coarse(x, y, z):
        return max(cc.FisherZ().test(x, y, z).pvalue, 0.02)

    with pytest.warns(cc.DataWarning, match="stop at 0.02"):
        cc.check_graph(GAP, chain, coarse)


def test_the_matched_null_is_the_usual_one_in_a_full_table():
    x, y = np.random.default_rng(0).integers(4, size=(2, 3000))
    usual = chi2_contingency(pd.crosstab(x, y), lambda_="log-likelihood")
    result = MatchedGSquared().test(x, y)
    assert result.statistic == pytest.approx(usual.statistic)
    assert result.pvalue == pytest.approx(usual.pvalue, abs=0.03)


def test_one_coincidence_of_rare_categories_rejects_nothing():
    data = pd.DataFrame(np.random.default_rng(0).random((200, 12)) < 0.5).add_prefix("c")
    data["c0"] = data["c1"] = np.arange(200) == 0
    data.loc[1, "c1"] = True
    assert cc.Oracle(data)("c0", "c1") < 1e-20
    tests = cc.check_graph(cc.CausalGraph(data.columns), data).tests.set_index(["x", "y"])
    assert tests.pvalue["c0", "c1"] > 1e-3  # exactly, 0.01


def test_a_complete_graph_says_that_it_cannot_be_checked(chain):
    result = cc.check_graph(cc.CausalGraph("ab", [("a", "b")]), chain)
    assert result.pvalue == 1 and result.violations.empty
    assert "no data can contradict" in str(result)


def test_a_graph_that_no_dag_extends_is_checked_with_a_warning(chain):
    square = cc.CausalGraph("abcd", undirected=nx.cycle_graph("abcd").edges)
    with pytest.warns(cc.DataWarning, match="new collider"):
        assert len(cc.check_graph(square, chain).tests) == 2


def test_too_few_rows_are_never_a_pass(chain):
    gappy = chain.assign(a=chain.a.where(chain.index < 3))
    with pytest.warns(cc.DataWarning, match="2 of 3 independences could not be tested"):
        cc.check_graph(CHAIN, gappy)
    with pytest.raises(cc.UntestableError, match="None of"):
        cc.check_graph(CHAIN, chain.head(4))


def test_mistakes_are_named(chain):
    with pytest.raises(cc.InputError, match="'d'"):
        cc.check_graph(CHAIN, chain.drop(columns="d"))
    with pytest.raises(cc.InputError, match="cycle"):
        cc.check_graph(nx.cycle_graph("abc", nx.DiGraph), chain)
    with pytest.raises(cc.InputError, match="DataFrame"):
        cc.check_graph(chain, CHAIN)
    with pytest.raises(cc.InputError, match="alpha"):
        cc.check_graph(CHAIN, chain, alpha=5)
