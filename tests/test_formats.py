import csv
import json
import os
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pygraphviz
import pytest

from causalci import CausalGraph, InputError
from causalci.graph.files import check_output

EVIDENCE = {"pvalue": 1e-05, "given": ["c", "é"], "n": 90, "reason": "=why", "imposed": False}
EVIDENCE |= {"weight": -0.5}
GRAPH = CausalGraph(
    ["b", "a", "c", "alone"], [("b", "a")], [("c", "b")], evidence={("b", "a"): EVIDENCE}
)
DAG = CausalGraph(["b", "a", "c", "alone"], [("b", "a"), ("c", "a")])
LOADABLE = ["json", "dot", "gml", "graphml", "dagitty", "txt", "csv"]
AWKWARD = [
    *["a b", 'say "x"', "it's", "a:b", "a\\b", "end\\", 'a\\"b', "\\N", "<b>", "&amp;", "é"],
    *["node", "graph", "two\nlines", "a,b;c", "=1+1", "'=1", "007", "NA", "%1", "-->", "[]", "(x)"],
    *["", " padded ", "node 0", "\x01", "a\rb", "{", "中文"],
]  # fmt: skip
REFUSED = {
    "graphml": {"\x01"},
    "dagitty": {"end\\", "graph", "two\nlines", "", "\x01", "a\rb"},
    "txt": {"a b", 'say "x"', "two\nlines", "a,b;c", "&amp;", "", " padded ", "node 0", "a\rb"},
    "csv": {"", " padded ", "a\rb"},
}
VERSION_1 = """{"format": "causalci-graph", "version": 1, "nodes": ["b", "a", "c", "alone"],
"edges": [{"source": "b", "target": "a", "directed": true, "evidence": {"pvalue": 0.001}},
          {"source": "b", "target": "c", "directed": false, "evidence": {}}],
"info": {"unfinished": true}}"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(extension, text):
    Path(f"g.{extension}").write_bytes(text.encode())
    return CausalGraph.load(f"g.{extension}")


@pytest.mark.parametrize("extension", LOADABLE)
def test_names_survive_or_the_limit_is_named(extension):
    path, refused = f"g.{extension}", REFUSED.get(extension, set())
    names = [name for name in AWKWARD if name not in refused]
    edges = list(pairwise(names[:-1]))
    for graph in CausalGraph([]), CausalGraph(names, edges[::2], edges[1::2]):
        graph.save(path)
        assert CausalGraph.load(path) == graph
    before = Path(path).read_bytes()
    for name in refused:
        with pytest.raises(InputError, match=r"cannot .* save as \.json"):
            CausalGraph([name]).save(path)
    assert Path(path).read_bytes() == before
    assert os.listdir() == [path]


@pytest.mark.parametrize("extension", ["json", "gml", "graphml", "csv"])
def test_evidence_survives(extension):
    GRAPH.save(f"g.{extension}")
    loaded = CausalGraph.load(f"g.{extension}")
    assert (loaded.evidence("a", "b"), loaded.evidence("b", "c")) == (EVIDENCE, {})


def test_json_is_strict_and_versioned():
    info = {"settings": {"alpha": np.float32(0.5), "depth": float("inf")}, "tiers": [("a",)]}
    CausalGraph("ab", info=info).save("g.data", format="json")
    json.loads(Path("g.data").read_text(), parse_constant=pytest.fail)
    loaded = CausalGraph.load("g.data", format="json")
    assert loaded.info == {"settings": {"alpha": 0.5, "depth": None}, "tiers": [["a"]]}
    old = load("json", VERSION_1)
    assert old == GRAPH and old.unfinished and old.evidence("a", "b") == {"pvalue": 0.001}


@pytest.mark.parametrize(
    ("extension", "text"),
    [
        ("gv", "// note\ndigraph { alone; b -> a; edge [dir=none]; subgraph s { c -> b } }"),
        ("dot", "digraph { alone; a -> b [dir=back]; b -> c; c -> b; a -> c [style=invis] }"),
        ("dot", "graph { 0 [label=a] 1 [label=b] 2 [label=c] 3 [label=alone] "
                "1--0 [dir=forward] 1--2}"),
        ("dagitty", 'pdag {\nbb="0,0,1,1"\nalone [exposure,pos="1,-2"]\n'
                    '{a} <- "b" -- c [pos="]"] }'),
        ("dagitty", "dagitty('dag { alone; b->a [beta=-.5] b--c }')"),
        ("txt", "Graph Nodes:\na,b,(c),alone\n\nGraph Edges: \n1. a <-- b dd nl\n2. c --- b\n\n"
                "Graph Attributes:\nBIC: -1.0\n"),
        ("csv", 'My edges;;\n"";"From";"To"\n1;b;a\n\n2;b;c\n3;c;b\n4;alone;\n'),
        ("csv", "Target, Source, Type\na, b, Directed\nb, c, Undirected\n,alone,\n"),
        ("gml", 'Creator "x" graph [ directed 1 node [ id 0 name "a" ] node [ id 1 name "b" ] '
                'node [ id 2 name "c" ] node [ id 3 name "alone" ] edge [ source 1 target 0 ] '
                "edge [ source 1 target 2 directed 0 ] ]"),
        ("graphml", '<graphml><key id="k" attr.name="name"/><graph edgedefault="undirected">'
                    '<node id="n0"><data key="k">a</data></node><node id="n1"><data key="k">b'
                    '</data></node><node id="n2"><data key="k">c</data></node><node id="n3">'
                    '<data key="k">alone</data></node>'
                    '<edge source="n1" target="n0" directed="true"/>'
                    '<edge source="n1" target="n2"/></graph></graphml>'),
    ],
)  # fmt: skip
def test_files_as_others_write_them(extension, text):
    assert load(extension, "\ufeff" + text.replace("\n", "\r\n")) == GRAPH


@pytest.mark.parametrize(
    ("extension", "text", "cause"),
    [
        *[(extension, "hello", "not|header") for extension in LOADABLE],
        ("json", " ", "empty"),
        ("json", VERSION_1.replace('"version": 1', '"version": 2'), "version 2.*Upgrade"),
        ("json", VERSION_1.replace("edges", "arcs"), "'edges' is missing"),
        ("dot", "digraph {\na -> -> }", "line 2"),
        ("dot", "digraph { a -> b [dir=both] }", "bidirected"),
        ("dagitty", "dag { a <-> b }", "a <-> b"),
        ("dagitty", "dag { a -> b b -> a }", "cycle"),
        ("dagitty", "dag { a -> { b }", "brace"),
        ("txt", "Graph Nodes:\na;b\nGraph Edges:\n1. a o-> b", "a o-> b"),
        ("txt", "Graph Nodes:\na;b\nGraph Edges:\n1. a --> z", "'z'"),
        ("txt", "Graph Nodes:\na;b\nGraph Edges:\n1. a b", "Line 4"),
        ("csv", "cause,effect\na,b\nb,c\nc,a", "cycle"),
        ("csv", "cause,effect\na,b,c", "Line 2"),
        ("csv", "cause,effect,weight\na,b,much", "'much'"),
        ("mmd", "flowchart TD", "extension"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(extension, text, cause):
    with pytest.raises(InputError, match=rf"g\.{extension}: .*({cause})"):
        load(extension, text)


def test_outputs_are_checked_up_front():
    os.mkdir("folder.svg")
    assert [check_output(path) for path in ("g.SVG", "g.gv", "g.txt")] == ["svg", "dot", "tetrad"]
    for path, cause in {"g.jpg": r"\.svg", "no/g.svg": "not exist", "folder.svg": "folder"}.items():
        with pytest.raises(InputError, match=cause):
            check_output(path)
    assert os.listdir() == ["folder.svg"]


def test_a_failed_write_keeps_the_old_file(monkeypatch):
    def full_disk(self, content):
        self.write_text("half")
        raise OSError(28, "No space left on device")

    GRAPH.save("g.json")
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(InputError, match="No space"):
        DAG.save("g.json")
    assert CausalGraph.load("g.json") == GRAPH and os.listdir() == ["g.json"]


def test_csv_holds_no_formula():
    CausalGraph(["=A1", "@b"], [("=A1", "@b")], evidence={("=A1", "@b"): EVIDENCE}).save("g.csv")
    (row,) = csv.DictReader(Path("g.csv").read_text("utf-8-sig").splitlines())
    cells = [row[key] for key in ("source", "target", "reason", "weight")]
    assert cells == ["'=A1", "'@b", "'=why", "-0.5"]


def test_mermaid_escapes_markup():
    CausalGraph(['"a"', "<b>", "end"], [('"a"', "<b>")], [("<b>", "end")]).save("g.mmd")
    lines = ['n0["#34;a#34;"]', 'n1["#60;b#62;"]', 'n2["end"]', "n0 --> n1", "n1 --- n2"]
    assert Path("g.mmd").read_text() == "\n  ".join(["flowchart TD", *lines]) + "\n"


def test_mermaid_reads_no_name_as_a_statement():
    CausalGraph(["wind direction LR"]).save("g.mmd")
    assert 'n0["wind direction#32;LR"]' in Path("g.mmd").read_text()


def test_networkx_and_graphviz_read_our_files():
    for extension, read in ("gml", nx.read_gml), ("graphml", nx.read_graphml):
        GRAPH.save(f"g.{extension}")
        theirs = read(f"g.{extension}")
        assert list(theirs) == GRAPH.nodes and theirs.adj["b"]["a"]["weight"] == -0.5
        assert set(theirs.edges) == {("b", "a"), ("b", "c"), ("c", "b")}
    GRAPH.save("g.dot")
    dot = pygraphviz.AGraph("g.dot")
    assert dot.nodes() == GRAPH.nodes and dot.get_edge("b", "c").attr["dir"] == "none"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pgmpy_reads_our_dagitty():
    parser = pytest.importorskip("pgmpy.utils.parser")
    DAG.save("g.dagitty")
    edges, _, _, nodes = parser.parse_dagitty(Path("g.dagitty").read_text().splitlines())
    assert CausalGraph(nodes, edges) == DAG


def test_causal_learn_reads_our_tetrad_and_we_read_its_own():
    reader = pytest.importorskip("causallearn.utils.TXT2GeneralGraph")
    GRAPH.save("g.txt")
    assert load("txt", str(reader.txt2generalgraph("g.txt"))) == GRAPH


def test_published_graphs_load(data_dir):
    truths = sorted(data_dir.glob("**/truth.csv"))
    assert len(truths) > 5
    for path in truths:
        edges = {*map(tuple, pd.read_csv(path, dtype=str).to_numpy())}
        assert CausalGraph.load(path).directed_edges == edges
        for tetrad in path.parent.glob("*graph*.txt"):
            expected = path.with_name("truth_20_edges.csv") if "sachs" in tetrad.name else path
            assert CausalGraph.load(tetrad).links() == CausalGraph.load(expected).links()
