"""Look through residuals for jumps and for interactions that the terms so far have missed."""

import numpy as np

from causalci.numerics.jit import summing_kernel

_BLOCK = 1024  # rows that stay in cache while all their products are formed


@summing_kernel
def unit_rows(residuals: np.ndarray) -> np.ndarray:
    """Single-precision copies with variance 1, clipped so that no one row looks like a pattern."""
    count, n = residuals.shape
    out = np.empty((count, n), dtype=np.float32)
    for r in range(count):
        square = 1e-12
        for i in range(n):
            square += residuals[r, i] ** 2
        scale = (n / square) ** 0.5
        for i in range(n):
            out[r, i] = min(max(residuals[r, i] * scale, -4.0), 4.0)
    return out


@summing_kernel
def sharpest_jump(
    residuals: np.ndarray, order: np.ndarray, values: np.ndarray, window: int
) -> tuple[float, float]:
    """Where the mean of `window` rows changes most abruptly: a χ² score, and the value below."""
    n = len(order)
    scores, sums = np.zeros(n, dtype=np.float32), np.zeros(n + 1, dtype=np.float32)
    for r in range(len(residuals)):
        total = np.float32(0)
        for i in range(n):
            total += residuals[r, order[i]]
            sums[i + 1] = total
        before, here, after = sums, sums[window:], sums[2 * window :]
        for i in range(n + 1 - 2 * window):
            scores[i] += (before[i] + after[i] - here[i] - here[i]) ** 2
    top, cut = np.float32(0), 0.0
    for i in range(n + 1 - 2 * window):
        if scores[i] > top and values[order[i + window - 1]] < values[order[i + window]]:
            top, cut = scores[i], values[order[i + window - 1]]
    return np.float64(top) / (2 * window), cut


@summing_kernel
def best_split(
    component: np.ndarray,
    residuals: np.ndarray,
    squares: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
    within: np.ndarray,
) -> tuple[float, float, float]:
    """The one step that best replaces a column's `component` of the fit, on the rows `within`.

    Returns what it explains, the last value below it, and what the component explains.
    """
    count, n = residuals.shape
    size, smooth = 0, 0.0
    for i in range(n):
        size += within[i]
    scores, partial = np.zeros(n), np.empty(n)
    for r in range(count):
        total = square = running = 0.0
        for i in range(n):
            total += (component[r, i] + residuals[r, i]) * within[i]
            square += component[r, i] ** 2
        scale = (n / squares[r]) ** 0.5
        smooth += square * scale**2
        for i in range(n):
            partial[i] = (component[r, i] + residuals[r, i] - total / size) * scale * within[i]
        for i in range(n):
            running += partial[order[i]]
            scores[i] += running * running
    top, cut, below = 0.0, 0.0, 0
    for i in range(n - 1):
        below += within[order[i]]
        balance = below * (size - below)
        if (
            scores[i] > top * balance
            and balance > 2 * size
            and values[order[i]] < values[order[i + 1]]
        ):
            top, cut = scores[i] / balance, values[order[i]]
    return top * size, cut, smooth


@summing_kernel
def product_scores(residuals: np.ndarray, factors: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """A χ² score for the product of each two factors with different owners (upper triangle)."""
    count, size, n = len(residuals), len(factors), factors.shape[1]
    sums, norms = np.zeros((size, size, count + 1)), np.zeros((size, size))
    for start in range(0, n, _BLOCK):
        stop = min(start + _BLOCK, n)
        for a in range(size):
            left = factors[a, start:stop]
            for b in range(a + 1, size):
                if owner[a] == owner[b]:
                    continue
                right = factors[b, start:stop]
                for r in range(0, count, 2):
                    one, two = (
                        residuals[r, start:stop],
                        residuals[min(r + 1, count - 1), start:stop],
                    )
                    first = second = norm = np.float32(0)
                    for i in range(stop - start):
                        product = left[i] * right[i]
                        first += product * one[i]
                        second += product * two[i]
                        norm += product * product
                    sums[a, b, r] += first
                    sums[a, b, r + 1] += second
                    norms[a, b] += norm if r == 0 else 0.0
    scores = np.zeros((size, size))
    for a in range(size):
        for b in range(a + 1, size):
            for r in range(count):
                scores[a, b] += sums[a, b, r] ** 2 / (norms[a, b] + 1e-9)
    return scores
