"""Hyvärinen's (1998) approximation of negentropy, and the search for the most exogenous row."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from causalci.numerics.jit import summing_kernel

EVEN, ODD, GAUSSIAN_LOG_COSH = 79.047, 7.4129, 0.37457
COLLINEAR = 1e-9
# Scores this close are too close for single precision to rank.
TIE, TIE_FLOOR = 2e-3, 1e-13
_BLOCK = 2048


def _polynomial(function: Callable[[Any], Any], end: float, degree: int) -> np.ndarray:
    """Coefficients, highest first, in a variable that runs from -1 to 1 over [0, end]."""
    series = chebyshev.Chebyshev.interpolate(function, degree, [0, end])
    return chebyshev.cheb2poly(series.coef)[::-1].astype(np.float32)


# The library's exp and log do not vectorise.
_SOFTPLUS = _polynomial(lambda size: np.log1p(np.exp(-2 * size)), 7.0, 15)
_BELL_ROOT = _polynomial(lambda square: np.exp(-square / 16), 36.0, 8)


def _contrasts(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = np.abs(u)
    return size + np.log1p(np.exp(-2 * size)) - math.log(2), u * np.exp(-u * u / 2)


def negentropy(u: np.ndarray) -> np.ndarray:
    """How far each standardised row is from normal. For normal rows, 2n times this is χ²(2)."""
    even, odd = (part.mean(axis=-1) for part in _contrasts(u))
    return EVEN * (even - GAUSSIAN_LOG_COSH) ** 2 + ODD * odd**2


def entropy_influence(u: np.ndarray) -> np.ndarray:
    """Each value's share of the sampling error in ln(sd) - negentropy, for a standardised row."""
    even, odd = _contrasts(u)
    spread = (u * u - 1) / 2
    influence = spread.copy()
    for contrast, slope, weight in (
        (even, np.tanh(u), EVEN * (even.mean() - GAUSSIAN_LOG_COSH)),
        (odd, (1 - u * u) * np.exp(-u * u / 2), ODD * odd.mean()),
    ):
        shift = contrast - contrast.mean() - slope.mean() * u - (slope * u).mean() * spread
        influence -= 2 * weight * shift
    return influence


@summing_kernel
def mixed_negentropy(x: np.ndarray, y: np.ndarray, a: float, b: float) -> float:
    """`negentropy` of a·x + b·y, for single-precision rows."""
    single = np.float32
    p, q, n = single(a), single(b), len(x)
    even = odd = 0.0
    for start in range(0, n, _BLOCK):
        xs, ys = x[start : start + _BLOCK], y[start : start + _BLOCK]
        first = second = single(0)
        for i in range(len(xs)):
            u = p * xs[i] + q * ys[i]
            s = min(abs(u), single(7)) * single(2 / 7) - single(1)
            t = min(u * u, single(36)) * single(1 / 18) - single(1)
            soft = bell = single(0)
            for k in range(16):
                soft = soft * s + _SOFTPLUS[k]
            for k in range(9):
                bell = bell * t + _BELL_ROOT[k]
            bell *= bell
            bell *= bell
            first += abs(u) + soft - single(1.0625)  # near its mean, so that the sum stays small
            second += u * bell * bell
        even += np.float64(first)
        odd += np.float64(second)
    even = even / n + 1.0625 - math.log(2)
    return EVEN * (even - GAUSSIAN_LOG_COSH) ** 2 + ODD * (odd / n) ** 2


@summing_kernel
def lowest_scores(
    rows: np.ndarray,
    correlation: np.ndarray,
    alive: np.ndarray,
    allowed: np.ndarray,
    hints: np.ndarray,
) -> np.ndarray:
    """Each allowed row's sum of squared evidence against it, or a lower bound if that loses.

    A score only grows, so only the lowest is extended, by its likeliest refuter first. `hints`
    carries each pair's evidence from one call to the next, and starts below zero.
    """
    m = len(alive)
    own, scores, priority = np.empty(m), np.empty(m), np.empty((m, m))
    for a in range(m):
        i = alive[a]
        own[a] = mixed_negentropy(rows[i], rows[i], 1.0, 0.0)
        scores[a] = 0.0 if allowed[a] else np.inf
        for b in range(m):
            guess, known = 1e-3 * correlation[i, alive[b]] ** 4, hints[i, alive[b]]
            priority[a, b] = -1.0 if a == b else known if known >= 0 else guess + 1e-9
    complete, bound = np.zeros(m), np.inf
    while True:
        a = b = -1
        low, high = bound, -1.0
        for c in range(m):
            if scores[c] < low and not complete[c]:
                a, low = c, scores[c]
        if a < 0:
            return scores
        for c in range(m):
            if priority[a, c] > high:
                b, high = c, priority[a, c]
        if b < 0:
            complete[a], bound = 1.0, min(bound, low * (1 + TIE) + TIE_FLOOR)
            continue
        i, j = alive[a], alive[b]
        r, gap = correlation[i, j], 0.0
        if 1 - r * r > COLLINEAR:
            scale = 1 / math.sqrt(1 - r * r)
            gap = own[a] + mixed_negentropy(rows[j], rows[i], scale, -r * scale)
            gap -= own[b] + mixed_negentropy(rows[i], rows[j], scale, -r * scale)
        hints[i, j], hints[j, i] = min(gap, 0.0) ** 2, max(gap, 0.0) ** 2
        scores[a] += hints[i, j]
        scores[b] += hints[j, i]
        priority[a, b] = priority[b, a] = -1.0
