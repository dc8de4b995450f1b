"""Choose each variable's parents with independence tests, given a causal order."""

from collections.abc import Sequence

import numpy as np

from causalci.citests.base import MAX_GIVEN, Batch
from causalci.ordering.rules import Rules

Question = tuple[int, int, Sequence[int]]


def pvalues_of(ask: Batch, questions: Sequence[Question], untestable: float = 1.0) -> list[float]:
    """On complete rows a question is untestable only if its set determines one of the two."""
    width = min(MAX_GIVEN, max((len(given) for *_, given in questions), default=0))
    sets = np.full((len(questions), width), -1, dtype=np.int32)
    for row, (*_, given) in zip(sets, questions):
        row[: len(given)] = sorted(given)[:width]
    x, y = np.array([q[:2] for q in questions], dtype=np.int32).reshape(-1, 2).T
    return np.nan_to_num(ask(x, y, sets)[1], nan=untestable).tolist() if questions else []


class ParentTests:
    """`pvalues[parent, child]` is from the last test of the two, given the other parents."""

    def __init__(self, ask: Batch, rules: Rules, alpha: float, sensors: np.ndarray) -> None:
        self._ask, self._rules, self._alpha, self._sensors = ask, rules, alpha, sensors
        self.pvalues: dict[tuple[int, int], float] = {}

    def revise(self, order: Sequence[int], parents: list[set[int]]) -> None:
        """Drop the parents that add nothing, and add the earlier variables that clearly do."""
        nodes = list(order)
        self._shrink(nodes, parents)
        for _ in order:
            if not (nodes := self._grow(order, nodes, parents)):
                break
        self._shrink(order, parents)

    def _test(self, pairs: list[tuple[int, int]], parents: list[set[int]]) -> None:
        questions = [(a, b, sorted(parents[b] - {a})) for a, b in pairs]
        self.pvalues.update(zip(pairs, pvalues_of(self._ask, questions)))

    def _shrink(self, nodes: Sequence[int], parents: list[set[int]]) -> None:
        while nodes:
            self._test([(a, b) for b in nodes for a in sorted(parents[b])], parents)
            changed = []
            for b in nodes:
                # A sensor and its cause make each other look idle; the sensor goes first.
                if idle := [
                    (self._sensors[a], self.pvalues[a, b], a)
                    for a in parents[b]
                    if self.pvalues[a, b] > self._alpha and not self._rules.required[a, b]
                ]:
                    parents[b].remove(max(idle)[2])
                    changed.append(b)
            nodes = changed

    def _grow(
        self, order: Sequence[int], nodes: Sequence[int], parents: list[set[int]]
    ) -> list[int]:
        others = {
            b: [a for a in self._rules.possible(b, order[: order.index(b)]) if a not in parents[b]]
            for b in nodes
        }
        self._test([(a, b) for b in nodes for a in others[b]], parents)
        changed = []
        for b in nodes:
            # Most of these pairs have no edge, so the level is shared among them.
            if clear := [
                (self._sensors[a], self.pvalues[a, b], a)
                for a in others[b]
                if self.pvalues[a, b] <= self._alpha / len(order)
            ]:
                parents[b].add(min(clear)[2])
                changed.append(b)
        return changed
