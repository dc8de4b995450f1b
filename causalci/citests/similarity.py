"""What HSIC and distance correlation share: both compare two matrices of similarities."""

from typing import Any

import numpy as np

from causalci import parameters
from causalci.citests.result import CIResult
from causalci.citests.unconditional import Comparison, UnconditionalTest
from causalci.errors import InputError
from causalci.numerics.chisquare_sum import Tail, hbe_tail
from causalci.numerics.cloud import FEW_COLUMNS
from causalci.numerics.pairwise import Dense, Similarities
from causalci.table.sample import Sample
from causalci.workers import single_threaded_blas

SMALL_ROWS = 150  # up to here plain matrices are as fast as anything
MAX_DENSE_ROWS, MAX_CLOUD_ROWS = 10_000, 100_000
SKEW_ROWS = 250


class Pairing(Comparison):
    """The statistic is the inner product over n², or if `normalised` the root of its cosine."""

    def __init__(
        self, x: Similarities, y: Similarities, normalised: bool, rng: np.random.Generator
    ) -> None:
        self.x, self.y, self.normalised, self.rng, self.n = x, y, normalised, rng, len(x.diagonal)
        self.squares = x.square(), y.square()
        self.divisor = np.sqrt(np.prod(self.squares)) if normalised else float(self.n**2)

    def statistics(self, donors: np.ndarray) -> np.ndarray:
        values = self.x.inner(self.y, donors) / (self.divisor or np.inf)
        return np.sqrt(np.maximum(values, 0)) if self.normalised else values

    def analytic(self, statistic: float) -> Tail:
        """Three moments of the unbiased statistic (Székely and Rizzo 2014) under shuffling.

        The first two are exact, and the third is estimated from a few hundred rows.
        """
        n, dx, dy = self.n, self.x.diagonal, self.y.diagonal

        def unbiased(inner: float, a: np.ndarray, b: np.ndarray) -> float:
            return inner - n / (n - 2) * float(a @ b) + a.sum() * b.sum() / ((n - 1) * (n - 2))

        xx, yy = unbiased(self.squares[0], dx, dx), unbiased(self.squares[1], dy, dy)
        if min(xx - 1e-10 * self.squares[0], yy - 1e-10 * self.squares[1]) <= 0:
            return 1.0, ()
        inner = (statistic**2 if self.normalised else statistic) * self.divisor
        unit = np.sqrt(xx * yy / (n * (n - 3)))
        score = unbiased(inner, dx, dy) / unit
        rows = self.rng.permutation(n)[:SKEW_ROWS]
        (cycles_x, cubes_x), (cycles_y, cubes_y) = (_skews(s.among(rows)) for s in (self.x, self.y))
        skew = max(cycles_x * cycles_y + cubes_x * cubes_y / (2 * n), 0.01)
        pvalue, (name, shape, shift, scale) = hbe_tail(score, 0.0, 1.0, skew)
        step = unit / self.divisor
        null = name, shape, float(statistic + (shift - score) * step), float(scale * step)
        return pvalue, () if self.normalised else null


def _skews(matrix: np.ndarray) -> tuple[float, float]:
    """Scale-free means of a_ij a_jk a_ki and of a_ij³, for the U-centred matrix."""
    m = len(matrix)
    np.fill_diagonal(matrix, 0.0)
    offsets = matrix.sum(axis=1) / (m - 2) - matrix.sum() / (2 * (m - 1) * (m - 2))
    matrix -= offsets[:, None] + offsets
    np.fill_diagonal(matrix, 0.0)
    if (size := np.sqrt(np.vdot(matrix, matrix))) < 1e-12:
        return 1.0, 0.0  # the most skewed that a weighted χ² can be
    single = (matrix / size).astype(np.float32)
    return float(np.vdot(single @ single.T, single)), m * float(np.vdot(single * single, single))


class SimilarityTest(UnconditionalTest):
    """A subclass may take matrices in place of data; `sign` turns them into similarities."""

    sign = 1.0

    @property
    def precomputed(self) -> bool:
        raise NotImplementedError

    def pair(self, x: Similarities, y: Similarities, rng: np.random.Generator) -> Pairing:
        return Pairing(x, y, self.sign < 0, rng)

    def test(self, x: Any, y: Any, z: Any = None, random_state: int | None = 0) -> CIResult:
        if not self.precomputed:
            return super().test(x, y, z, random_state)
        self.check_parameters()
        if z is not None and np.size(z):
            raise InputError("Precomputed matrices cannot be tested given a z.")
        a, b = _square("x", x), _square("y", y)
        if a.shape != b.shape:
            raise InputError(f"The numbers of rows differ: x has {len(a)}, y has {len(b)}.")
        seed = parameters.seed_from(random_state)
        with single_threaded_blas():
            sides = Dense(self.sign * a), Dense(self.sign * b)
            return self._conclude(self.pair(*sides, np.random.default_rng(seed)), len(a), seed)

    def compute(self, sample: Sample, seed: int) -> CIResult:
        if self.precomputed:
            raise InputError("Precomputed matrices go to the test's own test(x, y), not a table.")
        return super().compute(sample, seed)

    def refuse_above(self, most: int, n: int, way_out: str) -> None:
        if n > most:
            raise InputError(
                f"With these settings {self.label} takes at most {most:,} rows, and the "
                f"data has {n:,}. Use {way_out}, or the adaptive test."
            )


def prefers_cloud(x: np.ndarray, y: np.ndarray) -> bool:
    narrow = max(x.shape[1], y.shape[1]) <= FEW_COLUMNS
    return len(x) > (SMALL_ROWS if narrow else MAX_DENSE_ROWS)


def _square(name: str, matrix: Any) -> np.ndarray:
    matrix = np.ascontiguousarray(matrix, dtype=float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or len(matrix) < 4:
        raise InputError(f"{name} must be a square matrix of 4 or more rows, not {matrix.shape}.")
    if not np.isfinite(matrix).all() or not np.allclose(matrix, matrix.T):
        raise InputError(f"The matrix {name} must be symmetric, with no missing or infinite value.")
    return matrix
