"""G² against the null of its own margins, for p-values far out in the tail of thin tables.

Where cells expect under a few rows, χ² and G² give p-values such as 1e-20 to true independences.
One test in a thousand is wrong, which a search survives and a check of thousands does not.
"""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from causalci.citests.base import CITest
from causalci.citests.result import CIResult
from causalci.table.sample import Sample

CELLS_DRAWN = 200_000


class MatchedGSquared(CITest):
    """G², referred to a shifted χ² with the mean and variance of tables that share its margins.

    The χ² is not rescaled: however thin the table, the tail of G² falls off as exp(-G²/2).
    """

    name = "g2, matched to the margins"
    multivariate = False

    def compute(self, sample: Sample, seed: int) -> CIResult:
        counts = _informative_strata(sample)
        if not len(counts):
            return CIResult(0.0, 1.0, sample.n)
        rows, columns = counts.sum(axis=2), counts.sum(axis=1)
        draws = int(np.clip(CELLS_DRAWN // counts.size, 200, 2000))
        null = _draw_cell_terms(rows, columns, draws, np.random.default_rng(seed))
        observed = _term(counts).sum()
        dof = max(null.var(axis=0, ddof=1).sum() / 2, 1.0)
        pvalue = chdtrc(dof, max(observed - null.mean(axis=0).sum() + dof, 0.0))
        margins = _term(rows).sum() + _term(columns).sum() - _term(rows.sum(axis=1)).sum()
        return CIResult(observed - margins, pvalue, sample.n)


def _term(counts: np.ndarray) -> np.ndarray:
    return 2 * xlogy(counts, counts)


def _informative_strata(sample: Sample) -> np.ndarray:
    """(strata, x, y) counts, for the combinations of z in which both x and y vary."""
    stratum = np.zeros(sample.n, dtype=np.int64)
    for column in sample.z:
        codes, labels = pd.factorize(column.values)
        stratum = pd.factorize(stratum * len(labels) + codes)[0]
    index = stratum, pd.factorize(sample.x[0].values)[0], pd.factorize(sample.y[0].values)[0]
    shape = [int(part.max()) + 1 for part in index]
    counts = np.bincount(np.ravel_multi_index(index, shape), minlength=np.prod(shape))
    counts = counts.reshape(shape)
    return counts[(counts.any(axis=1).sum(axis=1) > 1) & (counts.any(axis=2).sum(axis=1) > 1)]


def _draw_cell_terms(
    rows: np.ndarray, columns: np.ndarray, draws: int, rng: np.random.Generator
) -> np.ndarray:
    """(draws, strata): the cells' part of G², in random tables with these margins."""
    left = np.repeat(columns.T[:, None], draws, axis=1)  # what each column has yet to hand out
    total = np.zeros(left.shape[1:])
    for row in rows.T[:-1]:
        wanted, beyond = np.broadcast_to(row, total.shape), left.sum(axis=0)
        for stock in left:
            beyond = beyond - stock
            cell = rng.hypergeometric(stock, beyond, wanted) if beyond.any() else wanted
            total += _term(cell)
            stock -= cell
            wanted = wanted - cell
    return total + _term(left).sum(axis=0)
