"""Shuffle rows only among their neighbours in z (Runge 2018), so that z's effect survives."""

import numpy as np

from causalci.numerics.jit import kernel

CHANCES = 16_000  # drawn at a time; Dask's workers pay page faults for each larger array


class LocalPermutation:
    """Rows trade only within their stratum, and there with their `size` nearest in `z`.

    `z` is (n, k). With k = 0, or `size` at least the stratum's, a stratum is shuffled whole. Rows
    that tie in `z` are taken as neighbours at random.
    """

    def __init__(
        self, z: np.ndarray, size: int, rng: np.random.Generator, strata: np.ndarray | None = None
    ) -> None:
        n = len(z)
        strata = np.zeros(n, dtype=int) if strata is None else strata
        self._order = np.argsort(strata, kind="stable")
        self._bounds = np.flatnonzero(np.diff(strata[self._order], prepend=-1, append=-1))
        self._local = (np.diff(self._bounds) > size) & (z.shape[1] > 0)
        self._neighbours = np.zeros((n, size if self._local.any() else 1), dtype=np.uint32)
        for start, stop in zip(self._bounds[:-1][self._local], self._bounds[1:][self._local]):
            from scipy.spatial import KDTree

            rows = self._order[start:stop]
            points = z[rows] + rng.random((len(rows), z.shape[1])) * 1e-9 * (1 + np.ptp(z[rows]))
            nearest = KDTree(points).query(points, np.arange(1, size + 1), p=np.inf)[1]
            self._neighbours[rows] = rows[nearest]

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """(count, n): each row's donor. A few donors repeat where the neighbours run out."""
        n = len(self._order)
        donors, step = np.empty((count, n), dtype=np.uint32), max(1, CHANCES // (2 * n))
        for part in (donors[start : start + step] for start in range(0, count, step)):
            chances = rng.random((len(part), 2, n), dtype=np.float32)
            _assign(self._order, self._bounds, self._local, self._neighbours, chances, part)
        return donors


@kernel
def _assign(
    order: np.ndarray,
    bounds: np.ndarray,
    local: np.ndarray,
    neighbours: np.ndarray,
    chances: np.ndarray,
    donors: np.ndarray,
) -> None:
    n, size = neighbours.shape
    visits, taken = np.empty(n, dtype=np.uint32), np.empty(n, dtype=np.uint8)
    free = np.empty(size, dtype=np.uint32)
    for b in range(len(donors)):
        for s in range(len(local)):
            start, stop = bounds[s], bounds[s + 1]
            for i in range(start, stop):
                j = start + int(np.float64(chances[b, 0, i]) * (i - start + 1))
                visits[i] = visits[j]
                visits[j] = order[i]
                taken[order[i]] = 0
            for i in range(start, stop):
                row = visits[i]
                if not local[s]:
                    donors[b, order[i]] = row
                    continue
                options = 0
                for k in range(size):
                    free[options] = neighbours[row, k]
                    options += 1 - taken[neighbours[row, k]]
                chance = np.float64(chances[b, 1, i])
                donor = (
                    free[int(chance * options)] if options else neighbours[row, int(chance * size)]
                )
                donors[b, row], taken[donor] = donor, 1
