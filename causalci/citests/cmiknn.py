"""CMIknn (Runge 2018): conditional mutual information, against a local permutation null."""

from collections.abc import Sequence

import numpy as np

from causalci import parameters
from causalci.citests.resampling import ResamplingTest
from causalci.citests.result import CIResult
from causalci.errors import InputError
from causalci.numerics.local_permutation import LocalPermutation
from causalci.numerics.neighbour_counts import Points, conditional_information
from causalci.numerics.ranks import distinct, mid_ranks
from causalci.regression.shuffling import conditional_shuffle
from causalci.regression.whitening import is_discrete, whiten
from causalci.table.sample import Sample, standardised
from causalci.table.table import Column, Table
from causalci.workers import Workers

GRID = 1 << 24  # steps on which standardised values are compared
ROWS_A_CELL = 40  # prewhitened, categories of z split the rows only while cells stay this large


class CMIknn(ResamplingTest):
    """Counts nearest neighbours to see dependence of any shape.

    Parameters
    ----------
    k: the neighbours that set each row's scale; below 1, a share of the rows.
    shuffle_neighbors: among how many nearest rows in z a row's y is traded.
    transform: "ranks" or "standardize".
    prewhiten: remove z's effect on x and y first. Off, this is the textbook test.

    The statistic is in nats, but a large k shrinks it: it is no estimate of the information.
    """

    name = "cmiknn"
    assumes = "rows that are close in z have about the same distribution of y"
    cost = "tens of milliseconds a test at 1,000 rows; quadratic in rows"

    def __init__(
        self,
        k: float = 0.2,
        shuffle_neighbors: int = 5,
        transform: str = "ranks",
        prewhiten: bool = True,
        n_permutations: int = 300,
        early_stop: bool = True,
        n_jobs: int | None = -1,
    ) -> None:
        self.k = k
        self.shuffle_neighbors = shuffle_neighbors
        self.transform = transform
        self.prewhiten = prewhiten
        self.n_permutations = n_permutations
        self.early_stop = early_stop
        self.n_jobs = n_jobs

    def check_parameters(self) -> None:
        super().check_parameters()
        parameters.positive("k", self.k)
        parameters.whole("shuffle_neighbors", self.shuffle_neighbors, 2)
        parameters.one_of("transform", self.transform, ("ranks", "standardize"))
        parameters.one_of("prewhiten", self.prewhiten, (True, False))

    def check_table(self, table: Table) -> None:
        super().check_table(table)
        if self.k >= table.n_rows:
            raise InputError(f"k is {self.k}, but the data has only {table.n_rows} rows.")

    def max_rows(self) -> int:
        return 30_000

    def compute(self, sample: Sample, seed: int) -> CIResult:
        n, rng = sample.n, np.random.default_rng(seed)
        x, y, z, shrink = sample.x, sample.y, sample.z, 1.0
        if self.prewhiten and z:
            if _awkwardness(x) < _awkwardness(y):
                x, y = y, x
            white = whiten(Sample(x, y, z))
            shuffle = conditional_shuffle(white, rng, self.shuffle_neighbors)
            residuals = iter(white.scaled[~white.binary])
            x, y = (
                [c if is_discrete(c) else Column("", next(residuals)) for c in s] for s in (x, y)
            )
            z = [c for c in z if not is_discrete(c)] + _strata(z, n, ROWS_A_CELL)
            # Without this, a few columns of z stretch every neighbourhood over all of x and y.
            shrink = len(sample.z) ** -0.45
        else:
            numbers = [c for c in z if not is_discrete(c)]
            place = mid_ranks if self.transform == "ranks" else standardised
            strata = [column.values for column in _strata(z, n, 0)]
            points = np.array([place(column) for column in numbers]).reshape(-1, n).T
            shuffle = LocalPermutation(points, self.shuffle_neighbors, rng, *strata)

        far = n if self.transform == "ranks" else GRID
        reach = max([np.ptp(standardised(c)) for c in x + y + z if not is_discrete(c)], default=1)
        px, py, pz = (
            self._points(side, n, scale, (GRID - 1) / reach, rng)
            for side, scale in ((x, 1.0), (y, 1.0), (z, shrink))
        )
        with Workers(self.n_jobs, local=True) as workers:

            def information(donors: np.ndarray) -> np.ndarray:
                return conditional_information(px, py, pz, far, self.k, donors, workers)

            def draw(rng: np.random.Generator, count: int) -> np.ndarray:
                halves = zip(rng.spawn(2), (count // 2, count - count // 2))
                donors = workers.map(lambda _, half: shuffle.draw(*half), halves)
                return information(np.concatenate(donors))

            statistic = float(information(np.arange(n, dtype=np.uint32)[None])[0])
            pvalue, null = self.monte_carlo(statistic, draw, seed, block=384, parallel=False)
        return CIResult(statistic, pvalue, n, null)

    def _points(
        self,
        columns: Sequence[Column],
        n: int,
        scale: float,
        steps: float,
        rng: np.random.Generator,
    ) -> Points:
        ranked = self.transform == "ranks"
        coordinates = np.empty((len(columns), n), dtype=np.int16 if ranked else np.int32)
        for out, column in zip(coordinates, columns):
            if is_discrete(column):
                out[:] = column.derived(distinct)[1]
            elif ranked:  # ties break at random
                out[np.lexsort((rng.random(n), column.values))] = np.arange(n) * scale
            else:
                values = standardised(column)
                out[:] = (values - values.min()) * (steps * scale)
        return Points(coordinates, np.array([is_discrete(c) for c in columns], dtype=bool))


def _awkwardness(side: Sequence[Column]) -> tuple[bool, int]:
    """One number is the side to shuffle: its residual is nearly free of z, and counts fast."""
    return any(map(is_discrete, side)), len(side)


def _strata(z: Sequence[Column], n: int, least_rows: int) -> list[Column]:
    """z's categorical columns as one, leaving out those that would make its cells too small."""
    codes, count = np.zeros(n, dtype=np.int64), 1
    for values, rows, _ in (column.derived(distinct) for column in z if is_discrete(column)):
        cells, finer = np.unique(codes * len(values) + rows, return_inverse=True)
        if len(cells) * least_rows <= n:
            codes, count = finer, len(cells)
    return [Column("", codes, count)] if count > 1 else []
