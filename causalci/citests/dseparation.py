"""The perfect test: it reads independence off a known graph."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from causalci.citests.base import Batch, CITest
from causalci.citests.result import CIResult
from causalci.errors import InputTypeError, unknown
from causalci.graph.graph import CausalGraph
from causalci.table.sample import Query
from causalci.table.table import Table


class DSeparation(CITest):
    """p = 1 where `graph` d-separates x and y given z, and 0 elsewhere.

    Only the names of the data's columns are used; nodes without a column are hidden variables.
    `PC().fit(DSeparation(graph))` needs no data at all.
    """

    name = "dsep"
    reads_data = False

    def __init__(self, graph: CausalGraph) -> None:
        self.graph = graph

    def check_parameters(self) -> None:
        if not isinstance(self.graph, CausalGraph):
            raise InputTypeError(f"graph must be a CausalGraph, not {type(self.graph).__name__}.")

    def check_table(self, table: Table) -> None:
        if strangers := sorted(set(table.names) - set(self.graph.nodes)):
            raise unknown("node of the graph", strangers, self.graph.nodes)

    def answer(self, table: Table, query: Query, seed: int) -> CIResult:
        x, y, given = (tuple(table.names[i] for i in part) for part in query)
        linked = _Paths(self.graph, table).connected(*query)
        return CIResult(float(linked), float(not linked), 0, test=self.label, x=x, y=y, given=given)

    def batch(self, table: Table) -> Batch:
        return partial(_batch, _Paths(self.graph, table))


class _Paths:
    """The graph with the table's columns numbered first."""

    def __init__(self, graph: CausalGraph, table: Table) -> None:
        index = {name: i for i, name in enumerate(dict.fromkeys([*table.names, *graph.nodes]))}
        self.parents: list[list[int]] = [[] for _ in index]
        self.children: list[list[int]] = [[] for _ in index]
        for cause, effect in graph.to_dag().directed_edges:
            self.parents[index[effect]].append(index[cause])
            self.children[index[cause]].append(index[effect])

    def connected(self, x: Iterable[int], y: Iterable[int], given: Iterable[int]) -> bool:
        """Shachter's Bayes ball: it bounces off given nodes from above and passes the others."""
        goals, blocked = set(y), set(given)
        stack = [(node, True) for node in x]
        seen = set(stack)
        while stack:
            node, from_below = stack.pop()
            if node in goals:
                return True
            steps = [] if node in blocked else [(child, False) for child in self.children[node]]
            if from_below != (node in blocked):
                steps += [(parent, True) for parent in self.parents[node]]
            stack += [step for step in steps if step not in seen]
            seen.update(steps)
        return False


def _batch(
    paths: _Paths, x: np.ndarray, y: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    queries = zip(x.tolist(), y.tolist(), given.tolist())
    linked = np.array([paths.connected([a], [b], z) for a, b, z in queries], dtype=float)
    return linked, 1 - linked
