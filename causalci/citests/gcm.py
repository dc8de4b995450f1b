"""The generalised covariance measure (Shah and Peters 2020)."""

from typing import Any

import numpy as np
from scipy.special import ndtr

from causalci.citests.base import CITest
from causalci.citests.result import CIResult
from causalci.errors import InputError
from causalci.numerics.chisquare_sum import weighted_tail
from causalci.numerics.products import (
    all_pairs,
    floor_variances,
    indicator_variances,
    product_moments,
)
from causalci.regression.estimators import check_regressor
from causalci.regression.whitening import whiten
from causalci.table.sample import Sample

MAX_PRODUCTS = 2500


class GCM(CITest):
    """Whether the residuals of x and y on z have zero covariance.

    `regressor` is "adaptive", "linear" or a scikit-learn regressor, which is cross-fitted. The
    statistic is the studentised mean of the residuals' products; with several columns or
    categories, the sum of the squares of those.
    """

    name = "gcm"
    assumes = "the regressor fits well, and the dependence shows as a covariance"
    cost = "two regressions; under a millisecond at 1,000 rows with the adaptive one"

    def __init__(self, regressor: Any = "adaptive") -> None:
        self.regressor = regressor

    def check_parameters(self) -> None:
        check_regressor(self.regressor)

    def compute(self, sample: Sample, seed: int) -> CIResult:
        n, white = sample.n, whiten(sample, regressor=self.regressor, seed=seed)
        residuals, pairs = white.residuals, all_pairs(white.split, len(white.binary))
        if len(pairs) > MAX_PRODUCTS:
            raise InputError(
                f"gcm compares at most {MAX_PRODUCTS:,} pairs of columns, and x and y make "
                f"{len(pairs):,}. Use the rcot or hsic test."
            )
        if white.regression or (self.regressor == "adaptive" and not sample.z):
            raw = np.where(white.binary[:, None], white.targets, white.bounded)
            residuals = white.remove(raw - raw.mean(axis=1, keepdims=True), white.split)
        means, moments = product_moments(residuals, pairs)
        moments -= np.outer(means, means)
        if white.binary.any():
            variances = indicator_variances(white.targets, residuals, white.binary)
            floor_variances(moments, variances, pairs)
        spread = np.sqrt(np.maximum(moments.diagonal(), 1e-30))
        scores = np.sqrt(n - white.n_terms) * means / spread
        if len(pairs) == 1:
            return CIResult(scores[0], 2 * ndtr(-abs(scores[0])), n, None, ("norm",))
        weights = np.linalg.eigvalsh(moments / np.outer(spread, spread))
        pvalue, null = weighted_tail(scores @ scores, weights)
        return CIResult(scores @ scores, pvalue, n, None, null)
