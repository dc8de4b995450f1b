"""The kernel conditional independence test (Zhang, Peters, Janzing and Schölkopf 2011)."""

import numpy as np

from causalci import parameters
from causalci.citests.base import CITest
from causalci.citests.result import CIResult
from causalci.numerics.chisquare_sum import gamma_tail, spliced_tail
from causalci.numerics.kernels import (
    centred,
    exact_features,
    low_rank_features,
    median_distance,
    unit_variance,
)
from causalci.numerics.products import indicator_variances, product_covariance
from causalci.regression.ridge import ridge_residuals
from causalci.regression.whitening import Whitened, whiten
from causalci.table.sample import Sample, numeric_matrix

EXACT_ROWS = 250
MAX_EXACT_ROWS = 10_000
MAX_RANK = 500
TEXTBOOK_RIDGE = 1e-3
WIDTH = 1.4  # of the kernel on prewhitened residuals, whose typical size is 1


class KCI(CITest):
    """Compares kernel features of (x, z) and of y, after kernel ridge regression on z.

    Parameters
    ----------
    bandwidth: the width of all three Gaussian kernels, on standardised columns. By default each
        gets its own: from the data with prewhitening, and the textbook's rule of thumb without.
    ridge: the penalty of the regression on z. By default √n/20 with prewhitening, 0.001 without.
    method: "exact", "low_rank", or "auto", which is exact up to 250 rows.
    prewhiten: remove z's effect on x and y first. Off, this is the textbook test.
    """

    name = "kci"
    assumes = "smooth dependence"
    cost = "tens of milliseconds a test at 1,000 rows; linear in rows"

    def __init__(
        self,
        bandwidth: float | None = None,
        ridge: float | None = None,
        method: str = "auto",
        prewhiten: bool = True,
    ) -> None:
        self.bandwidth = bandwidth
        self.ridge = ridge
        self.method = method
        self.prewhiten = prewhiten

    def check_parameters(self) -> None:
        for name in "bandwidth", "ridge":
            if getattr(self, name) is not None:
                parameters.positive(name, getattr(self, name))
        parameters.one_of("method", self.method, ("auto", "exact", "low_rank"))
        parameters.one_of("prewhiten", self.prewhiten, (True, False))

    def max_rows(self) -> int:
        return MAX_EXACT_ROWS if self.method == "exact" or not self.prewhiten else 500_000

    def compute(self, sample: Sample, seed: int) -> CIResult:
        if not self.prewhiten:
            return self._textbook(sample)
        n, white = sample.n, whiten(sample)
        bounded = white.bounded
        x, y = (
            side.T / (self.bandwidth or WIDTH * np.sqrt(len(side)))
            for side in np.split(bounded, [white.split])
        )
        if sample.z:
            z = _tamed(numeric_matrix(sample.z))
            z /= self.bandwidth or median_distance(z, 200, np.random.default_rng(seed))
            x = np.hstack([x, z * 0.7])
        left, right = self._features(x, 1e-3), self._features(y, 1e-5)
        used = 1.0
        if white.regression:
            # Choosing z's terms on fixed features keeps the fit the same for any factorisation.
            probes = unit_variance(np.stack([bounded, np.abs(bounded)], 1).reshape(-1, n))
            white.remove(probes, 2 * white.split)
            both = white.regression.project(np.concatenate([left, right]))
            penalty = self.ridge or np.sqrt(n) / 20
            both, spent = ridge_residuals(self._features(z, 1e-3), both, penalty, False)
            left, right, used = both[: len(left)], both[len(left) :], 1 + white.n_terms + spent / 2
        statistic = float(np.square(left @ right.T).sum())
        sizes = np.square(left).sum(axis=0), np.square(right).sum(axis=0)
        mean = float(sizes[0] @ sizes[1])
        scale = n / max(n - used, 1) * max(1.0, _implied_mean(white, sizes) / (mean + 1e-300))
        matrix = product_covariance(left, right, 0.0 if self._is_exact(n) else 1e-4)
        c2, c3 = float(np.vdot(matrix, matrix)), float(np.vdot(matrix @ matrix.T, matrix))
        pvalue, null = spliced_tail(statistic, mean * scale, c2 * scale**2, c3 * scale**3)
        return CIResult(statistic, pvalue, n, None, null)

    def _textbook(self, sample: Sample) -> CIResult:
        n, size = sample.n, int(np.searchsorted([200, 1200], sample.n, "right"))
        shrink = np.sqrt((n - 1) / n)  # the textbook's standard deviation divides by n - 1
        x, y = (numeric_matrix(side) * shrink for side in (sample.x, sample.y))
        if not sample.z:
            left, right = (
                self._features(v / (self.bandwidth or (0.8, 0.5, 0.3)[size] / v.shape[1] ** 0.5))
                for v in (x, y)
            )
            a, b = left @ left.T, right @ right.T
            mean, variance = a.trace() * b.trace() / n, 2 * np.vdot(a, a) * np.vdot(b, b) / n**2
        else:
            z = numeric_matrix(sample.z) * shrink
            width = self.bandwidth or (1.2, 0.7, 0.4)[size] * np.sqrt(z.shape[1])
            left, right, given = (self._features(v / width) for v in (np.hstack([x, z / 2]), y, z))
            both = np.concatenate([left, right])
            both = ridge_residuals(given, both, self.ridge or TEXTBOOK_RIDGE, False)[0]
            left, right = both[: len(left)], both[len(left) :]
            matrix = product_covariance(left, right, 0.0 if self._is_exact(n) else 1e-7)
            mean = np.square(left).sum(axis=0) @ np.square(right).sum(axis=0)
            variance = 2 * np.vdot(matrix, matrix)
        statistic = float(np.square(left @ right.T).sum())
        pvalue, null = gamma_tail(statistic, float(mean), float(variance))
        return CIResult(statistic, pvalue, n, None, null)

    def _is_exact(self, n: int) -> bool:
        return self.method == "exact" or (self.method == "auto" and n <= EXACT_ROWS)

    def _features(self, points: np.ndarray, tolerance: float = 1e-10) -> np.ndarray:
        if not self._is_exact(len(points)):
            features, close = low_rank_features(points, tolerance, MAX_RANK)
            # The textbook's tiny ridge magnifies what a low rank leaves out.
            if close or self.prewhiten or self.method == "low_rank":
                return centred(features)
        return centred(exact_features(points))


def _tamed(points: np.ndarray) -> np.ndarray:
    """Outliers pulled in, as each would otherwise need a feature to itself."""
    return points / np.sqrt(1 + points**2 / 8)


def _implied_mean(white: Whitened, sizes: tuple[np.ndarray, np.ndarray]) -> float:
    """The null's mean that independence implies; see `floor_variances` for why it is a floor."""
    if not white.binary.any():
        return 0.0
    variances = indicator_variances(white.targets, white.residuals, white.binary)
    x, y = (part.sum(axis=0) for part in np.split(variances, [white.split]))
    return float(x @ y / (x.mean() * y.mean()) * sizes[0].mean() * sizes[1].mean())
