"""Additive-noise fits of a variable to its parents, and what they say about an edge's direction.

The dependence among all residuals is, up to a constant, the sum of their entropies (Nowzohour and
Bühlmann 2016), so that sum ranks the directions that a set of edges can take.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from causalci.citests.adaptive import Adaptive
from causalci.numerics.entropy import entropy_influence, negentropy
from causalci.numerics.ranks import blurred
from causalci.regression.adaptive import AdaptiveRegression
from causalci.regression.estimators import residuals_of
from causalci.table.sample import Sample
from causalci.table.table import Column, Table

SEARCH_ROWS, VERDICT_ROWS = 2_000, 10_000
CHECK_ROWS = 1_000  # with more, the check would reject for flaws too small to matter
FEWEST_ROWS = 20
LEAST_GAP = 6.0  # in log-likelihood; normal linear pairs pass it less than once in a hundred
CHECK_ALPHA = 0.001
HURDLE = 10.0  # above the tests': here a term chosen by chance would pass for evidence


@dataclass(frozen=True)
class Verdict:
    """On cause -> effect: its lead in log-likelihood, and each direction's residual check."""

    gap: float
    stderr: float
    pvalue: float
    reverse_pvalue: float

    @property
    def reversed(self) -> "Verdict":
        return Verdict(-self.gap, self.stderr, self.reverse_pvalue, self.pvalue)

    @property
    def leads(self) -> bool:
        return self.gap > max(LEAST_GAP, self.stderr)

    @property
    def decided(self) -> bool:
        """It leads, and its residuals pass the check or fail it far less than the reverse's."""
        if self.leads:
            return self.pvalue > CHECK_ALPHA or self.pvalue**3 > self.reverse_pvalue
        return self.checks_decide

    @property
    def checks_decide(self) -> bool:
        """The entropies are approximate, so checks that plainly favour it settle a near draw."""
        plain = self.pvalue > 0.05 and self.reverse_pvalue < CHECK_ALPHA
        return plain and self.gap > -2 * self.stderr

    def reason(self, cause: str, effect: str) -> str:
        lead = f"{self.gap:.1f} ± {self.stderr:.1f} in log-likelihood"
        checks = f"independence p = {self.pvalue:.2g}, against {self.reverse_pvalue:.2g}"
        if not self.leads and not self.decided:
            return f"the residuals fit both directions about as well ({lead})"
        if not self.decided:
            return (
                f"even the direction that fits better leaves dependent residuals ({checks}), "
                "as with a hidden cause or noise that is not additive"
            )
        return (
            f"regressing {effect} on {cause} leaves more independent residuals than the reverse "
            f"({checks}; a lead of {lead})"
        )


class Mechanisms:
    """Fits on at most `most_rows` random rows, each on those that are complete for it."""

    def __init__(self, table: Table, regressor: Any, seed: int, most_rows: int) -> None:
        if table.n_rows > most_rows:
            rows = np.random.default_rng(seed).choice(table.n_rows, most_rows, replace=False)
            table = table.take(np.sort(rows))
        self.table, self._regressor, self._seed = table, regressor, seed
        self._scores: dict[tuple[int, frozenset[int]], float] = {}

    def residuals(self, node: int, parents: Collection[int]) -> np.ndarray:
        """In standard deviations of the variable, and NaN on incomplete rows."""
        return self._fit(node, parents)[0]

    def _fit(self, node: int, parents: Collection[int]) -> tuple[np.ndarray, int]:
        table, family = self.table, [node, *sorted(parents)]
        target, *z = table.columns(family)
        if len(target.values) < FEWEST_ROWS + 2 * len(z) or target.constant:
            if parents:
                return self._fit(node, ())
            if target.constant:
                return np.zeros(table.n_rows), 0
        values = (target.values - target.values.mean())[None] / table.column(node).derived(_spread)
        z, terms = [column for column in z if not column.constant], 0
        if z and self._regressor == "adaptive":
            regression = AdaptiveRegression(z, HURDLE)
            # Left to selection, the slopes of a linear model would fit better one way by chance.
            regression.design.insist([axis for axis, column in enumerate(z) if not column.levels])
            values, terms = regression.fit(values, 1), regression.n_terms
        elif z:
            values, terms = residuals_of(self._regressor, values, z, self._seed)
        if values.size == table.n_rows:
            return values[0], terms
        padded = np.full(table.n_rows, np.nan)
        padded[~np.isnan(table.values[family]).any(axis=0)] = values[0]
        return padded, terms

    def score(self, node: int, parents: frozenset[int]) -> float:
        """The residual's entropy up to a constant, plus a price for each term."""
        if (node, parents) not in self._scores:
            self._scores[node, parents] = _entropy(*self._fit(node, parents))
        return self._scores[node, parents]

    def judge(self, cause: int, effect: int, context: frozenset[int]) -> Verdict:
        """Compare the two directions of one edge, with both ends also regressed on `context`.

        For linear effects and normal noise the two are then the same model, whatever the graph.
        """
        families = [(effect, {cause}), (cause, {effect}), (cause, set()), (effect, set())]
        fits = [self._fit(node, context | more) for node, more in families]
        gap, influence = 0.0, np.zeros(self.table.n_rows)
        for sign, (residuals, terms) in zip((-1, 1, -1, 1), fits):
            present = ~np.isnan(residuals)
            gap += sign * _entropy(residuals, terms)
            influence[present] += (
                sign * entropy_influence(_unit(residuals[present])) / present.sum()
            )
        n = self.table.complete_rows([cause, effect, *context])
        checks = self.independence(fits[0][0], cause), self.independence(fits[1][0], effect)
        return Verdict(n * gap, n * float(np.linalg.norm(influence)), *checks)

    def independence(self, residuals: np.ndarray, node: int) -> float:
        """The p-value for the residuals being independent of a variable."""
        values = self.table.values[node]
        rows = np.flatnonzero(~np.isnan(residuals + values))
        rows = rows[:: math.ceil(len(rows) / CHECK_ROWS) or 1]
        if len(rows) < FEWEST_ROWS or residuals[rows].std() < 1e-5 or not np.ptp(values[rows]):
            return 1.0
        x, y = Column("", blurred(residuals[rows], values[rows])), Column("", values[rows])
        return max(Adaptive().compute(Sample([x], [y], []), 0).pvalue, 1e-300)


def _spread(column: Column) -> float:
    return float(np.nanstd(column.values))


def _unit(residuals: np.ndarray) -> np.ndarray:
    return residuals / (residuals.std() + 1e-6)


def _entropy(residuals: np.ndarray, terms: int) -> float:
    residuals = residuals[~np.isnan(residuals)]
    n, spread = len(residuals), float(residuals.std())
    shape = float(negentropy(residuals / spread)) if spread > 1e-5 else 0.0
    return math.log(max(spread, 1e-5)) - shape + terms * max(math.log(n), HURDLE) / (2 * n)
