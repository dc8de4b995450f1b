"""Random divisions of the rows into training and test sets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from causalci.numerics.jit import kernel


@dataclass(frozen=True)
class Splits:
    train: np.ndarray  # (splits, training rows)
    test: np.ndarray  # (splits, test rows)

    def pool(self, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that were ever held out, and (targets, rows) of their mean predictions."""
        rows, weights = self._held_out
        totals = np.zeros((predictions.shape[1], rows[-1] + 1))
        _add_up(predictions, self.test, totals)
        return rows, totals.take(rows, axis=1) * weights

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, np.ndarray]:
        times = np.bincount(self.test.ravel())
        return np.flatnonzero(times), 1 / times[times > 0]


def draw_splits(
    rng: np.random.Generator,
    rows: np.ndarray,
    count: int,
    test_share: float,
    classes: np.ndarray | None = None,
    rotate: bool = False,
) -> Splits:
    """`count` splits of `rows`, in which each of `classes` keeps its share.

    With `rotate`, one shuffle gives as many disjoint test sets as fit, so rows are tested evenly.
    """
    n = len(rows)
    size = min(max(int(test_share * n), 2), n - 2)
    train, test = np.empty((count, n - size), np.uint32), np.empty((count, size), np.uint32)
    for split in range(count):
        turn = split % (n // size) if rotate else 0
        if not turn:
            order = rng.permutation(n)
            if classes is not None:
                order = order[_interleaving(classes[rows[order]], rng)]
        held = np.zeros(n, dtype=bool)
        held[order[turn * size : (turn + 1) * size]] = True
        train[split], test[split] = rows.compress(~held), rows.compress(held)
    return Splits(train, test)


def _interleaving(classes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order that spreads each class evenly."""
    places = [(np.arange(count) + rng.random()) / max(count, 1) for count in np.bincount(classes)]
    return np.argsort(classes, kind="stable")[np.argsort(np.concatenate(places))]


@kernel
def _add_up(predictions: np.ndarray, test: np.ndarray, totals: np.ndarray) -> None:
    for split in range(len(test)):
        for k in range(len(totals)):
            for i in range(test.shape[1]):
                totals[k, test[split, i]] += predictions[split, k, i]
