"""Background knowledge: its files, its checks, and how PC obeys it."""

import itertools

import pytest

import causalci as cc
from causalci.search.colliders import RULES


def fit(arrows, rule="majority", nodes="abc", **knowledge):
    dag = cc.CausalGraph(nodes, map(tuple, arrows))
    return cc.PC(knowledge=cc.Knowledge(**knowledge), colliders=rule).fit(cc.DSeparation(dag))


@pytest.mark.parametrize("rule", RULES)
def test_a_pair_kept_apart_has_an_unknown_separating_set(rule):
    pc = fit(["ab", "bc"], rule, not_adjacent=[("a", "c")])
    assert str(pc.graph_) == "a -- b\nb -- c"
    assert "knowledge rules it out" in pc.explain("a", "c")
    assert str(fit(["ab", "cb"], rule, not_adjacent=[("a", "c")]).graph_) == "a -> b\nc -> b"
    assert str(fit(["ab", "bc", "ac"], rule, not_adjacent=[("a", "c")]).graph_) == "a -- b\nb -- c"


def test_a_forbidden_arrow_turns_the_edge_round():
    pc = fit(["ab"], forbidden=[("a", "b")])
    assert str(pc.graph_) == "b -> a"
    assert "forbids a -> b" in pc.explain("a", "b")


def test_a_required_edge_stays_against_the_data():
    pc = fit([], required=[("a", "b")])
    assert str(pc.graph_) == "a -> b"
    assert pc.graph_.edges.imposed.tolist() == [True]
    assert "look independent" in str(pc.conflicts_[0])


@pytest.mark.parametrize("rule", RULES)
def test_tiers_override_a_collider(rule):
    pc = fit(["ac", "bc"], rule, tiers=[["c"], ["a", "b"]])
    assert str(pc.graph_) == "c -> a\nc -> b"
    assert [(c.kind, c.nodes) for c in pc.conflicts_] == [("knowledge", ("a", "c", "b"))]
    assert "earlier tier" in pc.explain("a", "c")


def test_forbidden_arrows_that_force_a_cycle_drop_an_edge():
    pc = fit(["ab", "bc", "ac"], forbidden=[("b", "a"), ("c", "b"), ("a", "c")])
    assert len(pc.graph_.directed_edges) == 2
    assert "cycle" in str(pc.conflicts_[0])


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"required": [("v0", "w1")]}, "'w1'"),
        ({"tiers": [["v0"], ["nobody"]]}, "'nobody'"),
        ({"required": [("v0", "v1"), ("v1", "v2"), ("v2", "v0")]}, "v0 -> v1 -> v2 -> v0"),
        ({"required": [("v1", "v0")], "tiers": [["v0"], ["v1"]]}, "v1 -> v0"),
        ({"required": [("v0", "v1")], "not_adjacent": [("v1", "v0")]}, "v0 -> v1"),
        ({"tiers": [["v0"], ["v0"]]}, "'v0' in more than one tier"),
        ({"tiers": ["v0", "v1"]}, "list of names"),
        ({"required": ("v0", "v1")}, "pairs"),
        ({"forbidden": [("v0", "v0")]}, "different names"),
    ],
)
def test_bad_knowledge_is_refused_before_any_test(knowledge, message):
    with pytest.raises(cc.InputError, match=message):
        cc.PC(lambda x, y, z: 1 / 0, knowledge=cc.Knowledge(**knowledge)).fit(cc.simulate().data)


def test_pairs_kept_apart_cost_no_tests():
    data, dag = cc.simulate("gaussian", 30, 300, 1)
    edges = set(map(frozenset, dag.directed_edges))
    apart = [pair for pair in itertools.combinations(dag.nodes, 2) if set(pair) not in edges]
    pc = cc.PC(lambda x, y, z: 0.0, knowledge=cc.Knowledge(not_adjacent=apart)).fit(data)
    assert len(pc.graph_.links()) == len(edges)
    assert pc.oracle_.cache_info().misses < len(apart) / 4


def test_knowledge_is_an_immutable_value():
    knowledge = cc.Knowledge([("a", "b")], not_adjacent=[("d", "c")], tiers=[["b", "a"]])
    same = cc.Knowledge([["a", "b"]], not_adjacent=[("c", "d")], tiers=[("a", "b")])
    assert {knowledge, same, cc.Knowledge(**knowledge.as_dict())} == {knowledge}
    with pytest.raises(AttributeError):
        knowledge.required = frozenset()


def test_a_tetrad_file(tmp_path):
    text = """\ufeff/knowledge
addtemporal
// no edges within the first tier; the second causes only the third
1* a b
2- c
3 "blood pressure"
4 e
5

forbiddirect
a e
requiredirect
a c
"""
    (tmp_path / "k.txt").write_text(text, encoding="utf-8", newline="\r\n")
    assert cc.Knowledge.load(tmp_path / "k.txt") == cc.Knowledge(
        required=[("a", "c")],
        forbidden=[("a", "e"), ("c", "e")],
        not_adjacent=[("a", "b")],
        tiers=[["a", "b"], ["c"], ["blood pressure"], ["e"]],
    )


def test_wildcards_match_columns():
    pc = fit([("x1", "y"), ("y", "x2")], nodes=["x1", "x2", "y"], tiers=[["y"], ["x*"]])
    assert str(pc.graph_) == "y -> x1\ny -> x2"


@pytest.mark.parametrize(
    ("text", "message"),
    [("a,b\n1,2\n", "line 1"), ("requiredirect\na b c\n", "line 2"), ("", "no addtemporal")],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "k.txt").write_text(text)
    with pytest.raises(cc.InputError, match=rf"k\.txt.*{message}"):
        cc.Knowledge.load(tmp_path / "k.txt")
