"""What knowledge says about a causal order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rules:
    """[cause, effect] matrices. `before` holds the required edges and the tiers."""

    required: np.ndarray
    forbidden: np.ndarray
    before: np.ndarray

    def among(self, nodes: Sequence[int] | np.ndarray) -> Rules:
        cut = np.asarray(nodes)[:, None], np.asarray(nodes)
        return Rules(self.required[cut], self.forbidden[cut], self.before[cut])

    def free(self, waiting: np.ndarray) -> np.ndarray:
        """Which of the waiting variables may come next."""
        free = waiting & ~self.before[waiting].any(axis=0)
        # Required edges through a variable outside the tiers can lead back to an earlier tier.
        return free if free.any() else waiting & ~self.required[waiting].any(axis=0)

    def repaired(self, order: Sequence[int]) -> list[int]:
        """The order with variables put off until they are free."""
        position, waiting, result = np.argsort(order), np.ones(len(order), dtype=bool), []
        for _ in order:
            result.append(int(np.where(self.free(waiting), position, len(order)).argmin()))
            waiting[result[-1]] = False
        return result

    def allows_before(self, node: int, others: Sequence[int]) -> bool:
        return not self.before[list(others), node].any()

    def possible(self, node: int, earlier: Sequence[int]) -> list[int]:
        return np.compress(~self.forbidden[list(earlier), node], earlier).tolist()

    def required_parents(self, node: int) -> list[int]:
        return np.flatnonzero(self.required[:, node]).tolist()
