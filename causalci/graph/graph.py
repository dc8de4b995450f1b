"""The one graph type: immutable, acyclic, and indexed [cause, effect] everywhere."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from copy import deepcopy
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from causalci.errors import InputError, listing, unknown
from causalci.graph.pdag import Pdag

if TYPE_CHECKING:
    import networkx as nx

Edge = tuple[str, str]
Link = tuple[str, str, bool]  # source, target, is it directed
Path = str | PathLike[str]


def name_pairs(pairs: Iterable[Iterable[object]], what: str) -> list[Edge]:
    """Check that each item is two different names."""
    checked = []
    for pair in pairs:
        is_sequence = hasattr(pair, "__iter__") and not isinstance(pair, str)
        ends = [*map(str, pair)] if is_sequence else []
        if len(ends) != 2 or ends[0] == ends[1]:
            raise InputError(f"{what} takes pairs of two different names, not {pair!r}.")
        checked.append((ends[0], ends[1]))
    return checked


def merge_links(links: Iterable[Link]) -> list[Link]:
    """One sorted link a pair, where an edge that runs both ways is undirected."""
    arrows = set()
    for a, b, directed in links:
        arrows |= {(a, b)} if directed else {(a, b), (b, a)}
    return sorted((a, b, (b, a) not in arrows) for a, b in arrows if a < b or (b, a) not in arrows)


def refuse_cycle(edges: Iterable[Edge], what: str) -> None:
    children: dict[str, list[str]] = {}
    for cause, effect in sorted(edges):
        children.setdefault(cause, []).append(effect)
    # Depth first. `path` holds, for each node on the way down, its children still to visit.
    for root in list(children):
        path = {root: children.pop(root, [])}
        while path:
            if not (left := next(reversed(path.values()))):
                path.popitem()
            elif (node := left.pop()) in path:
                cycle = [*path, node]
                raise InputError(f"{what} form a cycle: {' -> '.join(cycle[cycle.index(node) :])}.")
            elif node in children:
                path[node] = children.pop(node)


class CausalGraph:
    """Named nodes joined by directed and undirected edges, with no directed cycle.

    `evidence` maps an edge's two ends to the columns of its row in `edges`. `info` holds facts
    about the whole graph, such as the settings that produced it. Both hold plain JSON values,
    and neither counts towards equality.
    """

    def __init__(
        self,
        nodes: Iterable[object],
        directed: Iterable[Iterable[object]] = (),
        undirected: Iterable[Iterable[object]] = (),
        *,
        evidence: Mapping[Edge, Mapping[str, Any]] | None = None,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        self._nodes = tuple(str(node) for node in nodes)
        if repeated := [name for name, count in Counter(self._nodes).items() if count > 1]:
            raise InputError(f"Node names must be unique, but these repeat: {listing(repeated)}.")
        self._directed = frozenset(name_pairs(directed, "directed"))
        self._undirected = frozenset(map(frozenset, name_pairs(undirected, "undirected")))
        if strangers := set().union(*self._directed, *self._undirected) - set(self._nodes):
            raise unknown("node in an edge", sorted(strangers), self._nodes)
        if both := sorted(edge for edge in self._directed if frozenset(edge) in self._undirected):
            raise InputError(f"Edges cannot be both directed and undirected: {listing(both)}.")
        refuse_cycle(self._directed, "The directed edges")
        self._evidence = {frozenset(ends): dict(row) for ends, row in (evidence or {}).items()}
        self._info = dict(info or {})

    @property
    def nodes(self) -> list[str]:
        return list(self._nodes)

    @property
    def directed_edges(self) -> frozenset[Edge]:
        return self._directed

    @property
    def undirected_edges(self) -> frozenset[frozenset[str]]:
        return self._undirected

    @property
    def info(self) -> dict[str, Any]:
        return deepcopy(self._info)

    @property
    def unfinished(self) -> bool:
        """Whether a time limit stopped the search that made this graph."""
        return bool(self._info.get("unfinished"))

    def evidence(self, a: str, b: str) -> dict[str, Any]:
        """What is recorded about the edge between two nodes, given in either order."""
        return deepcopy(self._evidence.get(frozenset((a, b)), {}))

    def links(self) -> list[Link]:
        """Every edge as (source, target, is it directed), sorted."""
        lines = [(min(ends), max(ends), False) for ends in self._undirected]
        return sorted([(a, b, True) for a, b in self._directed] + lines)

    @property
    def edges(self) -> pd.DataFrame:
        """One row an edge: source, target, directed, then the evidence."""
        rows = [
            {"source": a, "target": b, "directed": directed, **self.evidence(a, b)}
            for a, b, directed in self.links()
        ]
        return pd.DataFrame(rows, columns=None if rows else ["source", "target", "directed"])

    def adjacency(self, weights: bool = False) -> pd.DataFrame:
        """1 (or the edge's weight) where the row causes the column; both ways if undirected."""
        index = {name: i for i, name in enumerate(self._nodes)}
        matrix = np.zeros((len(index), len(index)), dtype=float if weights else int)
        for a, b, directed in self.links():
            value = self.evidence(a, b).get("weight", np.nan) if weights else 1
            matrix[index[a], index[b]] = value
            if not directed:
                matrix[index[b], index[a]] = np.nan if weights else 1
        return pd.DataFrame(matrix, index=self.nodes, columns=self.nodes)

    def to_dag(self, strict: bool = True) -> CausalGraph:
        """Direct every undirected edge, adding no cycle and no new collider.

        The result lists those edges in `info["arbitrary"]` and marks them in `edges`. If every
        choice adds a collider this raises, unless `strict` is off.
        """
        names, pdag = self._indexed()
        chosen, faithful = pdag.extension()
        if strict and not faithful:
            raise InputError(
                "No DAG extends this graph without a new collider or a cycle, which points to a "
                "hidden cause or a test error. to_dag(strict=False) accepts new colliders."
            )
        arbitrary = sorted((names[a], names[b]) for a, b in chosen)
        if not arbitrary:
            return self
        evidence = {
            (a, b): {**self.evidence(a, b), "arbitrary": not directed}
            for a, b, directed in self.links()
        }
        info = {**self._info, "arbitrary": [list(edge) for edge in arbitrary]}
        return CausalGraph(self._nodes, [*self._directed, *arbitrary], evidence=evidence, info=info)

    def to_cpdag(self) -> CausalGraph:
        """The graph with only the arrows that all DAGs with the same independences share."""
        names, dag = self._indexed()
        pattern = Pdag(len(names), dag.arrows() + dag.lines())
        for a, b, c in dag.colliders():
            pattern.orient(a, b)
            pattern.orient(c, b)
        self.to_dag()  # without an extension there is no class to describe
        while arrows := pattern.implied():
            for arrow in arrows:
                pattern.orient(*arrow)
        return CausalGraph(
            self._nodes,
            [(names[a], names[b]) for a, b in pattern.arrows()],
            [(names[a], names[b]) for a, b in pattern.lines()],
        )

    def to_networkx(self) -> nx.DiGraph:
        """A DiGraph with the evidence as edge data; an undirected edge runs both ways."""
        import networkx as nx

        graph: nx.DiGraph = nx.DiGraph()
        graph.add_nodes_from(self._nodes)
        for a, b, directed in self.links():
            for ends in [(a, b)] if directed else [(a, b), (b, a)]:
                graph.add_edges_from([(*ends, {**self.evidence(a, b), "directed": directed})])
        return graph

    def draw(self, path: Path, format: str | None = None, **options: Any) -> None:
        """Draw to an .svg, .png, .pdf or .dot file.

        `reference=truth` marks the missing, extra and reversed edges. `weights`, `signs`,
        `stability`, `tiers` and `legend` can each be set to False, and `layout` to "layers" or
        "springs".
        """
        from causalci.graph.files import draw

        draw(self, path, format, **options)

    def save(self, path: Path, format: str | None = None) -> None:
        """Write the format that the extension names; .json keeps everything."""
        from causalci.graph.files import save

        save(self, path, format)

    @staticmethod
    def load(path: Path, format: str | None = None, encoding: str | None = None) -> CausalGraph:
        """Read a .json, .dot, .gml, .graphml, .dagitty, Tetrad .txt or edge-list .csv file."""
        from causalci.graph.files import load

        return load(path, format, encoding)

    def _repr_svg_(self) -> str | None:
        from causalci.graph.drawing import to_svg

        # A larger graph is unreadable at a notebook's width, and shows as its summary.
        return to_svg(self) if len(self._nodes) <= 300 and len(self.links()) <= 1_000 else None

    def _indexed(self) -> tuple[list[str], Pdag]:
        """Numbered by sorted name, so that no choice depends on the order of the nodes."""
        names = sorted(self._nodes)
        index = {name: i for i, name in enumerate(names)}
        pdag = Pdag(len(names), [(index[a], index[b]) for a, b, _ in self.links()])
        for a, b in self._directed:
            pdag.orient(index[a], index[b])
        return names, pdag

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CausalGraph) and self._structure() == other._structure()

    def __hash__(self) -> int:
        return hash(self._structure())

    def _structure(self) -> tuple[frozenset[Any], ...]:
        return frozenset(self._nodes), self._directed, self._undirected

    def __str__(self) -> str:
        lines = (f"{a} {'->' if directed else '--'} {b}" for a, b, directed in self.links())
        return "\n".join(sorted(lines))

    def __repr__(self) -> str:
        return (
            f"<CausalGraph: {len(self._nodes)} nodes, {len(self._directed)} directed and "
            f"{len(self._undirected)} undirected edges{', unfinished' * self.unfinished}>"
        )
