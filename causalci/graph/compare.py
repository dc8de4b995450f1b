"""How far a graph is from a reference."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import dataclass, fields
from typing import Any

from causalci.errors import InputError, InputTypeError, listing, unknown
from causalci.graph.graph import CausalGraph, Edge, Link, merge_links, name_pairs


@dataclass(frozen=True, repr=False)
class Comparison:
    """Scores and differing edges; read them as attributes, by ["key"], or with `to_dict`.

    `shd` counts the pairs in the four lists. `missing` edges point as in the truth, the others as
    in the graph. `unoriented` edges are in both, but directed in only one.
    """

    shd: int
    skeleton_precision: float
    skeleton_recall: float
    skeleton_f1: float
    arrow_precision: float
    arrow_recall: float
    arrow_f1: float
    missing: tuple[Edge, ...]
    extra: tuple[Edge, ...]
    reversed: tuple[Edge, ...]
    unoriented: tuple[Edge, ...]

    def keys(self) -> list[str]:
        return [field.name for field in fields(self)]

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __contains__(self, key: str) -> bool:
        return key in vars(self)

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def __repr__(self) -> str:
        kinds = ("missing", "extra", "reversed", "unoriented")
        lines = [f"SHD {self.shd}: " + ", ".join(f"{len(self[kind])} {kind}" for kind in kinds)]
        for part in "skeleton", "arrow":
            precision, recall, f1 = (self[f"{part}_{s}"] for s in ("precision", "recall", "f1"))
            lines.append(f"{part:8}  precision {precision:.2f}  recall {recall:.2f}  F1 {f1:.2f}")
        return "\n".join(lines)


def compare(graph: Any, truth: Any) -> Comparison:
    """Score `graph` against `truth`: a CausalGraph, a networkx graph, or (cause, effect) pairs.

    The last two may have cycles, and in them a pair given both ways is an undirected edge.
    """
    (nodes, links), (true_nodes, true_links) = structure(graph), structure(truth)
    only_here, only_there = set(nodes) - set(true_nodes), set(true_nodes) - set(nodes)
    if only_here and only_there:  # one may be a part of the other, but this is a spelling slip
        cause = unknown("node in the truth", sorted(only_there), sorted(only_here))
        raise InputError(f"{cause} Only the graph has {listing(sorted(only_here))}.")
    found, true = ({frozenset(link[:2]): link for link in side} for side in (links, true_links))
    changed = [(link, true[pair]) for pair, link in found.items() if true.get(pair, link) != link]
    missing = tuple(link[:2] for pair, link in true.items() if pair not in found)
    extra = tuple(link[:2] for pair, link in found.items() if pair not in true)
    return Comparison(
        len(missing) + len(extra) + len(changed),
        *_scores(found.keys(), true.keys()),
        *_scores(*({link for link in side if link[2]} for side in (links, true_links))),
        missing,
        extra,
        tuple(ours[:2] for ours, theirs in changed if ours[2] and theirs[2]),
        tuple(ours[:2] for ours, theirs in changed if ours[2] != theirs[2]),
    )


def structure(graph: Any) -> tuple[list[str], list[Link]]:
    """The nodes and sorted links of anything that `compare` takes."""
    if isinstance(graph, CausalGraph):
        return graph.nodes, graph.links()
    if hasattr(graph, "is_directed"):
        pairs = name_pairs(graph.edges(), "A graph")
        links = [(a, b, graph.is_directed()) for a, b in pairs]
        return [str(node) for node in graph], merge_links(links)
    # An adjacency matrix is iterable too, but not as pairs.
    if isinstance(graph, str) or hasattr(graph, "shape") or not isinstance(graph, Iterable):
        raise InputTypeError(
            "Expected a CausalGraph, a networkx graph or a set of (cause, effect) pairs, not this "
            f"{type(graph).__name__}."
        )
    pairs = name_pairs(graph, "A set of edges")
    return sorted(set().union(*pairs)), merge_links((a, b, True) for a, b in pairs)


def _scores(found: Set[Any], true: Set[Any]) -> tuple[float, float, float]:
    """Precision, recall and F1; finding nothing is perfect only if there was nothing to find."""
    if not found or not true:
        return (float(not found and not true),) * 3
    hits = len(found & true)
    return hits / len(found), hits / len(true), 2 * hits / (len(found) + len(true))
