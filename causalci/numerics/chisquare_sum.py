"""The upper tail of a weighted sum of χ²₁ variables, from the weights' power sums."""

import math
from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np
from scipy.special import gammaincc

# A p-value, and the null distribution as CIResult holds it.
Tail = tuple[float, tuple[Any, ...]]


def gamma_tail(t: float, mean: float, variance: float, shift: float = 0.0) -> Tail:
    """A gamma with the given mean and variance, moved right by `shift`."""
    if not (mean > 0 and variance > 0):
        return 1.0, ()
    shape, scale = float(mean * mean / variance), float(variance / mean)
    return float(gammaincc(shape, max(t - shift, 0) / scale)), ("gamma", shape, float(shift), scale)


def hbe_tail(t: float, c1: float, c2: float, c3: float) -> Tail:
    """Hall (1983) and Buckley and Eagleson (1988): a shifted gamma that matches three moments."""
    mean = c2 * c2 / c3 if c3 > 0 else 0.0
    return gamma_tail(t, mean, 2 * c2, c1 - mean)


def spliced_tail(t: float, c1: float, c2: float, c3: float) -> Tail:
    """HBE above the mean. Below it the plain gamma's shape, as HBE's shift piles p-values at 1."""
    pvalue, null = hbe_tail(max(t, c1), c1, c2, c3)
    if t < c1 and null:
        here, at_mean = (1 - gamma_tail(value, c1, 2 * c2)[0] for value in (t, c1))
        pvalue = 1 - (1 - pvalue) * here / at_mean
    return pvalue, null


def weighted_tail(t: float, weights: np.ndarray, method: str = "spliced") -> Tail:
    """`method` is "gamma", "hbe", "spliced" or "lpb4", which is spliced where it breaks down."""
    weights = weights[weights > 0]
    c1, c2, c3 = (float((weights**r).sum()) for r in (1, 2, 3))
    if method == "gamma":
        return gamma_tail(t, c1, 2 * c2)
    pvalue, null = (hbe_tail if method == "hbe" else spliced_tail)(t, c1, c2, c3)
    if method == "lpb4" and len(weights) >= 4:
        mixture = _lpb4(t / c1, weights / c1)
        pvalue = pvalue if mixture is None else mixture
    return pvalue, null


def _lpb4(t: float, weights: np.ndarray) -> float | None:
    """Lindsay, Pilla and Basak (2000): four gammas that match eight moments; None if unsound."""
    from scipy.optimize import brentq

    cumulants = [2**r * math.factorial(r) * float((weights ** (r + 1)).sum()) for r in range(8)]
    moments = [1.0]
    for r in range(8):
        moments.append(sum(math.comb(r, j) * cumulants[j] * moments[r - j] for j in range(r + 1)))
    hankel = np.add.outer(np.arange(5), np.arange(5))

    def scaled(delta: float) -> np.ndarray:
        return np.divide(moments, [1, *accumulate((1 + j * delta for j in range(8)), mul)])

    def determinant(delta: float, size: int) -> float:
        return float(np.linalg.det(scaled(delta)[hankel[:size, :size]]))

    try:
        delta = moments[2] / moments[1] ** 2 - 1
        for size in 3, 4, 5:
            delta = brentq(determinant, 0, delta, args=(size,), xtol=1e-12)
        m = scaled(delta)
        means = np.roots([1, *np.linalg.solve(m[hankel[:4, :4]], -m[4:8])[::-1]])
        if np.iscomplexobj(means) or means.min() <= 0 or delta <= 0:
            return None
        shares = np.linalg.solve(np.vander(means, increasing=True).T, m[:4])
    except (ValueError, RuntimeError):  # no sign change, or a singular matrix
        return None
    pvalue = float(shares @ gammaincc(1 / delta, max(t, 0) / (means * delta)))
    return min(pvalue, 1.0) if shares.min() >= 0 and 0 <= pvalue <= 1 + 1e-9 else None
