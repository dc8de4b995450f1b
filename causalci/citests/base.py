"""What every test has in common."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from causalci import parameters
from causalci.citests.result import CIResult
from causalci.errors import InputError, UntestableError, listing
from causalci.table.formula import parse_formula
from causalci.table.sample import Query, Sample, locate_query, tabulate
from causalci.table.table import Table, select
from causalci.workers import single_threaded_blas

SMALLEST_P = 1e-300
MAX_SIDE, MAX_GIVEN = 1000, 100
SPARE_ROWS = 8  # rows a test needs beyond one for each conditioning variable

# (x, y, given) -> (statistics, p-values). `given` has a row a query, padded with -1; a p-value of
# NaN marks a query that the data cannot answer.
Batch = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


class CITest(BaseEstimator):
    """A test of whether x and y are independent given z. It holds parameters only.

    A subclass stores its parameters in `__init__` and implements `compute`.
    """

    name: ClassVar[str] = ""
    accepts: ClassVar[str] = "any columns"
    assumes: ClassVar[str] = ""
    cost: ClassVar[str] = ""
    multivariate: ClassVar[bool] = True  # x and y may have several columns
    reads_data: ClassVar[bool] = True

    def test(self, x: Any, y: Any, z: Any = None, random_state: int | None = 0) -> CIResult:
        """Test arrays, Series or DataFrames, on the rows that have no missing value."""
        return self._test_table(*tabulate(x, y, z), random_state)

    def test_formula(self, formula: str, data: Any, random_state: int | None = 0) -> CIResult:
        """Test `y ~ x | z1 + z2` on a table, with y as the outcome."""
        x, y, z = parse_formula(formula)
        table = data if isinstance(data, Table) else Table(select(data, [*x, *y, *z]))
        return self._test_table(table, locate_query(table, x, y, z), random_state)

    def compute(self, sample: Sample, seed: int) -> CIResult:
        """Test complete rows in which no column is constant."""
        raise NotImplementedError

    def check_parameters(self) -> None:
        """Raise InputError for a parameter that makes no sense."""

    def check_table(self, table: Table) -> None:
        """Raise InputError for data that this test cannot use."""
        if table.n_rows > (most := self.max_rows()):
            raise InputError(
                f"With these settings {self.label} takes at most {most:,} rows, and the data has "
                f"{table.n_rows:,}. Use the adaptive test, or a sample of the rows."
            )

    def max_rows(self) -> int:
        return 10_000_000

    def min_rows(self, table: Table, n_given: int) -> int:
        return n_given + SPARE_ROWS

    def batch(self, table: Table) -> Batch | None:
        """A way to answer many queries at once, if that is cheaper than looking them up."""
        return None

    def resolving(self, alpha: float) -> Self:
        """This test, or a copy that draws enough to be able to reject at `alpha`."""
        return self

    @property
    def label(self) -> str:
        return self.name or type(self).__name__

    def validate(self, table: Table) -> None:
        self.check_parameters()
        self.check_table(table)

    def answer(self, table: Table, query: Query, seed: int) -> CIResult:
        """Test one query on a table that has passed `validate`."""
        x, y, given = (tuple(table.names[i] for i in part) for part in query)
        if not self.multivariate and len(x) + len(y) > 2:
            raise InputError(
                f"{self.label} takes one column each for x and y, not {listing([*x, *y])}. "
                "The adaptive, rcot, kci, hsic and dcor tests take several."
            )
        if max(len(x), len(y)) > MAX_SIDE or len(given) > MAX_GIVEN:
            raise InputError(
                f"A test takes at most {MAX_SIDE} columns each for x and y, and {MAX_GIVEN} for z."
            )
        result = self._evaluate(table, query, seed)
        return CIResult(
            float(result.statistic),
            min(max(float(result.pvalue), SMALLEST_P), 1.0),
            result.n,
            result.null,
            result.distribution,
            result.details,
            test=self.label,
            x=result.x or x,
            y=result.y or y,
            given=given,
        )

    def _evaluate(self, table: Table, query: Query, seed: int) -> CIResult:
        sample = Sample.of(table, query)
        if sample.n < (least := self.min_rows(table, len(sample.z))):
            names = listing(table.names[i] for part in query for i in part)
            raise UntestableError(
                f"Too few rows: {sample.n} are complete for {names}; {self.label} needs {least}."
            )
        x, y, z = ([c for c in part if not c.constant] for part in (sample.x, sample.y, sample.z))
        if x and y:
            result = self.compute(Sample(x, y, z), seed)
            if np.isnan(result.pvalue):
                raise FloatingPointError(f"{self.label} returned NaN for a p-value")
            return result
        flat = query[1] if x else query[0]
        pair = Sample.of(table, (query[0], query[1], ()))
        if not any(all(c.constant for c in side) for side in (pair.x, pair.y)):
            raise UntestableError(
                f"Column {table.names[flat[0]]!r} is constant on the rows that have "
                f"{listing(c.name for c in sample.z)}."
            )
        return CIResult(0.0, 1.0, sample.n, details={"constant": table.names[flat[0]]})

    def _test_table(self, table: Table, query: Query, random_state: int | None) -> CIResult:
        self.validate(table)
        with single_threaded_blas():
            return self.answer(table, query, parameters.seed_from(random_state))
