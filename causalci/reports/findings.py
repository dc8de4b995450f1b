"""Gather what a report is about, from a fitted estimator, a graph or a bootstrap."""

import math
from dataclasses import dataclass, replace
from typing import Any

from causalci.errors import InputError, InputTypeError, listing
from causalci.graph.graph import CausalGraph
from causalci.trust.stability import Stability

SOLID, LIKELY = 0.8, 0.5  # shares of resamples


@dataclass(frozen=True)
class Finding:
    """One edge and its evidence."""

    source: str
    target: str
    directed: bool
    evidence: dict[str, Any]

    def number(self, key: str) -> float | None:
        """Evidence from a file can hold anything."""
        value = self.evidence.get(key)
        return value if isinstance(value, int | float) and math.isfinite(value) else None

    @property
    def pointed(self) -> bool:
        """Whether the arrow rests on data or knowledge rather than on an arbitrary choice."""
        guessed = self.evidence.get("arbitrary") or self.evidence.get("identified") is False
        return self.directed and not guessed

    @property
    def grade(self) -> str | None:
        if self.evidence.get("imposed"):
            return "assumed"
        if (share := self.number("frequency")) is None:
            return None
        return "solid" if share >= SOLID else "likely" if share >= LIKELY else "fragile"

    @property
    def wavering(self) -> bool:
        """Whether the link recurs more reliably than its arrow."""
        share = self.number("direction_frequency")
        least = {"solid": SOLID, "likely": LIKELY}.get(self.grade or "", 0)
        return self.pointed and share is not None and share < least

    @property
    def doubt(self) -> tuple[Any, ...]:
        """Sorts the best supported findings first."""
        weight, error = self.number("weight"), self.number("stderr")
        clarity = abs(weight / error) if weight and error else 0.0
        shares = [-(self.number(key) or 0) for key in ("frequency", "direction_frequency")]
        return self.grade == "assumed", *shares, self.number("pvalue") or 0, -clarity


class Findings:
    """`graph` carries the stability's frequencies. `model` is the fit behind it, if at hand."""

    def __init__(self, subject: Any, stability: Stability | None) -> None:
        if not isinstance(stability, Stability | None):
            kind = type(stability).__name__
            raise InputTypeError(f"stability must be the result of bootstrap, not this {kind}.")
        if isinstance(subject, Stability):
            subject, stability = subject.graph, subject
        graph, self.model = _graph_and_model(subject)
        self.stability = stability
        self.consensus = "bootstrap" in graph.info
        if stability is not None:
            if self.consensus:
                self.model = stability.estimator
            graph = _with_frequencies(graph, stability)
        self.graph, self.info = graph, graph.info
        edges = (Finding(a, b, arrow, graph.evidence(a, b)) for a, b, arrow in graph.links())
        self.edges = sorted(edges, key=self._doubt)
        self.settings: dict[str, Any] = self.info.get("settings", {})
        self.notes: list[str] = self.info.get("notes", [])
        self.conflicts: list[str] = self.info.get("conflicts", [])

    def _doubt(self, edge: Finding) -> tuple[Any, ...]:
        """A consensus has many ties at 100%, which the fit to all the rows breaks."""
        fit = {} if self.model is None else self.model.graph_.evidence(edge.source, edge.target)
        return replace(edge, evidence=fit | edge.evidence).doubt

    @property
    def isolated(self) -> list[str]:
        linked = {name for edge in self.edges for name in (edge.source, edge.target)}
        return [name for name in self.graph.nodes if name not in linked]


def _graph_and_model(subject: Any) -> tuple[CausalGraph, Any]:
    if isinstance(subject, CausalGraph):
        return subject, None
    if isinstance(graph := getattr(subject, "graph_", None), CausalGraph):
        return graph, subject
    if hasattr(subject, "fit") and hasattr(subject, "explain"):
        raise InputError(f"This {type(subject).__name__} is not fitted yet; call fit first.")
    raise InputTypeError(
        "A report needs a fitted PC or DirectLiNGAM, a CausalGraph or the result of bootstrap, "
        f"not this {type(subject).__name__}."
    )


def _with_frequencies(graph: CausalGraph, stability: Stability) -> CausalGraph:
    if different := sorted(set(graph.nodes) ^ set(stability.graph.nodes)):
        raise InputError(f"The graph and the stability differ in {listing(different)}.")
    evidence = {}
    for a, b, directed in graph.links():
        found = graph.evidence(a, b) | {"frequency": float(stability.edge_frequencies.at[a, b])}
        if directed:
            found["direction_frequency"] = float(stability.direction_frequencies.at[a, b])
        if directed and "weight" in found and stability.has_effects:
            found["weight_low"], found["weight_high"] = stability.interval(a, b, "direct")
        evidence[a, b] = found
    info = graph.info | {"bootstrap": stability.settings}
    info["notes"] = list(dict.fromkeys([*info.get("notes", []), *stability.notes]))
    edges = graph.directed_edges, graph.undirected_edges
    return CausalGraph(graph.nodes, *edges, evidence=evidence, info=info)
