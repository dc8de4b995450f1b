"""What a fit is given, and what it finds."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from causalci.graph.pdag import Pair, Pdag
from causalci.oracle.agenda import Ask
from causalci.oracle.oracle import Oracle
from causalci.ordering.measures import Measure
from causalci.ordering.rules import Rules
from causalci.progress import Progress
from causalci.table.table import Table


@dataclass
class Problem:
    """`table` has complete rows and no constant column. `test` is None for the lasso."""

    table: Table
    rules: Rules
    measure: Measure
    test: Any
    alpha: float
    cache: str | PathLike[str] | None
    n_jobs: int | None
    seed: int
    progress: Progress

    @cached_property
    def oracle(self) -> Oracle:
        oracle = Oracle(self.table, self.test or "adaptive", self.cache, self.seed)
        return oracle.resolving(self.alpha / len(self.table.names))

    @contextmanager
    def asking(self) -> Iterator[Ask]:
        def tick(tests: int) -> bool:
            self.progress.advance(tests)
            return True

        self.progress.stage("Choosing parents", 0)
        with self.oracle.batches(self.n_jobs, tick) as ask:
            yield ask


@dataclass
class Structure:
    order: list[int]
    parents: list[set[int]]
    regress: Callable[[int, list[int]], np.ndarray]  # a node's residuals on some others
    pvalues: dict[Pair, float] = field(default_factory=dict)  # of the tests that chose parents
    effects: dict[Pair, tuple[float, float]] | None = None  # weights and standard errors
    reasons: dict[Pair, str] = field(default_factory=dict)
    open: set[Pair] = field(default_factory=set)  # edges whose direction is not known
    overruled: list[Pair] = field(default_factory=list)  # in the data, but forbidden

    @property
    def edges(self) -> list[Pair]:
        return [(a, b) for b in self.order for a in sorted(self.parents[b])]

    def residuals(self, node: int) -> np.ndarray:
        return self.regress(node, sorted(self.parents[node]))

    def settle(self, rules: Rules, names: tuple[str, ...], by_colliders: bool) -> None:
        """Take out of `open` what knowledge, the other arrows or else colliders decide."""
        for a, b in self.edges:
            if rules.required[a, b] or rules.forbidden[b, a]:
                self.open.discard((a, b))
                backwards = f"rules out {names[b]} -> {names[a]}"
                self.reasons[a, b] = (
                    f"the knowledge {'requires it' if rules.required[a, b] else backwards}"
                )
        if not self.open:
            return
        pdag = Pdag(len(names), self.edges)
        for edge in set(self.edges) - self.open:
            pdag.orient(*edge)

        def decide(a: int, b: int, reason: str) -> bool:
            if known := (a, b) in self.open:
                pdag.orient(a, b)
                self.open.remove((a, b))
                self.reasons[a, b] = reason
            return known

        for a, b in sorted(self.open) if by_colliders else ():
            if others := [c for c in self.parents[b] - {a} if not pdag.adjacent(a, c)]:
                decide(a, b, f"{names[a]} -> {names[b]} <- {names[min(others)]} is a collider")
        while by_colliders and [
            edge
            for edge, (number, _) in pdag.implied().items()
            if decide(*edge, f"the other arrows imply it (Meek's rule {number})")
        ]:
            pass
        for a, b in sorted(self.open):
            if pdag.reaches(a, b):
                decide(a, b, "the other direction would close a cycle")
