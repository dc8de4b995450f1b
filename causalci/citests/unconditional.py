"""What the four tests of plain independence share. Given a z, they test regression residuals."""

from typing import Any

import numpy as np

from causalci import parameters
from causalci.citests.base import SMALLEST_P
from causalci.citests.resampling import ResamplingTest, block_for, permutations
from causalci.citests.result import CIResult
from causalci.numerics.chisquare_sum import Tail
from causalci.numerics.pairwise import identity
from causalci.regression.estimators import check_regressor
from causalci.regression.shuffling import conditional_shuffle
from causalci.regression.whitening import whiten
from causalci.table.sample import Sample, numeric_matrix


class Comparison:
    """x and y, prepared once for any number of shuffles."""

    def statistics(self, donors: np.ndarray) -> np.ndarray:
        """The statistic with y's rows taken from each row of `donors`."""
        raise NotImplementedError

    def analytic(self, statistic: float) -> Tail:
        raise NotImplementedError


class UnconditionalTest(ResamplingTest):
    """A subclass has the parameters `null` and `regressor`, and implements `compare`."""

    null: str
    regressor: Any
    standardize: bool = True

    @property
    def resamples(self) -> bool:
        return self.null == "permutation"

    def check_parameters(self) -> None:
        super().check_parameters()
        parameters.one_of("null", self.null, ("permutation", "analytic"))
        check_regressor(self.regressor)

    def compare(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Comparison:
        """Prepare (n, p) and (n, q) arrays."""
        raise NotImplementedError

    def statistic(self, x: Any, y: Any, z: Any = None, random_state: int | None = 0) -> float:
        """The statistic alone, with no resampling."""
        alone = type(self)(**self.get_params(deep=False) | {"null": "analytic"})
        return alone.test(x, y, z, random_state).statistic

    def compute(self, sample: Sample, seed: int) -> CIResult:
        rng = np.random.default_rng(seed)
        if not sample.z:
            x, y = (numeric_matrix(side, self.standardize) for side in (sample.x, sample.y))
            return self._conclude(self.compare(x, y, rng), sample.n, seed)
        white = whiten(sample, regressor=self.regressor, seed=seed)
        rows = white.bounded if white.regression else white.residuals
        comparison = self.compare(rows[: white.split].T, rows[white.split :].T, rng)
        shuffle = conditional_shuffle(white, rng).draw if self.resamples else None
        return self._conclude(comparison, sample.n, seed, shuffle)

    def _conclude(self, comparison: Comparison, n: int, seed: int, shuffle: Any = None) -> CIResult:
        statistic = float(comparison.statistics(identity(n))[0])
        if not self.resamples:
            pvalue, shape = comparison.analytic(statistic)
            return CIResult(statistic, max(pvalue, SMALLEST_P), n, None, shape, test=self.label)

        def draw(rng: np.random.Generator, count: int) -> np.ndarray:
            return comparison.statistics(
                shuffle(rng, count) if shuffle else permutations(rng, count, n)
            )

        pvalue, null = self.monte_carlo(statistic, draw, seed, block=min(block_for(n), 56))
        return CIResult(statistic, pvalue, n, null, test=self.label)
