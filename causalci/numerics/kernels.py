"""Gaussian kernels: their widths, and features whose inner products reproduce them."""

import math

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist, pdist

from causalci.numerics.jit import kernel

_BLOCK = 4096


def median_distance(points: np.ndarray, rows: int, rng: np.random.Generator) -> float:
    """The median of the non-zero distances among `rows` random rows of (n, k) points."""
    if len(points) > rows:
        points = points[rng.choice(len(points), rows, replace=False)]
    squares = pdist(points, "sqeuclidean")
    squares = squares[squares > 0]
    middle = len(squares) // 2
    return math.sqrt(np.partition(squares, middle)[middle]) if len(squares) else 1.0


def fourier_features(
    points: np.ndarray, count: int, width: float, rng: np.random.Generator
) -> np.ndarray:
    """(count, n) random cosines (Rahimi and Recht 2007), in single precision for speed."""
    frequencies = (rng.normal(size=(count, points.shape[1])) / width).astype(np.float32)
    phases = rng.uniform(0, 2 * np.pi, size=(count, 1)).astype(np.float32)
    features = np.empty((count, len(points)), dtype=np.float32)
    for start in range(0, len(points), _BLOCK):
        rows = slice(start, start + _BLOCK)
        np.cos(np.dot(frequencies, points[rows].T.astype(np.float32)) + phases, features[:, rows])
    return features


def gaussian_kernel(points: np.ndarray) -> np.ndarray:
    """exp(-d²/2) for every two rows; divide the points by the width first."""
    matrix = cdist(points, points, "sqeuclidean")
    matrix *= -0.5
    return np.exp(matrix, out=matrix)


def exact_features(points: np.ndarray) -> np.ndarray:
    """(rank, n) features that reproduce `gaussian_kernel` to rounding."""
    factor, pivots, rank, _ = lapack.dpstrf(gaussian_kernel(points).T, tol=1e-14, overwrite_a=True)
    return np.triu(factor[:rank]).take(np.argsort(pivots), axis=1)


def low_rank_features(points: np.ndarray, tolerance: float, most: int) -> tuple[np.ndarray, bool]:
    """Pivoted Cholesky: (rank, n) features, and whether the diagonal's mean error is in bounds."""
    features = np.empty((min(most, len(points)), len(points)))
    rank, error = _pivoted_cholesky(np.ascontiguousarray(points.T), tolerance, features)
    return features[:rank], error <= tolerance


def centred(features: np.ndarray) -> np.ndarray:
    return features - features.mean(axis=1, keepdims=True, dtype=float)


def unit_variance(features: np.ndarray) -> np.ndarray:
    """Each row centred and scaled, or all zeros if it does not vary."""
    features = centred(features)
    spread = np.sqrt(np.einsum("ij,ij->i", features, features) / (features.shape[1] - 1))
    features /= np.where(spread > 1e-7, spread, np.inf)[:, None]
    return features


@kernel
def _pivoted_cholesky(points: np.ndarray, tolerance: float, out: np.ndarray) -> tuple[int, float]:
    size, n = points.shape
    left, squares, weights = np.ones(n), np.empty(n), np.empty(len(out))
    rank, pivot, error = 0, 0, 1.0
    while rank < len(out) and error > tolerance:
        for i in range(n):
            squares[i] = 0.0
        for j in range(size):
            centre = points[j, pivot]
            for i in range(n):
                squares[i] += (points[j, i] - centre) ** 2
        for r in range(rank):
            weights[r] = out[r, pivot]
        known = np.dot(weights[:rank], out[:rank]) if rank else np.zeros(n)
        scale, error, top = 1 / math.sqrt(left[pivot]), 0.0, -1.0
        for i in range(n):
            out[rank, i] = (math.exp(-0.5 * squares[i]) - known[i]) * scale
            left[i] -= out[rank, i] ** 2
            error += left[i] / n
            if left[i] > top:
                top, pivot = left[i], i
        rank += 1
    return rank, error
