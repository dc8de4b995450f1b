import pickle
import random
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

from causalci import CausalGraph, InputError, compare
from causalci.graph.pdag import Pdag


def colliders(arrows, lines=()):
    adjacent = {frozenset(edge) for edge in [*arrows, *lines]}
    pairs = product(arrows, arrows)
    return {(a, b, c) for (a, b), (c, d) in pairs if b == d and a < c and {a, c} not in adjacent}


def extensions(arrows, lines, wanted):
    """Every acyclic way to direct the lines that has exactly the wanted colliders."""
    for chosen in product(*([(a, b), (b, a)] for a, b in lines)):
        dag = {*arrows, *chosen}
        if colliders(dag) == wanted and nx.is_directed_acyclic_graph(nx.DiGraph(list(dag))):
            yield dag


def random_dags(count):
    rng = random.Random(0)
    for _ in range(count):
        order = rng.sample("abcde", 5)
        yield rng.sample(list(combinations(order, 2)), rng.randint(2, 7))


def test_cpdag_keeps_the_arrows_that_all_equivalent_dags_share():
    for dag in random_dags(150):
        cpdag = CausalGraph("abcde", dag).to_cpdag()
        shared = set.intersection(*extensions([], dag, colliders(dag)))
        assert cpdag.directed_edges == shared
        assert cpdag.undirected_edges == {frozenset(edge) for edge in set(dag) - shared}
        assert cpdag.to_dag().to_cpdag() == cpdag == cpdag.to_cpdag()


def test_to_dag_finds_an_extension_exactly_when_there_is_one():
    rng, refused = random.Random(1), 0
    for dag in random_dags(200):
        cut = rng.randint(0, len(dag) - 1)
        arrows, lines = dag[:cut], dag[cut:]
        graph = CausalGraph("abcde", arrows, lines)
        if valid := list(extensions(arrows, lines, colliders(arrows, lines))):
            result = graph.to_dag()
            assert result.directed_edges in valid
            assert {*map(tuple, result.info["arbitrary"])} == result.directed_edges - {*arrows}
            assert result.edges["arbitrary"].sum() == len(lines)
            assert CausalGraph("edcba", arrows, lines).to_dag() == result
        else:
            refused += 1
            with pytest.raises(InputError, match="No DAG"):
                graph.to_dag()
            assert len(graph.to_dag(strict=False).directed_edges) == len(dag)
    assert refused > 10


def test_meek_rules_are_sound_and_complete_given_knowledge():
    rules = set()
    for dag in random_dags(300):
        dag = [(ord(a) - 97, ord(b) - 97) for a, b in dag]
        pdag = Pdag(5, dag)
        for a, b, c in colliders(dag):
            pdag.orient(a, b)
            pdag.orient(c, b)
        for known in dag[:2]:
            pdag.orient(*known)
        shared = set.intersection(*extensions(pdag.arrows(), pdag.lines(), colliders(dag)))
        while implied := pdag.implied():
            for arrow, (rule, _) in implied.items():
                pdag.orient(*arrow)
                rules.add(rule)
        assert set(pdag.arrows()) == shared
    assert rules == {1, 2, 3, 4}


def test_a_chain_through_a_hidden_cause_has_no_dag():
    with pytest.raises(InputError, match="hidden cause"):
        CausalGraph("abcd", [("a", "b"), ("d", "c")], [("b", "c")]).to_dag()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("abc", [("a", "b"), ("b", "c"), ("c", "a")]), "cycle"),
        (("aab",), "repeat: 'a'"),
        (("ab", [("a", "z")]), "'z'"),
        (("ab", [("a", "a")]), "two different names"),
        (("ab", [("a", "b")], [("b", "a")]), "both directed and undirected"),
    ],
)
def test_impossible_graphs_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        CausalGraph(*arguments)


def test_views_agree_and_cannot_change_the_graph():
    evidence = {("b", "a"): {"weight": 2.0, "given": ["c"]}}
    graph = CausalGraph("abcd", [("b", "a")], [("c", "b")], evidence=evidence)
    assert str(graph) == "b -- c\nb -> a"
    assert graph.adjacency().loc["b"].tolist() == [1, 0, 1, 0]
    assert graph.adjacency(weights=True).loc["b", "a"] == 2
    assert np.array_equal(nx.to_numpy_array(graph.to_networkx(), weight=None), graph.adjacency())
    graph.evidence("a", "b")["given"].clear()
    assert graph.edges.loc[0].tolist() == ["b", "a", True, 2.0, ["c"]]
    assert pickle.loads(pickle.dumps(graph)) == graph


def test_compare_counts_each_kind_of_error():
    truth = {("a", "b"), ("b", "c"), ("c", "d"), ("d", "e"), ("a", "e"), ("b", "e")}
    graph = CausalGraph("abcde", [("a", "b"), ("c", "b"), ("a", "c")], [("d", "c")])
    result = compare(graph, truth)
    assert result.to_dict() == {
        "shd": 6,
        "skeleton_precision": 3 / 4,
        "skeleton_recall": 3 / 6,
        "skeleton_f1": 0.6,
        "arrow_precision": 1 / 3,
        "arrow_recall": 1 / 6,
        "arrow_f1": 2 / 9,
        "missing": (("a", "e"), ("b", "e"), ("d", "e")),
        "extra": (("a", "c"),),
        "reversed": (("c", "b"),),
        "unoriented": (("c", "d"),),
    }
    assert result["shd"] == result.shd == dict(result)["shd"]
    assert str(result).startswith("SHD 6: 3 missing, 1 extra, 1 reversed")
    assert result == compare(graph, nx.DiGraph(list(truth)))
    assert result == compare(graph, CausalGraph("abcde", truth))
    with pytest.raises(AttributeError):
        result.shd = 0


def test_compare_with_cyclic_empty_and_mistaken_truths():
    graph = CausalGraph("abc", [("a", "b")], [("b", "c")])
    assert compare(graph, graph.to_networkx()).shd == 0
    assert compare(graph, {("a", "b"), ("b", "c"), ("c", "a")}).missing == (("c", "a"),)
    assert compare(CausalGraph("abc"), set()).arrow_f1 == 1
    assert compare(CausalGraph("abc"), graph).skeleton_f1 == 0
    with pytest.raises(InputError, match="'A'"):
        compare(graph, {("A", "b")})
    with pytest.raises(TypeError, match="DataFrame"):
        compare(graph, graph.adjacency())
