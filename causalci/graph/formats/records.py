"""Edges as the records that files hold, and back."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from causalci.errors import InputError, listing
from causalci.graph.graph import CausalGraph, merge_links

Record = tuple[str, str, bool, Mapping[str, Any]]  # source, target, is it directed, evidence

# Evidence that is not text, for the formats that store every value as text or lack a type.
_FLAGS = {"imposed", "arbitrary", "identified"}
_VALUES = {"pvalue", "given", "n", "weight", "stderr", "weight_low", "weight_high"}
_VALUES |= {"frequency", "direction_frequency"}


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


def assemble(nodes: Iterable[str], records: Iterable[Record]) -> CausalGraph:
    """Build a graph as other tools mean it: an edge listed both ways is undirected."""
    records = list(records)
    if loops := [a for a, b, *_ in records if a == b]:
        raise InputError(f"An edge leads from {loops[0]!r} to itself.")
    links = merge_links(record[:3] for record in records)
    return CausalGraph(
        dict.fromkeys([*nodes, *(name for record in records for name in record[:2])]),
        [(a, b) for a, b, directed in links if directed],
        [(a, b) for a, b, directed in links if not directed],
        evidence={
            (a, b): {key: _restore(key, value) for key, value in row.items() if value != ""}
            for a, b, _, row in records
        },
    )


def flag(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "t", "yes", "1", "false", "f", "no", "0"):
        raise InputError(f"Expected true or false, not {value!r}.")
    return word in ("true", "t", "yes", "1")


def _restore(key: str, value: Any) -> Any:
    try:
        return flag(value) if key in _FLAGS else json.loads(value) if key in _VALUES else value
    except (ValueError, TypeError):
        return value


def refuse_names(graph: CausalGraph, pattern: str, limit: str) -> None:
    if names := [name for name in graph.nodes if re.search(pattern, name)]:
        raise InputError(f"{limit}: {listing(names)}. Rename them, or save as .json.")


def unsupported(edge: str) -> InputError:
    return InputError(
        f"The edge {edge} is neither directed nor undirected. A CausalGraph has no bidirected or "
        "partly directed edges; draw a hidden cause as a node of its own."
    )
