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
def _partial(block: np.ndarray, k: int | np.int64, tiny: float) -> float:
    """Sweep the first k variables out of a correlation matrix's lower triangle, in place."""
    one = np.uint64(1)  # unsigned indices spare the check for negative ones
    x, y = np.uint64(k), np.uint64(k + 1)
    for p in range(x):
        inverse = 1 / block[p, p] if block[p, p] > tiny else 0.0  # 0: it repeats earlier ones
        for i in range(p + one, y + one):
            slope = block[i, p] * inverse
            for j in range(p + one, i + one):
                block[i, j] -= slope * block[j, p]
    r = block[y, x] / math.sqrt(block[x, x] * block[y, y])
    return math.nan if min(block[x, x], block[y, y]) < tiny else max(min(r, 1 - 1e-15), 1e-15 - 1)


@kernel
def _z(r: float, spare_rows: float) -> float:
    return 0.5 * math.sqrt(spare_rows - 3) * math.log((1 + r) / (1 - r))


@kernel
def _pvalue(z: float) -> float:
    return 1e-300 if abs(z) >= 37 else math.erfc(abs(z) * math.sqrt(0.5))


@kernel
def _fisher(block: np.ndarray, k: int, n: int, tiny: float) -> tuple[float, float]:
    z = _z(_partial(block, k, tiny), float(n - k))
    return z, _pvalue(z)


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
        a, b, k = np.uint32(x[q]), np.uint32(y[q]), np.int64(0)
        for j in range(given.shape[1]):
            k += given[q, j] >= 0
        for i in range(k):
            c = np.uint32(given[q, i])
            for j in range(i + 1):
                block[i, j] = correlation[c, np.uint32(given[q, j])]
            block[np.uint64(k), i] = correlation[a, c]
            block[np.uint64(k + 1), i] = correlation[b, c]
        block[k, k] = block[k + 1, k + 1] = 1.0
        block[k + 1, k] = correlation[a, b]
        statistics[q], pvalues[q] = _partial(block, k, tiny), n - k
    # In loops of their own, one query's slow steps overlap with the next one's.
    for q in range(len(x)):
        statistics[q] = _z(statistics[q], pvalues[q]) if pvalues[q] >= spare else math.nan
    for q in range(len(x)):
        pvalues[q] = _pvalue(statistics[q])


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
