import os
import random
from itertools import pairwise
from xml.etree import ElementTree

import pytest

from causalci import CausalGraph, InputError
from causalci.graph.drawing import MAX_NODES, edge_id, node_id, to_svg

CHAIN = CausalGraph("abcd", [("a", "b")], [("b", "c")])


def elements(graph, **options):
    root = ElementTree.fromstring(to_svg(graph, **options))
    return {group.get("id"): group for group in root.iterfind(".//{*}g")}


def text(element):
    return "\n".join((line.text or "").strip() for line in element.iterfind(".//{*}text"))


def look(edge):
    """All that tells an edge apart in black and white."""
    paths, heads = edge.findall("{*}path"), edge.findall("{*}polygon")
    hollow = [head.get("fill") == "none" for head in heads]
    return len(paths), paths[0].get("stroke-dasharray"), *hollow, text(edge)


def height(element):
    return float(element.find("{*}text").get("y"))


def test_drawing_needs_no_graphviz_and_leaves_no_trace(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(tmp_path)
    starts = {"g.svg": b"<?xml", "g.png": b"\x89PNG", "g.pdf": b"%PDF", "g.dot": b"digraph"}
    for name, start in starts.items():
        (CHAIN.save if name == "g.svg" else CHAIN.draw)(name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert CausalGraph.load("g.dot") == CHAIN
    assert sorted(os.listdir()) == sorted(starts)
    assert capfd.readouterr() == ("", "")


def test_names_are_drawn_as_text():
    names = ["a b", '"q"', "a:b", "end\\", "\\N", "a\\nb", "<b>", "&amp;", "&x;", "é", "中文"]
    names += ["node", "two\nlines", "%1", "-->", 'charset="x"', "<svg"]
    drawn = elements(CausalGraph(names, pairwise(names[:-1])))
    assert [text(drawn[node_id(name)]) for name in names] == names
    assert all(edge_id(b, a) in drawn for a, b in pairwise(names[:-1]))


def test_the_drawing_ignores_the_order_of_nodes():
    assert CHAIN._repr_svg_() == to_svg(CausalGraph("dcba", [("a", "b")], [("c", "b")]))
    assert "<svg" in CausalGraph([])._repr_svg_()


def test_evidence_is_shown_and_can_be_switched_off():
    evidence = {
        ("a", "b"): {"weight": -0.5, "stderr": 0.02, "frequency": 0.9, "direction_frequency": 0.6},
        ("b", "c"): {"identified": False, "weight": None},
    }
    info = {"tiers": [["d"], ["a", "b", "c"]], "unfinished": True}
    graph = CausalGraph("abcd", evidence, evidence=evidence, info=info)
    drawn = elements(graph)
    assert text(drawn[edge_id("a", "b")]) == "−0.50 ± 0.02\n90%\n(60%)"
    assert look(drawn[edge_id("b", "c")]) == (1, "5,2", True, "")
    assert height(drawn[node_id("d")]) < height(drawn[node_id("a")])
    for words in "tier 2", "Unfinished", "not determined", "standard error":
        assert words in text(drawn["graph0"])
    plain = elements(graph, weights=False, stability=False, tiers=False, legend=False)
    assert text(plain[edge_id("a", "b")]) == "−"
    assert "tier" not in text(plain["graph0"]) and "legend-0" not in plain


@pytest.mark.parametrize("layout", ["layers", "springs"])
def test_differences_from_a_reference_need_no_colour(layout):
    graph = CausalGraph("abcde", [("a", "b"), ("c", "b"), ("a", "c")], [("d", "e")])
    truth = iter([("a", "b"), ("b", "c"), ("c", "d"), ("d", "a"), ("d", "e")])
    drawn = elements(graph, reference=truth, layout=layout)
    assert len({look(drawn[edge_id(*pair)]) for pair in ("ab", "bc", "ac", "cd", "de")}) == 5
    assert all(word in text(drawn["graph0"]) for word in ("missing", "extra", "reversed"))
    assert height(drawn["legend-0"]) > max(height(drawn[node_id(name)]) for name in "abcde")


def test_a_large_graph_draws_and_a_huge_one_is_refused(tmp_path):
    rng = random.Random(0)
    graph = CausalGraph(range(400), [sorted(rng.sample(range(400), 2)) for _ in range(600)])
    assert sum(key.startswith("edge_") for key in elements(graph)) == len(graph.links())
    huge = CausalGraph(range(MAX_NODES + 1))
    with pytest.raises(InputError, match="limit"):
        huge.draw(tmp_path / "g.svg")
    assert huge._repr_svg_() is None and not os.listdir(tmp_path)
