"""PC under a perfect oracle, on data, and at its limits."""

import itertools
import json
import pickle
import time
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import causalci as cc
from causalci.search.colliders import RULES
from causalci.search.subsets import Neighbourhoods


def random_dag(rng, most_nodes=8):
    names = [f"n{i}" for i in rng.permutation(rng.integers(3, most_nodes + 1))]
    density = rng.uniform(0.15, 0.7)
    edges = [pair for pair in itertools.combinations(names, 2) if rng.random() < density]
    return cc.CausalGraph(names, edges)


def colliders(edges):
    joined = set(map(frozenset, edges))
    return {
        (a, b, c)
        for (a, b), (c, d) in itertools.permutations(edges, 2)
        if b == d and {a, c} not in joined
    }


def shared_arrows(dag, allowed=lambda edges: True):
    """What every allowed DAG of the class has, by trying every order of the nodes."""
    edges = sorted(dag.directed_edges)
    candidates = set()
    for order in itertools.permutations(dag.nodes):
        rank = dict(zip(order, itertools.count()))
        candidates.add(frozenset((a, b) if rank[a] < rank[b] else (b, a) for a, b in edges))
    wanted = colliders(edges)
    members = [other for other in candidates if allowed(other) and colliders(other) == wanted]
    arrows = frozenset.intersection(*members)
    return cc.CausalGraph(dag.nodes, arrows, [edge for edge in edges if edge not in arrows])


def skeleton(graph):
    return {frozenset(link[:2]) for link in graph.links()}


def perfect(dag, **options):
    return cc.PC(n_jobs=1, **options).fit(cc.DSeparation(dag))


@pytest.mark.parametrize("rule", RULES)
def test_a_perfect_oracle_gives_the_cpdag(rule):
    rng = np.random.default_rng(RULES.index(rule))
    for _ in range(500):
        dag = random_dag(rng)
        pc = perfect(dag, colliders=rule)
        assert pc.graph_ == dag.to_cpdag(), dag.links()
        assert not pc.conflicts_


def test_the_cpdag_is_what_the_equivalent_dags_share():
    rng = np.random.default_rng(0)
    for _ in range(200):
        dag = random_dag(rng, 5)
        assert dag.to_cpdag() == shared_arrows(dag)


@pytest.mark.parametrize("rule", RULES)
def test_true_knowledge_gives_what_the_dags_that_obey_it_share(rule):
    rng = np.random.default_rng(10 + RULES.index(rule))
    for trial in range(500):
        dag = random_dag(rng, 6 if trial % 10 == 0 else 5)
        edges, pairs = dag.directed_edges, list(itertools.permutations(dag.nodes, 2))
        required = {edge for edge in sorted(edges) if rng.random() < 0.15}
        forbidden = {pair for pair in pairs if pair not in edges and rng.random() < 0.15}
        apart = [pair for pair in pairs if set(pair) not in skeleton(dag) and rng.random() < 0.2]
        cut = rng.integers(len(dag.nodes))  # the nodes are in causal order
        early, late = (
            [node for node in part if rng.random() < 0.5]
            for part in (dag.nodes[:cut], dag.nodes[cut:])
        )
        knowledge = cc.Knowledge(required, forbidden, apart, [early, late])
        banned = forbidden | set(itertools.product(late, early))
        expected = shared_arrows(dag, lambda e, r=required, b=banned: r <= e and not b & e)
        pc = perfect(dag, knowledge=knowledge, colliders=rule)
        assert pc.graph_ == expected, (dag.links(), knowledge)
        assert not pc.conflicts_


def test_d_separation_agrees_with_networkx():
    rng = np.random.default_rng(0)
    for _ in range(100):
        dag = random_dag(rng)
        oracle, peer = cc.Oracle(cc.DSeparation(dag)), dag.to_networkx()
        for _ in range(10):
            x, y, *given = rng.permutation(dag.nodes)[: rng.integers(2, 7)].tolist()
            assert oracle(x, y, given) == nx.is_d_separator(peer, x, y, set(given))


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_slots_list_each_conditioning_set_once(size):
    rng = np.random.default_rng(size)
    adjacent = np.triu(rng.random((14, 14)) < 0.7, 1)
    adjacent |= adjacent.T
    graph = Neighbourhoods(adjacent, rng.random((14, 14)).astype(np.float32))
    x, y = (part.astype(np.int32) for part in np.triu_indices(14, 1))
    listed = []
    for first, stop in itertools.pairwise([0, 1, 2, 5, 12, 101, 4000]):
        owner, given = graph.sets(x, y, size, first, stop)
        listed += zip(owner.tolist(), map(tuple, given.tolist()))
    expected = {
        (pair, given)
        for pair, ends in enumerate(zip(x, y))
        for end in ends
        for given in itertools.combinations(
            sorted({*np.flatnonzero(adjacent[end])} - {*ends}), size
        )
    }
    assert sorted(listed) == sorted(expected)


@pytest.mark.parametrize("rule", RULES)
def test_conflicting_colliders_are_listed_and_leave_the_edge_open(rule):
    dag = cc.CausalGraph("abcdL", map(tuple, ["ab", "Lb", "Lc", "dc"]))
    observed = pd.DataFrame(0.0, [0], list("abcd"))
    pc = cc.PC(cc.DSeparation(dag), colliders=rule).fit(observed)
    assert str(pc.graph_) == "a -> b\nb -- c\nd -> c"
    assert [conflict.kind for conflict in pc.conflicts_] == ["colliders"]
    assert "hidden cause" in pc.explain("b", "c")


@pytest.mark.parametrize("rule", RULES)
def test_noisy_results_obey_knowledge_and_ignore_column_order(rule):
    rng = np.random.default_rng(0)
    for seed in range(25):
        data = cc.simulate("gaussian", 60, 12, 4, seed).data
        names = rng.permutation(data.columns).tolist()
        knowledge = cc.Knowledge(
            [names[:2]], [names[2:4], names[5:7]], [names[7:9]], [names[:4], names[4:8]]
        )
        pc = cc.PC("fisherz", 0.3, knowledge, colliders=rule)
        graph = pc.fit(data).graph_
        possible = set(graph.to_networkx().edges)
        assert tuple(names[:2]) in graph.directed_edges
        assert not possible & {*knowledge.forbidden, *itertools.product(names[4:8], names[:4])}
        assert frozenset(names[7:9]) not in skeleton(graph)
        assert nx.is_directed_acyclic_graph(nx.DiGraph(list(graph.directed_edges)))
        assert pc.fit(data[names]).graph_.edges.equals(graph.edges)


@pytest.fixture(scope="module")
def data():
    dag = cc.CausalGraph("abcde", map(tuple, ["ac", "bc", "cd"]))
    return cc.simulate("gaussian", 2000, graph=dag).data


def test_explain_gives_the_test_and_the_rule(data):
    pc = cc.PC("fisherz").fit(data)
    assert str(pc.graph_) == "a -> c\nb -> c\nc -> d"
    assert "a -> c <- b is a collider" in pc.explain("c", "a")
    assert "Meek's rule 1" in pc.explain("c", "d")
    assert f"given c (p = {pc.oracle_('a', 'd', ['c']):.3g}, fisherz" in pc.explain("a", "d")
    with pytest.raises(ValueError, match="'zz'"):
        pc.explain("a", "zz")


def test_the_evidence_is_the_oracles(data):
    pc = cc.PC("fisherz", 0.2).fit(data[:100])
    for edge in pc.graph_.edges.itertuples():
        assert edge.pvalue == pytest.approx(pc.oracle_(edge.source, edge.target, edge.given))
        assert edge.n == 100
    json.dumps(pc.graph_.info)


def test_max_depth_bounds_every_conditioning_set(data):
    for depth in 0, 1:
        sizes = set()

        def test(x, y, z, sizes=sizes):
            sizes.add(z.shape[1])
            return cc.FisherZ().test(x, y, z).pvalue

        cc.PC(test, max_depth=depth).fit(data)
        assert max(sizes) == depth


def test_batches_and_single_tests_give_one_graph():
    data = cc.simulate("gaussian", 200, 8, 3).data
    one_by_one = cc.PC(lambda x, y, z: cc.FisherZ().test(x, y, z).pvalue).fit(data)
    assert one_by_one.graph_ == cc.PC("fisherz").fit(data).graph_


@pytest.mark.parametrize("seed", range(4))
def test_wide_rounds_find_what_one_set_a_round_finds(seed, monkeypatch):
    data = cc.simulate("gaussian", 300, 10, degree=4, random_state=seed).data
    wide = cc.PC("adaptive", exhaustive=True).fit(data)
    monkeypatch.setattr("causalci.search.skeleton.ROUND", 0)
    narrow = cc.PC("adaptive", exhaustive=True).fit(data)
    assert wide.oracle_.cache_info().misses <= narrow.oracle_.cache_info().misses
    for pair in itertools.combinations(data, 2):
        assert wide.explain(*pair) == narrow.explain(*pair)


@pytest.fixture
def impatient(monkeypatch):
    """As on a very long table, where every test is dear."""
    monkeypatch.setattr("causalci.search.limits.WORK_A_COLUMN", 0)


def separation_test(truth):
    """d-separation, asked one query at a time as a costly test is."""
    separated = cc.Oracle(cc.DSeparation(truth))

    class Perfect(cc.CITest):
        def compute(self, sample, seed):
            given = [column.name for column in sample.z]
            return cc.CIResult(0.0, separated(sample.x[0].name, sample.y[0].name, given), sample.n)

    return Perfect()


@pytest.mark.parametrize("seed", range(8))
def test_the_shortcuts_lose_nothing_on_a_sparse_graph(impatient, seed, recwarn):
    data, truth = cc.simulate("gaussian", 50, 10, degree=2.5, random_state=seed)
    graph = cc.PC(separation_test(truth), exhaustive=False).fit(data).graph_
    assert cc.compare(graph, truth).skeleton_f1 == 1
    assert not recwarn


def test_a_time_limit_returns_the_graph_so_far():
    def never_separates(x, y, z):
        time.sleep(0.001)
        return 0.0

    pc = cc.PC(never_separates, time_limit=0.2)
    with pytest.warns(cc.DataWarning, match="time limit"):
        pc.fit(cc.simulate("gaussian", 50, 25).data)
    assert pc.graph_.unfinished
    assert len(pc.graph_.undirected_edges) == 300
    assert "time" in pc.explain("v0", "v1")


def test_a_long_run_shows_its_depth_on_standard_error(data, capsys, monkeypatch):
    monkeypatch.setattr("causalci.progress.QUIET_SECONDS", 0)
    cc.PC("fisherz", progress=False).fit(data)
    assert capsys.readouterr() == ("", "")
    cc.PC("fisherz").fit(data)
    out, err = capsys.readouterr()
    assert not out
    assert "Depth 0" in err


def test_jobs_past_the_limits_are_refused_before_any_test(monkeypatch):
    wide = np.random.default_rng(0).normal(size=(20, 2001))
    with pytest.raises(ValueError, match=r"at most 2,000 columns.*fisherz"):
        cc.PC(lambda x, y, z: 1 / 0).fit(wide)
    with pytest.raises(ValueError, match="the limit is 10,000"):
        cc.PC("fisherz").fit(np.zeros((20, 10_001)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=50e6))
    with pytest.raises(ValueError, match="MB of memory, and 50 MB are free"):
        cc.PC("fisherz").fit(wide)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("alpha", 0),
        ("alpha", "0.05"),
        ("max_depth", -1),
        ("colliders", "most"),
        ("orient", None),
        ("n_jobs", 0),
        ("random_state", -1),
        ("time_limit", 0),
        ("test", "fisher"),
        ("test", 3),
        ("cache", True),
        ("knowledge", [("a", "b")]),
    ],
)
def test_a_bad_parameter_is_named(data, name, value):
    with pytest.raises(cc.InputError, match=name):
        cc.PC(**{"test": "fisherz", name: value}).fit(data)


@pytest.mark.parametrize(
    "check",
    [
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_dont_overwrite_parameters",
        "check_estimators_overwrite_params",
        "check_estimators_fit_returns_self",
        "check_estimators_pickle",
        "check_fit_check_is_fitted",
        "check_fit_idempotent",
        "check_n_features_in",
        "check_readonly_memmap_input",
        "check_estimators_dtypes",
    ],
)
@pytest.mark.filterwarnings("ignore::causalci.DataWarning")
def test_scikit_learns_own_checks(check):
    getattr(estimator_checks, check)("PC", cc.PC("fisherz"))  # each asserts for itself


def test_clone_pickle_and_pipelines(data):
    pc = cc.PC(cc.FisherZ(), knowledge=cc.Knowledge(required=[("a", "c")]))
    with pytest.raises(NotFittedError):
        pc.explain("a", "b")
    untouched = data.copy()
    copy = pickle.loads(pickle.dumps(pc.fit(data)))
    assert data.equals(untouched)
    assert copy.graph_ == pc.graph_
    assert copy.explain("a", "d") == pc.explain("a", "d")
    assert not hasattr(clone(pc), "graph_")
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), clone(pc))
    assert pipeline.fit(data)[-1].graph_ == pc.graph_
    assert list(pc.feature_names_in_) == list("abcde")
