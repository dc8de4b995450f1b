"""A user's plain function as a test."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from causalci.citests.base import CITest
from causalci.citests.result import CIResult
from causalci.errors import TestFailedError
from causalci.table.sample import Sample, raw_matrix
from causalci.table.table import Table


class FunctionTest(CITest):
    """`function(x, y, z)` returns a p-value, a (statistic, p-value) pair, or an object with both.

    x and y have shape (n,) and z (n, k), with categories as codes 0, 1, ... A disk cache tells
    functions apart by their code and the values they refer to, or by `key` if one is given.
    """

    def __init__(self, function: Callable[..., Any], key: str | None = None) -> None:
        self.function = function
        self.key = key

    @property
    def label(self) -> str:
        function = self.function.func if isinstance(self.function, partial) else self.function
        return getattr(function, "__name__", type(function).__name__)

    def min_rows(self, table: Table, n_given: int) -> int:
        # What the function can do with a small table is its own affair; lost rows are ours.
        return min(super().min_rows(table, n_given), table.n_rows)

    def compute(self, sample: Sample, seed: int) -> CIResult:
        x, y, z = (raw_matrix(part, sample.n) for part in (sample.x, sample.y, sample.z))
        x, y = (side[:, 0] if side.shape[1] == 1 else side for side in (x, y))
        return as_result(self.function(x, y, z), sample.n)


def as_result(returned: Any, n: int) -> CIResult:
    statistic, pvalue = np.nan, returned
    if hasattr(returned, "pvalue"):
        statistic, pvalue = getattr(returned, "statistic", np.nan), returned.pvalue
    elif isinstance(returned, tuple) and len(returned) == 2:
        statistic, pvalue = returned
    if isinstance(pvalue, np.ndarray) and pvalue.size == 1:
        pvalue = pvalue.item()
    if isinstance(pvalue, bool) or not isinstance(pvalue, Real) or not 0 <= float(pvalue) <= 1:
        raise TestFailedError(f"it returned {pvalue!r}, not a p-value between 0 and 1")
    if isinstance(returned, CIResult):
        return CIResult(statistic, float(pvalue), n, returned.null, returned.distribution)
    return CIResult(float(statistic) if isinstance(statistic, Real) else np.nan, float(pvalue), n)
