"""Sums and second moments of the row-by-row products of features."""

import numpy as np

from causalci.numerics.jit import summing_kernel

_BLOCK = 512


def all_pairs(split: int, count: int) -> np.ndarray:
    """Each feature before `split` with each one after it."""
    return np.array([(a, b) for a in range(split) for b in range(split, count)])


@summing_kernel
def product_moments(features: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With u[k] the product of the two features in pairs[k]: the means of u and of u uᵀ."""
    count, n = len(pairs), features.shape[1]
    means, moments = np.zeros(count), np.zeros((count, count + 3))
    block = np.zeros((count + 3, _BLOCK), dtype=np.float32)
    for start in range(0, n, _BLOCK):
        rows = min(_BLOCK, n - start)
        for k in range(count):
            a, b, total = features[pairs[k, 0], start:], features[pairs[k, 1], start:], 0.0
            for i in range(rows):
                product = a[i] * b[i]
                block[k, i] = product
                total += product
            means[k] += total / n
            for j in range(0, k + 1, 4):  # four at a time, to load this product once
                s0 = s1 = s2 = s3 = np.float32(0)
                for i in range(rows):
                    s0 += block[k, i] * block[j, i]
                    s1 += block[k, i] * block[j + 1, i]
                    s2 += block[k, i] * block[j + 2, i]
                    s3 += block[k, i] * block[j + 3, i]
                moments[k, j] += s0
                moments[k, j + 1] += s1
                moments[k, j + 2] += s2
                moments[k, j + 3] += s3
    square = np.empty((count, count))
    for k in range(count):
        for j in range(k + 1):
            square[k, j] = square[j, k] = moments[k, j] / n
    return means, square


def product_covariance(left: np.ndarray, right: np.ndarray, negligible: float) -> np.ndarray:
    """A matrix with the eigenvalues of the sum of u uᵀ, where u holds one row's products.

    It leaves out products of principal components that weigh under `negligible` of the largest.
    """
    n = left.shape[1]
    if negligible:
        (a, left_axes), (b, right_axes) = (np.linalg.eigh(side @ side.T) for side in (left, right))
        first, second = np.nonzero(np.outer(a, b) >= negligible * a[-1] * b[-1])
        if len(first) < n:
            matrix = np.zeros((len(first), len(first)))
            for start in range(0, n, 4 * _BLOCK):
                rows = slice(start, start + 4 * _BLOCK)
                block = (left_axes.T @ left[:, rows]).astype(np.float32)[first]
                block *= (right_axes.T @ right[:, rows]).astype(np.float32)[second]
                matrix += block @ block.T
            return matrix
    matrix = left.T @ left
    matrix *= right.T @ right
    return matrix


def indicator_variances(raw: np.ndarray, residuals: np.ndarray, binary: np.ndarray) -> np.ndarray:
    """Each feature's variance at each row: p(1 - p) for indicators, and constant for the rest."""
    shape = np.ones(raw.shape)
    flags, fitted = raw[binary], raw[binary] - residuals[binary]
    low, high = flags.min(axis=1, keepdims=True), flags.max(axis=1, keepdims=True)
    shape[binary] = np.maximum((fitted - low) * (high - fitted), 1e-9)
    return shape * (np.square(residuals).sum(axis=1) / shape.sum(axis=1))[:, None]


def floor_variances(moments: np.ndarray, variances: np.ndarray, pairs: np.ndarray) -> None:
    """Raise each product's variance to what independence implies.

    Two rare events that happen never to coincide give small, steady products, which a variance
    taken from the products alone would read as strong evidence.
    """
    implied = (variances @ variances.T)[pairs[:, 0], pairs[:, 1]] / variances.shape[1]
    np.fill_diagonal(moments, np.maximum(moments.diagonal(), implied))
