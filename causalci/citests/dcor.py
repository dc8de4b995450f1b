"""Distance correlation (Székely, Rizzo and Bakirov 2007)."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from causalci import parameters
from causalci.citests.similarity import (
    MAX_CLOUD_ROWS,
    MAX_DENSE_ROWS,
    SMALL_ROWS,
    SimilarityTest,
    prefers_cloud,
)
from causalci.citests.unconditional import Comparison
from causalci.errors import InputError
from causalci.numerics.cloud import DISTANCE, Cloud
from causalci.numerics.pairwise import Dense, Line


class DistanceCorrelation(SimilarityTest):
    """The correlation between the distances among x's rows and those among y's.

    Parameters
    ----------
    p: the ℓp distance to use, from 1 to inf; or "precomputed", for distance matrices as x and y.
    standardize: put the columns on one scale first. Off, as in R's energy, their units matter.
    null: "permutation" or "analytic".
    regressor: given a z, whose residuals are tested.
    """

    name = "dcor"
    assumes = "nothing without z; given z, additive noise"
    cost = "tens of milliseconds a test at 1,000 rows; n log n for single columns, else quadratic"
    sign = -1.0

    def __init__(
        self,
        p: float | str = 2,
        standardize: bool = False,
        null: str = "permutation",
        regressor: Any = "adaptive",
        n_permutations: int = 999,
        early_stop: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        self.p = p
        self.standardize = standardize
        self.null = null
        self.regressor = regressor
        self.n_permutations = n_permutations
        self.early_stop = early_stop
        self.n_jobs = n_jobs

    @property
    def precomputed(self) -> bool:
        return self.p == "precomputed"

    def check_parameters(self) -> None:
        super().check_parameters()
        parameters.one_of("standardize", self.standardize, (True, False))
        if not self.precomputed and not (isinstance(self.p, Real) and float(self.p) >= 1):
            raise InputError(f"p must be a number of at least 1 or 'precomputed', not {self.p!r}.")

    def compare(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Comparison:
        n = len(x)
        if n > SMALL_ROWS and x.shape[1] == y.shape[1] == 1:
            return self.pair(Line(x[:, 0]), Line(y[:, 0]), rng)
        if self.p == 2 and prefers_cloud(x, y):
            self.refuse_above(MAX_CLOUD_ROWS, n, "hsic")
            return self.pair(Cloud(x, DISTANCE), Cloud(y, DISTANCE), rng)
        self.refuse_above(MAX_DENSE_ROWS, n, "p=2")
        return self.pair(Dense(self._matrix(x)), Dense(self._matrix(y)), rng)

    def _matrix(self, points: np.ndarray) -> np.ndarray:
        distances = cdist(points, points, "minkowski", p=self.p)
        return np.negative(distances, out=distances)
