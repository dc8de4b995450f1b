"""DirectLiNGAM's order (Shimizu and others 2011), and sparse linear fits within an order."""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np
from scipy.linalg import blas

from causalci.numerics.entropy import COLLINEAR, entropy_influence, negentropy
from causalci.numerics.lasso import adaptive_lasso, least_squares
from causalci.ordering.measures import Measure
from causalci.ordering.rules import Rules
from causalci.ordering.sensors import NOISE_SHARE
from causalci.progress import Progress

JITTER = 1e-11  # lets exactly collinear columns through a Cholesky factorisation
TWINS = 0.9  # residuals this correlated differ too little for a measure to be sure of their order


class LinearModel:
    """Complete, non-constant rows of `values`, which are variables."""

    def __init__(self, values: np.ndarray, rules: Rules) -> None:
        self._values, self.rules, self.n = values, rules, values.shape[1]
        self._means = values.mean(axis=1)
        self.spreads = np.array([row.std() for row in values])
        rows = self.standardised(range(len(values)))
        self.correlation = rows @ rows.T / self.n + JITTER * np.eye(len(rows))
        self._chosen: dict[tuple[int, frozenset[int]], list[int]] = {}

    def standardised(self, nodes: Iterable[int]) -> np.ndarray:
        nodes = list(nodes)
        rows = self._values[nodes]
        rows -= self._means[nodes, None]
        rows /= self.spreads[nodes, None]
        return rows

    def find_order(self, measure: Measure, progress: Progress) -> list[int]:
        """Take the most exogenous variable, regress it out of the others, and repeat."""
        size = len(self.correlation)
        rows, correlation = self.standardised(range(size)), self.correlation.copy()
        left, waiting = np.ones(size), np.ones(size, dtype=bool)
        order: list[int] = []
        twins: list[tuple[int, int]] = []
        progress.stage("Ordering", size)
        for _ in range(size):
            free, live = self.rules.free(waiting), waiting & (left > COLLINEAR)
            candidates = np.flatnonzero(free & ~live if (free & ~live).any() else free)
            root, alive = int(candidates[0]), np.flatnonzero(live)
            if len(candidates) > 1 and live[root]:
                root = measure.root(rows, correlation, alive, free[alive])
            order.append(root)
            waiting[root] = False
            if live[root]:
                r = correlation[root] * (live & waiting)
                twins += [(root, twin) for twin in np.flatnonzero(np.abs(r) > TWINS).tolist()]
                scale = 1 / np.sqrt(np.maximum(1 - r * r, JITTER))
                correlation -= np.outer(r, r)
                correlation *= np.outer(scale, scale)
                left /= scale**2
                for i in np.flatnonzero(r).tolist():
                    blas.dscal(scale[i], blas.daxpy(rows[root], rows[i], a=-r[i]))
            progress.advance()
        return self._simplified(order, twins)

    def _simplified(self, order: list[int], twins: list[tuple[int, int]]) -> list[int]:
        """Of a cause and its near-copies, put first the one that needs the fewest edges.

        If that is a draw and the residuals have no clear view, a fork beats a chain of copies.
        """
        for _, twin in twins[: 4 * len(order)]:
            group = {first for first, other in twins if other == twin}
            start, end = min(map(order.index, group)), order.index(twin)
            if start < end and self.rules.allows_before(twin, order[start:end]):
                moved = [*order[:start], twin, *order[start:end], *order[end + 1 :]]
                gain = sum(
                    self.bic(order[k], order[:k]) - self.bic(moved[k], moved[:k])
                    for k in range(start, end + 1)
                ) / math.log(self.n)
                if gain > 0.5 or (
                    gain > -0.5
                    and self._chained(moved) < self._chained(order)
                    and self.lead(order[start], twin, self.parents(order[start], order[:start])) < 3
                ):
                    order = moved
        return order

    def _chained(self, order: list[int]) -> int:
        """How many sensors need another sensor as a parent."""
        sensors = self.sensors(order)
        return sum(
            self.bic(v, [u for u in order[:k] if not sensors[u]])
            > self.bic(v, order[:k]) + math.log(self.n)
            for k, v in enumerate(order)
            if sensors[v]
        )

    def lead(self, cause: int, effect: int, shared: Sequence[int]) -> float:
        """By how many standard errors this direction's residuals beat the reverse's."""
        gap, influence = 0.0, np.zeros(self.n)
        families = (cause, ()), (effect, (cause,)), (effect, ()), (cause, (effect,))
        for sign, (node, more) in zip((1, 1, -1, -1), families):
            residuals = self.residuals(node, [*shared, *more])
            if (spread := residuals.std()) < 1e-4:
                return 0.0
            gap += sign * float(negentropy(residuals / spread))
            influence += sign * entropy_influence(residuals / spread)
        return gap * self.n / float(np.linalg.norm(influence))

    def bic(self, node: int, earlier: Collection[int]) -> float:
        """Of the sparse regression on some of the `earlier` variables."""
        parents = self.trimmed_parents(node, earlier)
        return self.n * math.log(self.fit(node, parents)[1]) + math.log(self.n) * len(parents)

    def trimmed_parents(self, node: int, earlier: Collection[int]) -> list[int]:
        """`parents`, less those that a refit does not need.

        Among near-copies, the lasso takes in extra ones just to make up for its own shrinkage.
        """
        parents = list(self.parents(node, earlier))
        while parents:
            slopes, errors = self.effects(node, parents)
            worth = np.where(self.rules.required[parents, node], np.inf, (slopes / errors) ** 2)
            if worth.min() > math.log(self.n):
                break
            del parents[worth.argmin()]
        return parents

    def sensors(self, order: Sequence[int]) -> np.ndarray:
        """Which variables the earlier ones determine almost without noise."""
        factor = np.linalg.cholesky(self.correlation[np.ix_(order, order)])
        return factor.diagonal()[np.argsort(order)] ** 2 < NOISE_SHARE

    def parents(self, node: int, earlier: Collection[int]) -> list[int]:
        """The adaptive lasso's choice among the earlier variables that the knowledge allows."""
        key = node, frozenset(earlier)
        if key not in self._chosen:
            kept = self.lasso(node, self.rules.possible(node, sorted(earlier)))
            self._chosen[key] = sorted({*kept, *self.rules.required_parents(node)})
        return self._chosen[key]

    def lasso(self, node: int, candidates: Sequence[int]) -> list[int]:
        index = np.array(candidates, dtype=int)
        gram, products = self.correlation[index[:, None], index], self.correlation[node, index]
        return index[adaptive_lasso(gram, products, self.n)].tolist()

    def fit(self, node: int, parents: Sequence[int]) -> tuple[np.ndarray, float]:
        """Standardised slopes, and the share of the variance that they leave."""
        index = np.array(parents, dtype=int)
        products = self.correlation[node, index]
        slopes = least_squares(self.correlation[index[:, None], index], products)
        return slopes, max(1 + JITTER - float(slopes @ products), JITTER)

    def effects(self, node: int, parents: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Slopes in the data's units, and their standard errors."""
        index = np.array(parents, dtype=int)
        slopes, left = self.fit(node, parents)
        inverse = least_squares(self.correlation[index[:, None], index], np.eye(len(index)))
        errors = np.sqrt(inverse.diagonal() * left / (self.n - len(index) - 1))
        units = self.spreads[node] / self.spreads[index]
        return slopes * units, errors * units

    def residuals(self, node: int, parents: Sequence[int]) -> np.ndarray:
        """In standard deviations of the variable."""
        return np.append(1.0, -self.fit(node, parents)[0]) @ self.standardised([node, *parents])
