"""The sum and the maximum of the rank correlations between x's columns and y's."""

from typing import Any

import numpy as np
from scipy.special import stdtr

from causalci.citests.unconditional import Comparison, UnconditionalTest
from causalci.numerics.chisquare_sum import Tail, weighted_tail
from causalci.numerics.kernels import unit_variance
from causalci.numerics.pairwise import Factored
from causalci.numerics.ranks import mid_ranks
from causalci.table.table import Column


class _Ranks(Comparison):
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.n = len(x)
        ranks = (np.array([mid_ranks(Column("", column)) for column in side.T]) for side in (x, y))
        self.x, self.y = (Factored(unit_variance(side) / np.sqrt(self.n - 1)) for side in ranks)


class _Sum(_Ranks):
    def statistics(self, donors: np.ndarray) -> np.ndarray:
        return self.x.inner(self.y, donors)

    def analytic(self, statistic: float) -> Tail:
        a, b = (np.linalg.eigvalsh(side.rows.T @ side.rows) for side in (self.x, self.y))
        return weighted_tail(statistic, np.outer(a, b).ravel() / (self.n - 1))


class _Maximum(_Ranks):
    def statistics(self, donors: np.ndarray) -> np.ndarray:
        return np.array([np.abs(self.x.covariances(self.y, rows)).max() for rows in donors])

    def analytic(self, statistic: float) -> Tail:
        """Šidák's bound over the pairs, which errs on the safe side if columns are correlated."""
        t = statistic * np.sqrt((self.n - 2) / max(1 - statistic**2, 1e-300))
        each, pairs = 2 * stdtr(self.n - 2, -t), self.x.rows.shape[1] * self.y.rows.shape[1]
        return float(-np.expm1(pairs * np.log1p(-min(each, 1 - 1e-16)))), ()


class _RankTest(UnconditionalTest):
    cost = "milliseconds a test at 1,000 rows; linear in rows"

    def __init__(
        self,
        null: str = "permutation",
        regressor: Any = "adaptive",
        n_permutations: int = 999,
        early_stop: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        self.null = null
        self.regressor = regressor
        self.n_permutations = n_permutations
        self.early_stop = early_stop
        self.n_jobs = n_jobs


class SumRankCorrelation(_RankTest):
    """The sum of squared Spearman correlations; best for many weak, monotone links.

    `null` is "permutation" or "analytic". Given a z, it tests the residuals of `regressor`.
    """

    name = "src"
    assumes = "monotone dependence; given z, additive noise"

    def compare(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Comparison:
        return _Sum(x, y)


class MaxRankCorrelation(_RankTest):
    """The largest absolute Spearman correlation; best for a few strong, monotone links.

    `null` is "permutation" or "analytic". Given a z, it tests the residuals of `regressor`.
    """

    name = "mrc"
    assumes = "monotone dependence; given z, additive noise"

    def compare(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Comparison:
        return _Maximum(x, y)
