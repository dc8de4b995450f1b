"""Measures of how much a variable depends on the residuals that it leaves in others."""

import math
from copy import copy
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from causalci.citests.registry import available, resolve
from causalci.errors import unknown
from causalci.numerics import entropy
from causalci.numerics.kernels import centred, low_rank_features
from causalci.numerics.ranks import blurred
from causalci.oracle.oracle import Oracle

CELLS_A_WIDTH = 16
SLACK = 4  # residuals measured before a candidate's score is first compared with the best


class Measure:
    """All rows are standardised. One instance serves one fit."""

    label = ""

    def dependence(self, cause: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """A number for each row of `residuals`: at least 0, and small if it is independent."""
        raise NotImplementedError

    def root(
        self, rows: np.ndarray, correlation: np.ndarray, alive: np.ndarray, allowed: np.ndarray
    ) -> int:
        """The allowed one of the `alive` rows on which its residuals depend least in sum."""
        # The entropy's ranking costs next to nothing, and a good first score ends the others early.
        guesses = Entropy().scores(rows, correlation, alive, allowed)
        best, lowest = -1, np.inf
        for i in alive[np.argsort(guesses, kind="stable")[: allowed.sum()]]:
            others = _distinct(correlation, i, alive)
            others = others[np.argsort(-np.abs(correlation[i, others]), kind="stable")]
            score, start = 0.0, 0
            while start < len(others) and score < lowest:
                part = others[start : (start := 2 * start + SLACK)]
                score += self.dependence(
                    rows[i], leftover(rows[part], rows[i], correlation[i, part])
                ).sum()
            if score < lowest:
                best, lowest = i, score
        return int(best)


class Entropy(Measure):
    """The pairwise likelihood ratio of Hyvärinen and Smith (2013)."""

    label = "entropy"
    _hints: np.ndarray | None = None

    def scores(
        self, rows: np.ndarray, correlation: np.ndarray, alive: np.ndarray, allowed: np.ndarray
    ) -> np.ndarray:
        if self._hints is None:
            self._hints = np.full(correlation.shape, -1.0)
            self._singles = np.empty(rows.shape, dtype=np.float32)
        for i in alive.tolist():
            self._singles[i] = rows[i]
        return entropy.lowest_scores(self._singles, correlation, alive, allowed, self._hints)

    def root(
        self, rows: np.ndarray, correlation: np.ndarray, alive: np.ndarray, allowed: np.ndarray
    ) -> int:
        scores = self.scores(rows, correlation, alive, allowed)
        close = alive[scores <= scores.min() * (1 + entropy.TIE) + entropy.TIE_FLOOR].tolist()
        if len(close) == 1:
            return close[0]

        def exact(i: int) -> float:
            own, total = entropy.negentropy(rows[i]), 0.0
            for j in _distinct(correlation, i, alive):
                pair = rows[[i, j]]
                back, forth = entropy.negentropy(leftover(pair, pair[::-1], correlation[i, [j, j]]))
                total += min(own + forth - entropy.negentropy(rows[j]) - back, 0.0) ** 2
            return total

        return min(close[:3], key=exact)


class Tanh(Measure):
    """Hyvärinen and Smith's (2013) tanh measure, with its two halves compared in size.

    Each half is the correlation of a residual with the tanh of its regressor, which is zero in
    the true direction. Their plain difference has the right sign only for heavy tails.
    """

    label = "tanh"

    def root(
        self, rows: np.ndarray, correlation: np.ndarray, alive: np.ndarray, allowed: np.ndarray
    ) -> int:
        rows, r = rows[alive], correlation[np.ix_(alive, alive)]
        bends = centred(np.tanh(rows))
        bends -= rows * (bends * rows).mean(axis=1, keepdims=True)
        bends /= bends.std(axis=1, keepdims=True) + 1e-9
        left = np.where(1 - r * r > entropy.COLLINEAR, 1 - r * r, np.inf)
        halves = (bends @ rows.T) ** 2 / left
        scores = (np.maximum(halves - halves.T, 0) ** 2).sum(axis=1)
        return int(alive[np.where(allowed, scores, np.inf).argmin()])

    def dependence(self, cause: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        # A nonlinear regression leaves no correlation with any curve, so sizes are compared.
        sizes, bend = centred(np.tanh(residuals) ** 2), np.tanh(cause)
        return ((sizes @ np.array([bend, bend**2]).T) ** 2).sum(axis=1)


class Kernel(Measure):
    """The kernel generalised variance of Bach and Jordan (2002), from low-rank factors."""

    label = "kernel"

    def dependence(self, cause: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        cells, basis = _smoother(cause)
        informations = []
        for other_cells, other in map(_smoother, residuals):
            shape = basis.shape[1], other.shape[1]
            joint = np.bincount(cells * shape[1] + other_cells, minlength=shape[0] * shape[1])
            cross = basis @ joint.reshape(shape) @ other.T
            informations.append(-np.linalg.slogdet(np.eye(len(cross)) - cross @ cross.T)[1] / 2)
        return np.array(informations)


def _smoother(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cell on a fine grid, and there the centred kernel's shrunken eigenfunctions."""
    n = len(values)
    ridge, width = (0.02, 1.0) if n <= 1000 else (0.002, 0.5)
    steps = ((values - values.min()) * (CELLS_A_WIDTH / width) + 0.5).astype(np.intp)
    counts = np.bincount(steps)
    cells, grid = (np.cumsum(counts > 0) - 1)[steps], np.flatnonzero(counts)
    features = low_rank_features(grid[:, None] / CELLS_A_WIDTH, 1e-3 * ridge, 150)[0]
    features -= (features @ counts[grid] / n)[:, None]
    sizes, axes = np.linalg.eigh(features * counts[grid] @ features.T)
    return cells, (axes * np.sqrt(sizes.clip(0)) / (sizes + n * ridge / 2)).T @ features


class Tested(Measure):
    """Any independence test, asked through an oracle on a table of residuals."""

    def __init__(
        self, test: Any, cache: str | PathLike[str] | None, n_jobs: int | None, seed: int
    ) -> None:
        self._test, self._cache, self._n_jobs, self._seed = copy(test), cache, n_jobs, seed
        self.label = test.label
        # Resampled p-values saturate and tie, so the statistic or a smooth tail ranks instead.
        if test.name in ("hsic", "dcor", "src", "mrc"):
            self._test.null = "analytic"
        elif test.name == "cmiknn":
            self._test.n_permutations = 1
        elif test.name == "cci":
            self._test.parametric = True

    def dependence(self, cause: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        residuals = blurred(residuals, cause)
        if self._test.name in ("fisherz", "gcm", "src", "mrc"):
            # These see only trends, which the regression has removed; sizes show what is left.
            pairs = (abs(cause), abs(residuals)), (cause, abs(residuals)), (abs(cause), residuals)
            return np.sum([self._evidence(*pair) for pair in pairs], axis=0)
        return self._evidence(cause, residuals)

    def _evidence(self, cause: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        count = len(residuals)
        # Rounding restores the ties of discrete data, and keeps the cache's keys from drifting.
        frame = pd.DataFrame(np.vstack([cause, residuals]).T.round(8))
        frame.columns = ["cause", *(f"residual {i:04}" for i in range(count))]
        if self._test.name in ("chi2", "g2"):
            bins = int(np.clip(math.sqrt(len(cause) / 25), 3, 8))
            frame = (frame.rank(pct=True) * bins - 1e-9).astype(int).astype("category")
        oracle = Oracle(frame, self._test, self._cache, self._seed)
        with oracle.batches(self._n_jobs if count > 1 else 1) as ask:
            x, y = np.zeros(count, dtype=int), np.arange(1, count + 1)
            statistics, pvalues = ask(x, y, np.empty((count, 0), dtype=int))
        if self._test.name == "cmiknn":
            return np.nan_to_num(statistics).clip(0)
        surprise = -np.log(np.nan_to_num(pvalues, nan=1.0).clip(1e-300))
        return surprise + 1e-3 * np.log1p(np.abs(np.nan_to_num(statistics)))


def make_measure(
    measure: Any, cache: str | PathLike[str] | None, n_jobs: int | None, seed: int
) -> Measure:
    own = {"entropy": Entropy(), "tanh": Tanh(), "kernel": Kernel()}
    if isinstance(measure, str):
        if measure in own:
            return own[measure]
        if measure not in available():
            raise unknown("measure", [measure], [*own, *available()])
    test = resolve(measure)
    test.check_parameters()
    return Tested(test, cache, n_jobs, seed)


def leftover(rows: np.ndarray, regressor: np.ndarray, r: np.ndarray) -> np.ndarray:
    """The standardised residual of each row, whose correlation with the regressor is `r`."""
    return (rows - r[:, None] * regressor) / np.sqrt(1 - r * r)[:, None]


def _distinct(correlation: np.ndarray, i: int, alive: np.ndarray) -> np.ndarray:
    return alive[1 - correlation[i, alive] ** 2 > entropy.COLLINEAR]
