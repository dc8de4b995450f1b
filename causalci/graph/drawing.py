"""What a graph looks like: its layout, the style of each edge, and the legend."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterator
from graphlib import TopologicalSorter
from itertools import pairwise, product
from typing import Any

from causalci.errors import InputError, unknown
from causalci.graph import graphviz
from causalci.graph.compare import compare, structure
from causalci.graph.formats.dot import identifiers, label, statement
from causalci.graph.graph import CausalGraph, Edge, Link
from causalci.graph.graphviz import Attributes, LegendRow

MAX_NODES = 2_000
MAX_EDGES = 10_000

# Okabe and Ito's colours. Each only repeats what a line style or a label already says.
INK, GREY, BLUE, RED, ORANGE = "#2b2f36", "#8a9099", "#0072b2", "#d55e00", "#b87800"
FONT = {"fontname": "Helvetica,Arial,Liberation Sans,sans-serif", "fontcolor": INK}
NODE = FONT | {
    "shape": "box",
    "style": "rounded,filled",
    "color": INK,
    "fillcolor": "#f4f6f9",
    "penwidth": 0.9,
    "fontsize": 12,
    "height": 0.34,
    "width": 0.55,
    "margin": "0.11,0.04",
}
EDGE = FONT | {"color": INK, "penwidth": 1.0, "arrowsize": 0.7, "fontsize": 9}
BOLD = {"penwidth": 1.5}

# Each kind of edge: its line in the legend, and its style. Later kinds override earlier ones.
KINDS: dict[str, tuple[str, Attributes]] = {
    "same": ("as in the reference", {}),
    "positive": ("positive effect", {"color": BLUE}),
    "negative": ("negative effect", {"color": RED}),
    "undirected": ("direction unknown", {"dir": "none"}),
    "imposed": ("required by knowledge", {"dir": "both", "arrowtail": "box"}),
    "guessed": (
        "direction not determined by the data",
        {"color": GREY, "fontcolor": GREY, "arrowhead": "empty", "style": "dashed"},
    ),
    "unoriented": ("directed in only one of the two", {"color": GREY, "label": "?"}),
    "missing": ("missing: only in the reference", {"color": BLUE, "style": "dotted"} | BOLD),
    "extra": ("extra: not in the reference", {"color": RED, "style": "dashed"} | BOLD),
    "reversed": ("reversed: opposite in the reference", {"color": f"{ORANGE}:invis:{ORANGE}"}),
}


def node_id(name: str) -> str:
    """The id of a node's SVG element, which depends on its name alone."""
    return f"node_{_digest(name)}"


def edge_id(a: str, b: str) -> str:
    """The id of the SVG element for the edge between two nodes, given in either order."""
    return f"edge_{_digest(*sorted((a, b)))}"


def _digest(*names: str) -> str:
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:12]


def to_svg(graph: CausalGraph, **options: Any) -> str:
    """The drawing as an <svg> element, ready to put in a page. Options are those of `draw`."""
    document = picture(graph, "svg", **options).decode()
    return document[document.index("<svg") :]


def picture(
    graph: CausalGraph,
    format: str,
    *,
    reference: Any = None,
    weights: bool = True,
    signs: bool = True,
    stability: bool = True,
    tiers: bool = True,
    legend: bool = True,
    layout: str = "auto",
) -> bytes:
    """The contents of an svg, png, pdf or dot file."""
    nodes, links, verdicts = _overlay(graph, reference)
    engine, settings = _layout(len(nodes), len(links), layout)
    if format == "png":
        settings |= {"dpi": 200, "size": "30,30"}  # inches, so at most 6,000 pixels a side
    if graph.unfinished:
        settings |= {"label": "Unfinished search: some edges may be spurious", "labelloc": "t"}
        settings["fontsize"] = max(12, round(2 * math.sqrt(len(nodes))))
    ids = identifiers(nodes)
    spring = {"len": round(max(1.5, math.sqrt(len(links)) / 8), 2)}  # inches; dot ignores it
    lines = [
        statement("graph", FONT | settings),
        statement("node", NODE),
        statement("edge", EDGE | spring),
    ]

    layers = graph.info.get("tiers", []) if tiers else []
    tier = {name: k for k, layer in enumerate(layers, 1) for name in layer if name in ids}
    # A node with no tier would seem to belong to whichever band it fell in.
    banded = engine == "dot" and format != "dot" and len(tier) == len(nodes)
    for name in nodes:
        node = {"id": node_id(name), "label": label(name)}
        if name in tier and banded:
            node["band"] = f"tier {tier[name]}"
        elif name in tier:
            node["label"] += f"\\n(tier {tier[name]})"
        lines.append(statement(ids[name], node))
    downhill: frozenset[Edge] = frozenset()
    if engine == "dot":
        # An undirected edge is ranked as if it pointed the way some DAG of the class has it.
        downhill = graph.to_dag(strict=False).directed_edges
        lines += _rows(tier, downhill, ids)

    seen: set[str] = set()
    captions: dict[str, None] = {}
    for a, b, directed in links:
        evidence = graph.evidence(a, b)
        kinds = _kinds(evidence, directed, signs and reference is None)
        style: Attributes = {}
        if verdict := verdicts.get((a, b)):
            kinds.append(verdict)
        for kind in kinds:
            style |= _style(kind, reference is not None)
        notes = _notes(evidence, weights, signs, stability)
        if text := "\n".join([*notes.values(), style.get("label", "")]).strip():
            style["label"] = label("\n".join(f" {line} " for line in text.split("\n")))
        if stability and (share := _number(evidence, "frequency")) is not None:
            style["penwidth"] = round(0.4 + 1.8 * min(max(share, 0), 1), 2)
        if not directed and (b, a) in downhill:
            a, b = b, a
        if tier.get(a, 0) > tier.get(b, math.inf):
            style["constraint"] = "false"
        lines.append(statement(f"{ids[a]} -> {ids[b]}", {"id": edge_id(a, b)} | style))
        seen.update(kinds)
        captions |= dict.fromkeys(filter(None, notes))

    source = "\n".join(["digraph causal {", *lines, "}", ""])
    if format == "dot":
        return source.encode()
    rows: list[LegendRow] = [
        (text, EDGE | _style(kind, reference is not None))
        for kind, (text, _) in KINDS.items()
        if kind in seen and seen != {"undirected"}  # a plain CPDAG explains itself
    ]
    rows += [(caption, None) for caption in captions]
    return graphviz.render(source, engine, format, rows if legend else [])


def _overlay(graph: CausalGraph, reference: Any) -> tuple[list[str], list[Link], dict[Any, str]]:
    """The graph plus what only the reference has, and how each edge compares."""
    if reference is None:
        return sorted(graph.nodes), graph.links(), {}
    if isinstance(reference, Iterator):
        reference = list(reference)  # an iterator of pairs is read twice below
    result, (nodes, links) = compare(graph, reference), structure(reference)
    verdicts = {link[:2]: "same" for link in graph.links()}
    for kind in "missing", "extra", "reversed", "unoriented":
        verdicts |= dict.fromkeys(result[kind], kind)
    missing = [link for link in links if verdicts.get(link[:2]) == "missing"]
    return sorted({*graph.nodes, *nodes}), graph.links() + missing, verdicts


def _layout(nodes: int, edges: int, layout: str) -> tuple[str, Attributes]:
    """The engine and its settings: layers read best, but only springs scale."""
    if layout not in (layouts := ("auto", "layers", "springs")):
        raise unknown("layout", [layout], layouts)
    most = (500, 1_000) if layout == "layers" else (MAX_NODES, MAX_EDGES)
    if nodes > most[0] or edges > most[1]:
        raise InputError(
            f"This graph has {nodes:,} nodes and {edges:,} edges; the limit for drawing"
            f"{' in layers' * (layout == 'layers')} is {most[0]:,} nodes and {most[1]:,} edges. "
            "Save it as .graphml and open it in a viewer for large networks."
        )
    settings: Attributes = {"pad": 0.15}
    if layout == "layers" or (layout == "auto" and nodes <= 120 and edges <= 200):
        if nodes <= 30:
            return "dot", settings | {"nodesep": 0.3, "ranksep": 0.42}
        return "dot", settings | {"rankdir": "LR", "nodesep": 0.14, "ranksep": 1.1, "nslimit": 20}
    settings |= {"overlap": "vpsc", "sep": "+6", "outputorder": "edgesfirst", "start": 1}
    curved = nodes <= 120 and edges <= 300
    return "neato", settings | {"mode": "sgd", "splines": curved, "pack": 12, "layout": "neato"}


def _rows(tier: dict[str, int], arrows: frozenset[Edge], ids: dict[str, str]) -> list[str]:
    """Pin tiered nodes to rows, by tier and then depth within it. Clusters would bend the edges."""
    parents: dict[str, list[str]] = {name: [] for name in tier}
    for a, b in arrows:
        if a in tier and tier[a] == tier.get(b):
            parents[b].append(a)
    depth: dict[str, int] = {}
    for name in TopologicalSorter(parents).static_order():
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
    rows: dict[tuple[int, int], list[str]] = {}
    for name in sorted(tier, key=lambda name: (tier[name], depth[name], name)):
        rows.setdefault((tier[name], depth[name]), []).append(name)
    lines = [f"  {{rank=same; {' '.join(ids[name] for name in row)}}}" for row in rows.values()]
    for early, late in pairwise(rows.values()):
        if arrows.isdisjoint(product(early, late)):  # else an edge already orders the two
            lines.append(statement(f"{ids[early[0]]} -> {ids[late[0]]}", {"style": "invis"}))
    return lines


def _kinds(evidence: dict[str, Any], directed: bool, signs: bool) -> list[str]:
    if not directed:
        return ["undirected"]
    if evidence.get("arbitrary") or evidence.get("identified") is False:
        return ["guessed"]
    weight = _number(evidence, "weight")
    kinds = ["positive" if weight > 0 else "negative"] if signs and weight else []
    return kinds + ["imposed"] * bool(evidence.get("imposed"))


def _style(kind: str, comparing: bool) -> Attributes:
    style = KINDS[kind][1]
    # Beside a reference, dashes mean "extra"; the hollow arrowhead still marks a guess.
    return style | {"style": "solid"} if comparing and kind == "guessed" else style


def _notes(evidence: dict[str, Any], weights: bool, signs: bool, stability: bool) -> dict[str, str]:
    """The lines of an edge's label, keyed by the caption that explains each."""
    keys = ("weight", "stderr", "weight_low", "weight_high", "frequency", "direction_frequency")
    weight, error, low, high, share, pointed = (_number(evidence, key) for key in keys)
    notes = {}
    if weight is not None and weights:
        if error is None:
            notes["Numbers are weights."] = _figure(weight)
        else:
            notes["Weights are ± one standard error."] = f"{_figure(weight)} ± {_figure(error)}"
        if low is not None and high is not None:
            notes["Brackets hold the weight's interval."] = f"[{_figure(low)}, {_figure(high)}]"
    elif weight and signs:
        notes[""] = "+" if weight > 0 else "−"
    if share is not None and stability:
        notes["Line width and % give the share of resamples with the edge."] = f"{share:.0%}"
        if pointed is not None and f"{pointed:.0%}" != f"{share:.0%}":
            notes["In parentheses: the share with this arrow."] = f"({pointed:.0%})"
    return notes


def _number(evidence: dict[str, Any], key: str) -> float | None:
    value = evidence.get(key)
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def _figure(value: float) -> str:
    size = abs(value)
    style = ".2f" if 0.01 <= size < 100 else ".0f" if 100 <= size < 1e5 else ".2g"
    return format(value, style).replace("-", "−")
