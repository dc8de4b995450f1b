"""Fisher's z test of zero partial correlation."""

import math
from functools import partial

import numpy as np

from causalci.citests.base import SPARE_ROWS, Batch, CITest
from causalci.citests.result import CIResult
from causalci.errors import InputError, determined, listing
from causalci.numerics.jit import kernel, summing_kernel
from causalci.table.sample import Sample, standardised
from causalci.table.screening import DETERMINED
from causalci.table.table import Table


class FisherZ(CITest):
    """The partial correlation of x and y given z, against a normal null."""

    name = "fisherz"
    accepts = "numeric and two-level columns"
    assumes = "linear relations with constant noise"
    cost = "under a microsecond a test in PC"
    multivariate = False

    def check_table(self, table: Table) -> None:
        super().check_table(table)
        if (many := np.flatnonzero(table.levels > 2)).size:
            raise InputError(
                f"fisherz cannot use categorical columns with more than two levels: "
                f"{listing(table.names[i] for i in many)}. Use the adaptive test."
            )

    def compute(self, sample: Sample, seed: int) -> CIResult:
        rows = np.array([c.derived(standardised) for c in (*sample.z, *sample.x, *sample.y)])
        block = rows @ rows.T / sample.n
        z, pvalue = _fisher(block, len(sample.z), sample.n, DETERMINED)
        if np.isnan(pvalue):
            spent = sample.x if block[-2, -2] < DETERMINED else sample.y
            raise determined(spent[0].name, [c.name for c in sample.z])
        details = {"partial_correlation": math.tanh(z / math.sqrt(sample.n - len(sample.z) - 3))}
        return CIResult(z, pvalue, sample.n, distribution=("norm",), details=details)

    def batch(self, table: Table) -> Batch:
        return partial(_batch, table)


def _batch(
    table: Table, x: np.ndarray, y: np.ndarray, given: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    statistics, pvalues = np.empty((2, len(x)))
    _from_correlations(
        table.correlation, table.n_rows, x, y, given, statistics, pvalues, SPARE_ROWS, DETERMINED
    )
    if table.incomplete.any():
        gappy = np.append(table.incomplete, False)
        for q in np.flatnonzero(gappy[x] | gappy[y] | gappy[given].any(axis=1)):
            statistics[q], pvalues[q] = _from_rows(
                table.values, x[q], y[q], given[q], SPARE_ROWS, DETERMINED
            )
    return statistics, pvalues


@kernel
def _fisher(block: np.ndarray, k: int, n: int, tiny: float) -> tuple[float, float]:
    """Sweep the first k variables out of a correlation matrix's lower triangle, in place."""
    for p in range(k):
        if block[p, p] > tiny:  # else it repeats earlier conditioning variables
            inverse = 1 / block[p, p]
            for i in range(p + 1, k + 2):
                slope = block[i, p] * inverse
                for j in range(p + 1, i + 1):
                    block[i, j] -= slope * block[j, p]
    if block[k, k] < tiny or block[k + 1, k + 1] < tiny:
        return math.nan, math.nan
    r = block[k + 1, k] / math.sqrt(block[k, k] * block[k + 1, k + 1])
    r = max(min(r, 1 - 1e-15), 1e-15 - 1)
    z = 0.5 * math.sqrt(n - k - 3) * math.log((1 + r) / (1 - r))
    return z, math.erfc(abs(z) * math.sqrt(0.5)) if abs(z) < 37 else 1e-300


@kernel
def _from_correlations(
    correlation: np.ndarray,
    n: int,
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
    statistics: np.ndarray,
    pvalues: np.ndarray,
    spare: int,
    tiny: float,
) -> None:
    block = np.empty((given.shape[1] + 2, given.shape[1] + 2))
    for q in range(len(x)):
        k = 0
        while k < given.shape[1] and given[q, k] >= 0:
            for j in range(k + 1):
                block[k, j] = correlation[given[q, j], given[q, k]]
            k += 1
        for j in range(k):
            block[k, j] = correlation[x[q], given[q, j]]
            block[k + 1, j] = correlation[y[q], given[q, j]]
        block[k, k] = block[k + 1, k + 1] = 1.0
        block[k + 1, k] = correlation[x[q], y[q]]
        if n < k + spare:
            statistics[q] = pvalues[q] = math.nan
        else:
            statistics[q], pvalues[q] = _fisher(block, k, n, tiny)


@summing_kernel
def _from_rows(
    values: np.ndarray, x: int, y: int, given: np.ndarray, spare: int, tiny: float
) -> tuple[float, float]:
    """One query on the rows complete for it."""
    k, size = 0, values.shape[1]
    while k < len(given) and given[k] >= 0:
        k += 1
    present = np.ones(size)
    for j in range(k + 2):
        column = values[given[j] if j < k else x if j == k else y]
        for i in range(size):
            present[i] = present[i] if column[i] == column[i] else 0.0
    n = first = 0
    for i in range(size):
        n += present[i] > 0
    if n < k + spare:
        return math.nan, math.nan
    while present[first] == 0:
        first += 1
    shifted, sums = np.empty((k + 2, size)), np.empty(k + 2)
    block, scales = np.empty((k + 2, k + 2)), np.empty(k + 2)
    for j in range(k + 2):
        column = values[given[j] if j < k else x if j == k else y]
        origin, total = column[first], 0.0  # shifting by a real value keeps constants exact
        for i in range(size):
            shifted[j, i] = column[i] - origin if present[i] > 0 else 0.0
            total += shifted[j, i]
        sums[j] = total
        for m in range(j, -1, -1):
            total = 0.0
            for i in range(size):
                total += shifted[j, i] * shifted[m, i]
            total -= sums[j] * sums[m] / n
            if m == j:
                scales[j] = 1 / math.sqrt(total) if total > 0 else 0.0
            block[j, m] = total * scales[j] * scales[m]
    if k == 0 and scales[0] * scales[1] == 0:
        return 0.0, 1.0
    return _fisher(block, k, n, tiny)
