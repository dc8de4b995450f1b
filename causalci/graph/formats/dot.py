"""Graphviz's DOT language."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

from causalci.errors import InputError
from causalci.graph import graphviz
from causalci.graph.formats.records import Record, assemble, node_names, unsupported
from causalci.graph.graph import CausalGraph

# Names that DOT cannot quote, that Graphviz takes as anonymous, or that it garbles in an SVG.
_UNQUOTABLE = re.compile(r'\\("|$)|^%|^$|[\x00-\x1f\x7f]|&#?\w*;')


def identifiers(names: Sequence[str]) -> dict[str, str]:
    """Each name's quoted id: the name itself wherever DOT allows it."""
    ids, taken = {}, set(names)
    for position, name in enumerate(names):
        stand_in = f"node {position}"
        while stand_in in taken:
            stand_in += "_"
        ids[name] = _quoted(stand_in if _UNQUOTABLE.search(name) else name)
    return ids


def label(text: str) -> str:
    """Escape text so that Graphviz shows it as it is."""
    text = text.replace("\\", "\\\\").replace("&", "&amp;").replace("\n", "\\n")
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)


def statement(subject: str, attributes: Mapping[str, Any]) -> str:
    pairs = ", ".join(f"{key}={_quoted(str(value))}" for key, value in attributes.items())
    return f"  {subject} [{pairs}];" if pairs else f"  {subject};"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '\\"') + '"'


def write(graph: CausalGraph) -> str:
    ids, lines = identifiers(graph.nodes), []
    for name in graph.nodes:
        attributes = {"label": label(name)} if label(name) != name or not name else {}
        if _UNQUOTABLE.search(name):
            attributes = {"label": label(name), "exact_name": "=" + quote(name)}
        lines.append(statement(ids[name], attributes))
    for a, b, directed in graph.links():
        lines.append(statement(f"{ids[a]} -> {ids[b]}", {} if directed else {"dir": "none"}))
    return "\n".join(["digraph causal {", *lines, "}", ""])


def read(text: str) -> CausalGraph:
    try:
        parsed = graphviz.parse(text)
    except graphviz.GraphvizError as error:
        raise InputError(f"It is not valid DOT: {error}.") from None
    nodes = {key: node for key, node in parsed["nodes"] if "invis" not in node.get("style", "")}
    names = node_names({key: n.get("label", key).replace(r"\N", key) for key, n in nodes.items()})
    names |= {key: unquote(n["exact_name"][1:]) for key, n in nodes.items() if "exact_name" in n}
    records = [
        _record(names[tail], names[head], edge, parsed["directed"])
        for tail, head, edge in parsed["edges"]
        if "invis" not in edge.get("style", "") and tail in names and head in names
    ]
    return assemble(names.values(), records)


def _record(a: str, b: str, edge: dict[str, str], digraph: bool) -> Record:
    """An edge as it is drawn, which `dir` and the arrow shapes decide."""
    way = edge.get("dir", "forward" if digraph else "none")
    head = edge.get("arrowhead", "normal") if way in ("forward", "both") else "none"
    tail = edge.get("arrowtail", "normal") if way in ("back", "both") else "none"
    at_a, at_b = tail not in ("none", "box"), head != "none"  # a box marks an imposed edge
    if (at_a and at_b) or "odot" in (head, tail):
        raise unsupported(f"between {a!r} and {b!r}")
    return (b, a, True, {}) if at_a else (a, b, at_b, {})
