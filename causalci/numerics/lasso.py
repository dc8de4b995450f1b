"""The adaptive lasso (Zou 2006) on a correlation matrix, with the penalty chosen by BIC."""

import math

import numpy as np
from scipy.linalg import lapack

from causalci.numerics.jit import summing_kernel


def least_squares(gram: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Solve the normal equations, for a positive definite `gram`."""
    return lapack.dposv(gram, products)[1] if len(gram) else products


def adaptive_lasso(gram: np.ndarray, products: np.ndarray, n: int) -> np.ndarray:
    """Which predictors stay, given their correlations with each other and with the target."""
    slopes = least_squares(gram, products)
    left = max(1 - float(slopes @ products), 1e-14)
    return _best_on_path(gram, products, np.abs(slopes), left, n) != 0


@summing_kernel
def _best_on_path(
    gram: np.ndarray, products: np.ndarray, weights: np.ndarray, least: float, n: int
) -> np.ndarray:
    """Least angle regression (Efron and others 2004) on predictors scaled by `weights`."""
    p = len(products)
    precision, price = (n - p - 1) / least, math.log(n)
    slopes, best, left = np.zeros(p), np.zeros(p), np.empty(p)
    direction, pull, factor = np.empty(p), np.empty(p), np.empty((p, p))
    active, inside = np.empty(p, np.int64), np.zeros(p)
    size, factored, entering, level, lowest = 0, 0, -1, 0.0, precision
    for j in range(p):
        left[j] = products[j]
        if weights[j] * abs(left[j]) > level:
            entering, level = j, weights[j] * abs(left[j])
    for _ in range(8 * p):
        if entering >= 0:
            active[size], inside[entering] = entering, 1.0
            size += 1
        if level < 1e-14 or precision * least + price * (size - 3) > lowest:
            break
        _equiangular(gram, weights, left, active[:size], factored, factor, direction, pull)
        factored = size
        step, entering, leaving = level, -1, -1
        for j in range(p):
            for sign in (weights[j], -weights[j]):
                closing = 1 - sign * pull[j]
                if not inside[j] and closing > 1e-9:
                    reach = max(level - sign * left[j], 0.0) / closing
                    if reach < step:
                        step, entering = reach, j
        for a in range(size):
            reach = -slopes[active[a]] / direction[a]
            if reach > 0 and reach < step:
                step, entering, leaving = reach, -1, a
        level -= step
        for a in range(size):
            slopes[active[a]] = 0.0 if a == leaving else slopes[active[a]] + step * direction[a]
        if leaving >= 0:
            size, factored, inside[active[leaving]] = size - 1, leaving, 0.0
            active[leaving] = active[size]
        error = 1.0
        for j in range(p):
            left[j] -= step * pull[j]
            error -= slopes[j] * (products[j] + left[j])
        criterion = precision * error + price * size
        if criterion < lowest:
            lowest = criterion
            for j in range(p):
                best[j] = slopes[j]
    return best


@summing_kernel
def _equiangular(
    gram: np.ndarray,
    weights: np.ndarray,
    left: np.ndarray,
    active: np.ndarray,
    factored: int,
    factor: np.ndarray,
    direction: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Extend the Cholesky `factor`; find the slopes' `direction`, and its `pull` on each."""
    size, p = len(active), len(left)
    for a in range(factored, size):
        for b in range(a + 1):
            total = gram[active[a], active[b]]
            for c in range(b):
                total -= factor[a, c] * factor[b, c]
            factor[a, b] = math.sqrt(max(total, 1e-14)) if a == b else total / factor[b, b]
    for a in range(size):
        total = math.copysign(1 / weights[active[a]], left[active[a]])
        for c in range(a):
            total -= factor[a, c] * direction[c]
        direction[a] = total / factor[a, a]
    for j in range(p):
        pull[j] = 0.0
    for a in range(size - 1, -1, -1):
        for c in range(a + 1, size):
            direction[a] -= factor[c, a] * direction[c]
        direction[a] /= factor[a, a]
        for j in range(p):
            pull[j] += direction[a] * gram[active[a], j]
