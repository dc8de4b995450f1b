"""Pearson's χ² and the G² likelihood ratio, summed over the strata of z."""

from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from causalci.citests.base import SMALLEST_P, SPARE_ROWS, Batch, CITest
from causalci.citests.result import CIResult
from causalci.errors import InputError, UntestableError, listing
from causalci.numerics.contingency import Codes
from causalci.table.sample import Sample
from causalci.table.table import MAX_LEVELS, Column, Table


class ChiSquared(CITest):
    """Pearson's χ². Empty rows and columns of a stratum add no degrees of freedom."""

    name = "chi2"
    accepts = "categories and whole-number codes"
    assumes = "several rows in most cells of the table"
    cost = "microseconds a test in PC"
    multivariate = False
    likelihood_ratio: ClassVar[bool] = False

    def check_table(self, table: Table) -> None:
        super().check_table(table)
        for column in map(table.column, range(len(table.names))):
            column.derived(_codes)

    def compute(self, sample: Sample, seed: int) -> CIResult:
        columns = [*sample.x, *sample.y, *sample.z]
        codes = Codes(np.array([column.derived(_codes) for column in columns]))
        index = np.arange(len(columns), dtype=np.int32)
        totals = codes.tabulate(index[:1], index[1:2], index[None, 2:], self.likelihood_ratio)
        statistic, dof, _, strata = totals[:, 0]
        if np.isnan(pvalue := _pvalues(totals, np.array([len(sample.z)]))[0]):
            raise UntestableError(
                f"Too few rows: {sample.n} are spread over {strata:.0f} combinations of "
                f"{listing(column.name for column in sample.z)}."
            )
        null = ("chi2", int(dof)) if dof else ()
        details = {"degrees_of_freedom": int(dof)}
        return CIResult(statistic, pvalue, sample.n, distribution=null, details=details)

    def batch(self, table: Table) -> Batch:
        codes = np.array([table.column(i).derived(_codes) for i in range(len(table.names))])
        return partial(_batch, Codes(codes), self.likelihood_ratio)


class GSquared(ChiSquared):
    """The likelihood-ratio statistic G², with the degrees of freedom of `ChiSquared`."""

    name = "g2"
    likelihood_ratio = True


def _codes(column: Column) -> np.ndarray:
    if column.levels:
        return np.nan_to_num(column.values, nan=-1).astype(np.int8)
    codes, values = pd.factorize(column.values)
    if len(values) > MAX_LEVELS or (len(values) > 10 and (values % 1).any()):
        raise InputError(
            f"chi2 and g2 need categories, but column {column.name!r} has {len(values):,} "
            "distinct numbers. Use the adaptive test, or cut the column into groups."
        )
    return codes.astype(np.int8)


def _pvalues(totals: np.ndarray, n_given: np.ndarray) -> np.ndarray:
    statistics, dof, rows, strata = totals
    pvalues = np.where(dof > 0, chdtrc(np.maximum(dof, 1), np.maximum(statistics, 0)), 1.0)
    # With under two rows a stratum, an unremarkable table shows only that the rows ran out.
    enough = (rows >= n_given + SPARE_ROWS) & (rows >= 2 * strata)
    return np.where(enough, np.maximum(pvalues, SMALLEST_P), np.nan)


def _batch(
    codes: Codes, likelihood_ratio: bool, x: np.ndarray, y: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    totals = codes.tabulate(x, y, given, likelihood_ratio)
    return totals[0], _pvalues(totals, (given >= 0).sum(axis=1))
