"""Doubly centred similarities between the rows of one variable, and inner products of two such.

HSIC and squared distance covariance are both that inner product, for a kernel or for minus the
distances. Each class holds its n × n matrix in whatever form makes the product cheapest.
"""

from __future__ import annotations

from typing import Protocol, Self

import numpy as np

from causalci.numerics.jit import kernel, summing_kernel


class Similarities(Protocol):
    diagonal: np.ndarray

    def inner(self, other: Self, donors: np.ndarray) -> np.ndarray:
        """The inner product, with the other's rows taken from each row of `donors`."""

    def square(self) -> float:
        """The inner product with itself."""

    def among(self, rows: np.ndarray) -> np.ndarray:
        """The matrix on some rows, up to centring."""


def identity(n: int) -> np.ndarray:
    return np.arange(n, dtype=np.uint32)[None]


class Dense:
    """The matrix itself, which is centred in place."""

    def __init__(self, matrix: np.ndarray) -> None:
        means = matrix.mean(axis=1)
        _centre(matrix, means - means.mean() / 2)
        self.matrix, self.diagonal = matrix, matrix.diagonal()

    def inner(self, other: Dense, donors: np.ndarray) -> np.ndarray:
        return _gather(self.matrix, other.matrix, donors)

    def square(self) -> float:
        return float(np.vdot(self.matrix, self.matrix))

    def among(self, rows: np.ndarray) -> np.ndarray:
        return self.matrix[np.ix_(rows, rows)]


class Factored:
    """(k, n) features whose inner products are the similarities."""

    def __init__(self, features: np.ndarray) -> None:
        self.rows = np.ascontiguousarray(features.T)
        self.rows -= self.rows.mean(axis=0)
        self.diagonal = np.einsum("ij,ij->i", self.rows, self.rows)

    def covariances(self, other: Factored, donors: np.ndarray) -> np.ndarray:
        return self.rows.T @ other.rows.take(donors, axis=0)

    def inner(self, other: Factored, donors: np.ndarray) -> np.ndarray:
        step = max(1, 100_000 // other.rows.size)
        parts = (self.covariances(other, donors[b : b + step]) for b in range(0, len(donors), step))
        return np.concatenate([np.square(part).sum(axis=(1, 2)) for part in parts])

    def square(self) -> float:
        return float(np.square(self.rows.T @ self.rows).sum())

    def among(self, rows: np.ndarray) -> np.ndarray:
        return self.rows[rows] @ self.rows[rows].T


class Line:
    """Minus the distances between numbers, in O(n log n) time (Huo and Székely 2016)."""

    def __init__(self, values: np.ndarray) -> None:
        n, self.values = len(values), values - values.mean()
        self.order = np.argsort(values).astype(np.uint32)
        self.ranks = np.empty_like(self.order)
        self.ranks[self.order] = np.arange(n)
        ordered = self.values[self.order]
        sums = (2 * np.arange(1, n + 1) - n) * ordered - 2 * ordered.cumsum() + ordered.sum()
        self.diagonal = (2 * sums / n - sums.sum() / n**2)[self.ranks]

    def inner(self, other: Line, donors: np.ndarray) -> np.ndarray:
        x = self.values[self.order], self.diagonal[self.order]
        return _sorted_inner(*x, other.values, other.ranks, donors.take(self.order, axis=1))

    def square(self) -> float:
        return float(self.inner(self, identity(len(self.values)))[0])

    def among(self, rows: np.ndarray) -> np.ndarray:
        return -np.abs(self.values[rows, None] - self.values[rows])


@summing_kernel
def _centre(matrix: np.ndarray, offsets: np.ndarray) -> None:
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            matrix[i, j] -= offsets[i] + offsets[j]


@kernel
def _gather(a: np.ndarray, b: np.ndarray, donors: np.ndarray) -> np.ndarray:
    """Over the lower triangle. Four rows share each look-up of a donor, and stay in cache."""
    count, n = donors.shape
    totals = np.zeros(count)
    for i in range(0, n, 4):
        last = min(i + 4, n)
        for d in range(count):
            rows, total = donors[d], 0.0
            if last - i == 4:
                r0, r1, r2, r3 = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
                s0 = s1 = s2 = s3 = 0.0
                for j in range(i):
                    donor = rows[j]
                    s0 += a[i, j] * b[r0, donor]
                    s1 += a[i + 1, j] * b[r1, donor]
                    s2 += a[i + 2, j] * b[r2, donor]
                    s3 += a[i + 3, j] * b[r3, donor]
                total = 2 * (s0 + s1 + s2 + s3)
            for r in range(i, last):
                for j in range(i if last - i == 4 else 0, last):
                    total += a[r, j] * b[rows[r], rows[j]] * (2 if j < i else 1)
            totals[d] += total
    return totals


@kernel
def _sorted_inner(
    x: np.ndarray, diagonal: np.ndarray, y: np.ndarray, ranks: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    """x ascends. A Fenwick tree over y's ranks sums the earlier rows that are also below in y."""
    count, n = donors.shape
    tree, totals = np.empty((n + 1, 4)), np.zeros(count)
    for d in range(count):
        for i in range(n + 1):
            tree[i, 0] = tree[i, 1] = tree[i, 2] = tree[i, 3] = 0.0
        total = all_x = all_y = all_xy = all_d = all_dy = 0.0
        for i in range(n):
            u, v, place = x[i], y[donors[d, i]], np.int64(ranks[donors[d, i]]) + 1
            below = below_x = below_y = below_xy = 0.0
            node = place
            while node:
                row = np.uint32(node)
                below, below_x = below + tree[row, 0], below_x + tree[row, 1]
                below_y, below_xy = below_y + tree[row, 2], below_xy + tree[row, 3]
                node &= node - 1
            total += (u * v * (2 * below - i) - v * (2 * below_x - all_x)) - (
                u * (2 * below_y - all_y) - (2 * below_xy - all_xy)
            )
            all_x, all_y, all_xy = all_x + u, all_y + v, all_xy + u * v
            while place <= n:
                row = np.uint32(place)
                tree[row, 0] += 1.0
                tree[row, 1] += u
                tree[row, 2] += v
                tree[row, 3] += u * v
                place += place & -place
        # Centring x's distances subtracts half of two diagonal entries from each of them.
        copies, weights, values = np.zeros(n), np.zeros(n), np.zeros(n)
        for i in range(n):
            place = ranks[donors[d, i]]
            copies[place] += 1.0
            weights[place] += diagonal[i]
            values[place] = y[donors[d, i]]
        seen = seen_y = 0.0
        for r in range(n):
            total -= (values[r] * seen - seen_y) * weights[r] / 2
            total -= (values[r] * all_d - all_dy) * copies[r] / 2
            seen, seen_y = seen + copies[r], seen_y + copies[r] * values[r]
            all_d, all_dy = all_d + weights[r], all_dy + weights[r] * values[r]
        totals[d] = 2 * total
    return totals
