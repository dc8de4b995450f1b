"""Edges as the records that files hold, and back."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from causalci.errors import InputError, listing
from causalci.graph.graph import CausalGraph, merge_links
from causalci.table.cells import MISSING

Record = tuple[str, str, bool, Mapping[str, Any]]  # source, target, is it directed, evidence

_NOT_EVIDENCE = {"source", "target", "directed", "id", "graphics", "LabelGraphics"}
# Evidence that is not text, for the formats that store every value as text or lack a type.
_FLAGS = {"imposed", "arbitrary", "identified"}
_NUMBERS = {"pvalue", "n", "weight", "stderr", "weight_low", "weight_high"}
_NUMBERS |= {"frequency", "direction_frequency"}


def plain(value: Any) -> Any:
    """A value in strict JSON's terms, which have no NaN, infinity, tuple or NumPy scalar."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(f"Evidence and info must be plain JSON values, not {value!r}.")


def flat_records(graph: CausalGraph) -> Iterator[Record]:
    """Each edge with its evidence as scalars; a list becomes JSON text."""
    for a, b, directed in graph.links():
        evidence = {
            key: json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
            for key, value in plain(graph.evidence(a, b)).items()
            if value is not None
        }
        yield a, b, directed, evidence


def attribute_graph(graph: CausalGraph) -> Any:
    """The graph in networkx, with evidence that GML and GraphML can hold."""
    evidence = {(a, b): row for a, b, _, row in flat_records(graph)}
    arrows, lines = graph.directed_edges, graph.undirected_edges
    return CausalGraph(graph.nodes, arrows, lines, evidence=evidence).to_networkx()


def from_attributes(a: str, b: str, directed: bool, attributes: Mapping[str, Any]) -> Record:
    """An edge whose own `directed` attribute, if it has one, overrides the file's default."""
    evidence = {key: value for key, value in attributes.items() if key not in _NOT_EVIDENCE}
    return a, b, flag(attributes.get("directed", directed)), evidence


def from_mark(a: str, mark: str, b: str, evidence: Mapping[str, Any]) -> Record:
    """An edge written with a mark such as ->, <-- or ---."""
    if not re.fullmatch(r"--+|-+>|<-+", mark):
        raise unsupported(f"{a} {mark} {b}")
    return (b, a, True, evidence) if mark[0] == "<" else (a, b, mark[-1] == ">", evidence)


def node_names(labels: dict[str, str]) -> dict[str, str]:
    """Each id's name: itself, unless the file numbers its nodes and names them in labels."""
    numbered = all(re.fullmatch(r"n?\d+", key) for key in labels)
    return labels if numbered and len({*labels.values()}) == len(labels) else {k: k for k in labels}


def assemble(
    nodes: Iterable[str], records: Iterable[Record], both_ways: bool = True
) -> CausalGraph:
    """Build the graph. `both_ways` says that two opposite arrows are one undirected edge."""
    records = list(records)
    if loops := [a for a, b, *_ in records if a == b]:
        raise InputError(f"An edge leads from {loops[0]!r} to itself.")
    links = [record[:3] for record in records]
    links = merge_links(links) if both_ways else links
    return CausalGraph(
        nodes,
        [(a, b) for a, b, directed in links if directed],
        [(a, b) for a, b, directed in links if not directed],
        evidence={
            (a, b): {
                key: _restore(key, value) for key, value in row.items() if value not in MISSING
            }
            for a, b, _, row in records
        },
    )


def flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "t", "yes", "1", "false", "f", "no", "0"):
        raise InputError(f"Expected true or false, not {value!r}.")
    return word in ("true", "t", "yes", "1")


def _restore(key: str, value: Any) -> Any:
    if key in _FLAGS:
        return flag(value)
    if not isinstance(value, str):
        return value
    try:
        if key in _NUMBERS:
            return int(value) if value.isdecimal() else float(value)
        return json.loads(value) if key == "given" else value
    except ValueError:
        raise InputError(f"An edge's {key} cannot be {value!r}.") from None


def refuse_names(graph: CausalGraph, pattern: str, limit: str) -> None:
    if names := [name for name in graph.nodes if re.search(pattern, name)]:
        raise InputError(f"{limit}: {listing(names)}. Rename them, or save as .json.")


def unsupported(edge: str) -> InputError:
    return InputError(
        f"The edge {edge} is neither directed nor undirected. A CausalGraph has no bidirected or "
        "partly directed edges; draw a hidden cause as a node of its own."
    )
