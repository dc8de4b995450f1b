"""The Hilbert–Schmidt independence criterion (Gretton and others 2008)."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from causalci import parameters
from causalci.citests.similarity import (
    MAX_CLOUD_ROWS,
    MAX_DENSE_ROWS,
    SimilarityTest,
    prefers_cloud,
)
from causalci.citests.unconditional import Comparison
from causalci.errors import InputError
from causalci.numerics.cloud import GAUSSIAN, LAPLACIAN, Cloud
from causalci.numerics.kernels import gaussian_kernel, low_rank_features, median_distance
from causalci.numerics.pairwise import Dense, Factored

KERNELS = ("gaussian", "laplacian", "linear", "precomputed")
MEDIAN_ROWS = 300
MEDIAN_SHARE = 0.5**0.5  # the default width, as a share of the median distance
EXACT_ROWS = 3000  # above this the Gaussian kernel is always replaced by features
MAX_RANK, MAX_FEATURE_CELLS = 150, 40_000_000


class HSIC(SimilarityTest):
    """The squared covariance between kernel features of x and of y.

    Parameters
    ----------
    bandwidth: the kernel's width, or one for x and one for y, in the columns' own units. By
        default the columns are standardised, and the width is their median distance over √2.
    kernel: "gaussian", exp(-d²/2w²); "laplacian", exp(-d/w); "linear"; a function of two (n, k)
        arrays that returns their kernel matrix; or "precomputed", for kernel matrices as x and y.
    null: "permutation" or "analytic".
    regressor: given a z, whose residuals are tested.
    """

    name = "hsic"
    assumes = "nothing without z; given z, additive noise"
    cost = "tens of milliseconds a test at 1,000 rows; linear in rows"

    def __init__(
        self,
        bandwidth: float | tuple[float, float] | None = None,
        kernel: str | Callable[[np.ndarray, np.ndarray], np.ndarray] = "gaussian",
        null: str = "permutation",
        regressor: Any = "adaptive",
        n_permutations: int = 999,
        early_stop: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel
        self.null = null
        self.regressor = regressor
        self.n_permutations = n_permutations
        self.early_stop = early_stop
        self.n_jobs = n_jobs

    @property
    def precomputed(self) -> bool:
        return self.kernel == "precomputed"

    @property
    def standardize(self) -> bool:  # type: ignore[override]
        return self.bandwidth is None and not callable(self.kernel)

    def check_parameters(self) -> None:
        super().check_parameters()
        if not callable(self.kernel):
            parameters.one_of("kernel", self.kernel, KERNELS)
        if np.shape(self.bandwidth) not in ((), (2,)):  # type: ignore[arg-type]
            raise InputError(f"bandwidth must be one number or two, not {self.bandwidth!r}.")
        for width in self._widths():
            if width is not None:
                parameters.positive("bandwidth", width)

    def max_rows(self) -> int:
        return 1_000_000

    def compare(self, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Comparison:
        n = len(x)
        if self.kernel == "linear":
            return self.pair(Factored(x.T.copy()), Factored(y.T.copy()), rng)
        if not callable(self.kernel):
            x, y = (
                side / (width or MEDIAN_SHARE * median_distance(side, MEDIAN_ROWS, rng))
                for side, width in zip((x, y), self._widths())
            )
        if self.kernel == "gaussian" and (n > EXACT_ROWS or x.shape[1] == y.shape[1] == 1):
            # Features of one side alone make a valid test, however coarse they are.
            most = min(MAX_RANK, MAX_FEATURE_CELLS // n)
            tolerance = 1e-5 if n > EXACT_ROWS else 1e-11
            (a, a_close), (b, b_close) = (low_rank_features(s, tolerance, most) for s in (x, y))
            if n > EXACT_ROWS or (a_close and b_close):
                return self.pair(Factored(a), Factored(b), rng)
        if not callable(self.kernel) and prefers_cloud(x, y):
            self.refuse_above(MAX_CLOUD_ROWS, n, "the gaussian kernel")
            kind = GAUSSIAN if self.kernel == "gaussian" else LAPLACIAN
            return self.pair(Cloud(x, kind), Cloud(y, kind), rng)
        self.refuse_above(MAX_DENSE_ROWS, n, "the gaussian kernel")
        return self.pair(Dense(self._matrix(x)), Dense(self._matrix(y)), rng)

    def _widths(self) -> list[Any]:
        return np.broadcast_to(np.array(self.bandwidth, dtype=object), 2).tolist()

    def _matrix(self, points: np.ndarray) -> np.ndarray:
        if not callable(self.kernel):
            is_gaussian = self.kernel == "gaussian"
            return gaussian_kernel(points) if is_gaussian else np.exp(-cdist(points, points))
        matrix = np.array(self.kernel(points, points), dtype=float, order="C")
        if matrix.shape != (len(points),) * 2 or not np.isfinite(matrix).all():
            raise InputError("The kernel function must return a finite n × n matrix.")
        return matrix
