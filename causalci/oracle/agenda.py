"""Which queries of a batch can be computed now, and which wait for an earlier answer."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from causalci.citests.result import CIResult
from causalci.oracle.evaluator import Answer
from causalci.table.sample import Query


class Ask(Protocol):
    """A `Batch` that may skip a pair's later queries once a p-value exceeds `enough`.

    Each pair's queries must then be consecutive and distinct. Skipped ones get NaN.
    """

    def __call__(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, enough: float | None = None
    ) -> tuple[np.ndarray, np.ndarray]: ...


class Agenda:
    """Each pair moves on as soon as its own answer is in, so no worker waits for another pair's.

    `recall` brings known answers into `answers`, and returns the queries that must be computed.
    """

    def __init__(
        self,
        queries: Sequence[Query],
        enough: float | None,
        answers: Mapping[Query, Answer],
        recall: Callable[[Sequence[Query]], list[Query]],
    ) -> None:
        self.ready: deque[Query] = deque()
        self._enough, self._answers, self._recall = enough, answers, recall
        in_turn = () if enough is None else pairwise(queries)
        self._next = {first: second for first, second in in_turn if first[:2] == second[:2]}
        self.unreached = set(self._next.values())
        self.recalled = self._reach([query for query in queries if query not in self.unreached])

    def take(self, count: int) -> list[Query]:
        return [self.ready.popleft() for _ in range(min(count, len(self.ready)))]

    def follow(self, answered: Iterable[Query]) -> int:
        """Put what follows these on the agenda; returns how many had known answers."""
        return self._reach(self._after(answered))

    def _reach(self, queries: list[Query]) -> int:
        known = 0
        while queries:
            self.unreached.difference_update(queries)
            missing = self._recall(queries)
            self.ready.extend(missing)
            known += len(queries) - len(missing)
            queries = self._after(query for query in queries if query in self._answers)
        return known

    def _after(self, answered: Iterable[Query]) -> list[Query]:
        if self._enough is None:
            return []
        following = []
        for query in answered:
            answer = self._answers[query]
            settled = isinstance(answer, CIResult) and answer.pvalue > self._enough
            if query in self._next and not settled:
                following.append(self._next[query])
        return following
