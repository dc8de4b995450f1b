"""Projection pursuit (Friedman and Stuetzle 1981): directions in z along which a target bends."""

import math

import numpy as np

from causalci.numerics.jit import summing_kernel

_CELLS = 10
_REACH = 2.5  # the spline's knots cover this many standard deviations each way
_MOST = 3


class RidgeFinder:
    """Works on whitened z, and on few enough rows that its cost grows as √n."""

    def __init__(self, z: np.ndarray) -> None:
        variances, axes = np.linalg.eigh(z @ z.T / z.shape[1])
        usable = variances > 1e-6
        self.z = (axes[:, usable] / np.sqrt(variances[usable])).T @ z
        self._step = max(1, z.shape[1] // max(800, int(12 * math.sqrt(z.shape[1]))))
        self._few = np.ascontiguousarray(self.z[:, :: self._step])

    def find(self, target: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each direction that pays its way: the index at every row, and the curve's slope."""
        z = self._few
        rest = target[:: self._step] - target[:: self._step].mean()
        found: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        while len(found) < min(_MOST, len(z)):
            bends, axes = np.linalg.eigh((z * rest) @ z.T)
            starts = z @ rest, axes[:, np.abs(bends).argmax()]
            fit = min((self._fit(rest, start, 4) for start in starts), key=lambda f: f[0])
            if (
                fit[0] * (1 + (2 * _CELLS + 3 * len(z) + 4 * max(len(z) - 6, 0)) / len(rest))
                >= rest @ rest
            ):
                break
            found.append(fit[1:])
            rest = rest - fit[3]
            for _ in range(2 if len(found) > 1 else 1):
                for k, (direction, _, fitted) in enumerate(found):
                    found[k] = self._fit(rest + fitted, direction, 2)[1:]
                    rest = rest + fitted - found[k][2]
        knots = np.linspace(-_REACH, _REACH, _CELLS + 1)
        indices = [(direction @ self.z, np.diff(curve)) for direction, curve, _ in found]
        return [(t, np.interp(t, (knots[1:] + knots[:-1]) / 2, rises)) for t, rises in indices]

    def _fit(
        self, target: np.ndarray, start: np.ndarray, steps: int
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        direction, curve, fitted = start.copy(), np.empty(_CELLS + 1), np.empty(len(target))
        return (
            _fit_ridge(self._few, target, direction, curve, fitted, steps),
            direction,
            curve,
            fitted,
        )


@summing_kernel
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """Solve in place, for a positive definite matrix given by its lower triangle."""
    size = len(vector)
    for p in range(size):
        for i in range(p + 1, size):
            ratio = matrix[i, p] / matrix[p, p]
            vector[i] -= ratio * vector[p]
            for j in range(p + 1, i + 1):
                matrix[i, j] -= ratio * matrix[j, p]
    for p in range(size - 1, -1, -1):
        for i in range(p + 1, size):
            vector[p] -= matrix[i, p] * vector[i]
        vector[p] /= matrix[p, p]


@summing_kernel
def _fit_ridge(
    z: np.ndarray,
    y: np.ndarray,
    direction: np.ndarray,
    curve: np.ndarray,
    fitted: np.ndarray,
    steps: int,
) -> float:
    """Alternate a linear spline with Gauss–Newton steps on the direction; returns the error."""
    size, n = z.shape
    position, slope, error = np.empty(n), np.empty(n), 0.0
    cell, move = np.empty(n, dtype=np.uint8), np.empty(size)
    for step in range(steps + 1):
        length = 1e-300
        for j in range(size):
            length += direction[j] ** 2
        for i in range(n):
            position[i] = _CELLS / 2
        for j in range(size):
            direction[j] /= math.sqrt(length)
            weight = direction[j] * _CELLS / (2 * _REACH)
            for i in range(n):
                position[i] += weight * z[j, i]
        normal = np.zeros((_CELLS + 1, _CELLS + 1))
        for k in range(_CELLS + 1):  # a slight pull between neighbours carries empty cells
            curve[k], normal[k, k] = 0.0, 0.2
            if k:
                normal[k, k - 1] = -0.1
        for i in range(n):
            c = cell[i] = np.uint8(min(max(position[i], 0.0), _CELLS - 1.0))
            f = position[i] = position[i] - c
            normal[c, c] += (1 - f) ** 2
            normal[c + 1, c] += f * (1 - f)
            normal[c + 1, c + 1] += f * f
            curve[c] += (1 - f) * y[i]
            curve[c + 1] += f * y[i]
        _solve(normal, curve)
        error = 0.0
        for i in range(n):
            rise = curve[cell[i] + 1] - curve[cell[i]]
            fitted[i], slope[i] = curve[cell[i]] + position[i] * rise, rise * _CELLS / (2 * _REACH)
            error += (y[i] - fitted[i]) ** 2
        if step < steps:
            normal = np.zeros((size, size))
            for j in range(size):
                total = 0.0
                for i in range(n):
                    total += slope[i] * z[j, i] * (y[i] - fitted[i])
                move[j] = total
                for k in range(j + 1):
                    total = 0.0
                    for i in range(n):
                        total += slope[i] ** 2 * z[j, i] * z[k, i]
                    normal[j, k] = total * 1.001 + 1e-12 if j == k else total
            _solve(normal, move)
            for j in range(size):
                direction[j] += move[j]
    return error
