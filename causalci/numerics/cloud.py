"""Similarities that depend on Euclidean distance, recomputed row by row and never stored.

In a few dimensions that is faster than fetching them from a shuffled matrix.
"""

from __future__ import annotations

import numpy as np

from causalci.numerics.jit import summing_kernel

DISTANCE, GAUSSIAN, LAPLACIAN = range(3)  # -d, exp(-d²/2) and exp(-d)
FEW_COLUMNS = 10


class Cloud:
    """(n, k) points with one of the three similarities; see `pairwise.Similarities`."""

    def __init__(self, points: np.ndarray, kind: int) -> None:
        n, self.kind = len(points), kind
        # An even number of coordinates lets the kernel take them two at a time.
        self.points = np.zeros((points.shape[1] + points.shape[1] % 2, n))
        self.points[: points.shape[1]] = (points - points.mean(axis=0)).T
        self.unit = float(np.abs(self.points).max()) or 1.0 if kind == DISTANCE else 1.0
        self.points /= self.unit  # keeps squares within single precision
        sums, squares = _row_sums(self.points, kind)
        means = sums / n
        self.offsets = means - means.mean() / 2
        self.diagonal = (float(kind != DISTANCE) - 2 * self.offsets) * self.unit
        self._square = squares - 2 * n * float(means @ means) + float(n * means.mean()) ** 2

    def inner(self, other: Cloud, donors: np.ndarray) -> np.ndarray:
        """Draws from a null need only single precision, which is three times as fast."""
        points = other.points.astype(np.float64 if len(donors) == 1 else np.float32)
        shuffled = np.ascontiguousarray(points.take(donors, axis=1).transpose(1, 0, 2))
        return _inner(self.points, self.offsets, shuffled, self.kind) * self.unit * other.unit

    def square(self) -> float:
        return self._square * self.unit**2

    def among(self, rows: np.ndarray) -> np.ndarray:
        points, matrix = self.points.take(rows, axis=1), np.empty((len(rows), len(rows)))
        for i, out in enumerate(matrix):
            _fill_row(points, i, self.kind, out)
        return matrix


@summing_kernel
def _fill_row(points: np.ndarray, i: int, kind: int, out: np.ndarray) -> None:
    """The similarities of row i to the first len(out) rows."""
    real = out.dtype.type
    for c in range(0, len(points), 2):
        u, v = points[c, i], points[c + 1, i]
        if c:
            for j in range(len(out)):
                out[j] += (points[c, j] - u) ** 2 + (points[c + 1, j] - v) ** 2
        else:
            for j in range(len(out)):
                out[j] = (points[c, j] - u) ** 2 + (points[c + 1, j] - v) ** 2
    if kind != GAUSSIAN:
        for j in range(len(out)):
            out[j] = -np.sqrt(out[j])
    if kind != DISTANCE:
        # The library's exp does not vectorise; this is its series at t/64, to the 64th power.
        scale = real(1 / 128 if kind == GAUSSIAN else -1 / 64)
        for j in range(len(out)):
            t = min(out[j] * scale, real(0.6))
            e = real(1 / 24) + t * (real(1 / 120) + t * real(1 / 720))
            e = real(1) + t * (real(1) + t * (real(0.5) + t * (real(1 / 6) + t * e)))
            for _ in range(6):
                e *= e
            out[j] = real(1) / e


@summing_kernel
def _row_sums(points: np.ndarray, kind: int) -> tuple[np.ndarray, float]:
    n, own = points.shape[1], 0.0 if kind == DISTANCE else 1.0
    sums, row, squares = np.empty(n), np.empty(n), n * own
    for i in range(n):
        _fill_row(points, i, kind, row[:i])
        total = own
        for j in range(i):
            total += row[j]
            sums[j] += row[j]
            squares += 2 * row[j] ** 2
        sums[i] = total
    return sums, squares


@summing_kernel
def _inner(x: np.ndarray, offsets: np.ndarray, y: np.ndarray, kind: int) -> np.ndarray:
    count, _, n = y.shape
    exact, totals = np.empty(n), np.zeros(count)
    a, b = np.empty(n, y.dtype), np.empty(n, y.dtype)
    for i in range(n):
        # Padding the row with zeros to whole vectors spares every loop its slow remainder.
        width = min((i + 32) & -32, n)
        _fill_row(x, i, kind, exact[:width])
        for j in range(width):
            a[j] = (exact[j] - offsets[i] - offsets[j]) * (2.0 * (j < i) + (j == i))
        row = b[:width]
        for d in range(count):
            _fill_row(y[d], i, kind, row)
            total = y.dtype.type(0)
            for j in range(width):
                total += a[j] * b[j]
            totals[d] += total
    return totals
