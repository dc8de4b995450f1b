"""The adaptive regression: select from a dictionary, and let it grow from what is left over."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from causalci.numerics.ranks import distinct, order
from causalci.regression.design import Design
from causalci.regression.dictionary import FEW_VALUES, axis_of, factors_of
from causalci.regression.pursuit import RidgeFinder
from causalci.regression.screens import best_split, product_scores, sharpest_jump, unit_rows
from causalci.table.sample import standardised
from causalci.table.table import Column

# Thresholds are in residual variances, so they read as χ² values.
HURDLE = 6.5  # for a term to be selected
STEP, JUMP, PRODUCT, TANGLED = 15.0, 12.0, 10.0, 15.0  # for a pattern to be offered
ROUNDS = 4
ROWS_A_TERM = 15
PRODUCTS_A_ROUND = 12
MAX_AXES = 160  # bounds memory, at five bytes a row each


class AdaptiveRegression:
    """Regresses several targets on the same terms of `z`, none of whose columns is constant.

    Targets are rows; those before `split` belong to x and the rest to y. Selecting for both at
    once finds the shared structure that would otherwise pass for dependence.
    """

    def __init__(self, z: Sequence[Column], hurdle: float = HURDLE) -> None:
        self.z, self.n, self.hurdle = z, len(z[0].values), hurdle
        self.design = Design(self.n, [column.derived(axis_of) for column in z])
        self._numeric = [column for column in z if column.levels <= 2]
        self._fine = {axis: column for axis, column in enumerate(z) if column.derived(_is_fine)}
        self._factors = [column.derived(factors_of) for column in z] if len(z) > 1 else []
        self._tried: set[tuple[object, ...]] = set()
        if len(z) > 1:
            self._add_contrasts()
            self._add_strata()

    @property
    def n_terms(self) -> int:
        return len(self.design.chosen)

    def fit(self, targets: np.ndarray, split: int) -> np.ndarray:
        """The residuals."""
        design = self.design
        # The best of several targets' gains is larger by chance alone.
        self.hurdle += 1.5 * math.log(split * max(len(targets) - split, 1))
        residuals = self._fit_steps(targets, split, design.fit(targets, split, self.hurdle))
        for turn in range(ROUNDS):
            known, before = design.n_terms, design.squares
            units = unit_rows(residuals)
            self._add_jumps(units)
            if len(self.z) > 1:
                tangled = self._add_products(units)
                if tangled and turn < 2 and len(self._numeric) > 2:
                    self._add_ridges(leading(residuals if turn else targets, split))
                elif turn == 0 and len(self._fine) > 2:
                    self._add_linear_indices(leading(targets, split))
                # Curves of an overfitted fit would sharpen it until it reproduced discrete targets.
                if turn == 0 or (tangled and self.n_terms * ROWS_A_TERM < self.n):
                    for fitted in leading(targets - residuals, split):
                        design.add_curve(fitted)
            if design.n_terms == known:
                break
            residuals = design.fit(targets, split, self.hurdle)
            gain = self.n * (1 - design.squares / before).sum()
            if gain < STEP * len(targets) or design.n_axes > MAX_AXES:
                break
        return residuals

    def remove(self, features: np.ndarray, split: int) -> np.ndarray:
        """Residuals of further targets, on the terms so far and any more that they need."""
        return self.design.fit(features, split, self.hurdle + 3.5, keep=True)

    def project(self, features: np.ndarray) -> np.ndarray:
        """Residuals of further targets, on the terms so far and no others."""
        return self.design.trial(features, len(features), np.inf, self.design.chosen)[0]

    def _is_new(self, *key: object) -> bool:
        known = key in self._tried
        self._tried.add(key)
        return not known

    def _add_contrasts(self) -> None:
        """What tells two correlated columns apart is hard to see in either of them."""
        pairs = combinations([column.derived(standardised) for column in self._numeric], 2)
        close = [(r, a, b) for a, b in pairs if abs(r := a @ b / self.n) > 0.6]
        for r, a, b in sorted(close, key=lambda item: -abs(item[0]))[: 3 * len(self.z)]:
            self.design.add_curve(a - np.sign(r) * b)

    def _add_strata(self) -> None:
        """One indicator for each combination of the few-valued columns, if there is room."""
        stratum, count, used = 0, 1, 0
        for values, rows, _ in (column.derived(distinct) for column in self.z):
            if len(values) <= FEW_VALUES and count * len(values) <= min(100, self.n / 5):
                stratum, count, used = stratum * len(values) + rows, count * len(values), used + 1
        if used > 1:
            self.design.add(axis_of(Column("strata", np.asarray(stratum, dtype=float), count)))

    def _fit_steps(self, targets: np.ndarray, split: int, residuals: np.ndarray) -> np.ndarray:
        """Exact thresholds, alone and within either side of another column's threshold."""
        design, everyone = self.design, np.ones(self.n, dtype=bool)
        steps: dict[int, tuple[int, np.ndarray]] = {}
        taken: list[tuple[int, np.ndarray]] = []
        for _ in range(3):
            known = design.n_terms
            for axis, column in self._fine.items():
                scan = design.component(axis), residuals, design.squares, column.derived(order)
                gain, cut, smooth = best_split(*scan, column.values, everyone)
                if gain > max(STEP, 0.85 * smooth) and self._is_new(column, cut):
                    steps[design.n_terms] = axis, column.values > cut
                    design.add_line(column.values > cut)
                for side in (
                    s for other, step in taken[:3] if other != axis for s in (step, ~step)
                ):
                    gain, cut, _ = best_split(*scan, column.values, side)
                    if gain > STEP and design.n_axes < MAX_AXES / 2:
                        design.add_line(side & (column.values > cut))
                        design.add_line(column.values > cut)
            if design.n_terms == known:
                break
            residuals = design.fit(targets, split, self.hurdle)
            taken = [step for term, step in steps.items() if term in design.chosen]
            if design.chosen.max(initial=-1) < known:
                break
        for _, step in taken:
            self._add_factor(step)
        return residuals

    def _add_jumps(self, units: np.ndarray) -> None:
        """Thresholds that sit on top of a curve."""
        window = max(3, int(0.4 * self.n ** (2 / 3)))
        for column in self._fine.values():
            score, cut = sharpest_jump(units, column.derived(order), column.values, window)
            if score > JUMP + 1.5 * len(units) and self._is_new(column, cut):
                self.design.add_line(column.values > cut)
                if score > 2 * JUMP:
                    self._add_factor(column.values > cut)

    def _add_factor(self, step: np.ndarray) -> None:
        if self._factors:
            self._factors.append((step - step.mean()).astype(np.float32)[None])

    def _add_products(self, units: np.ndarray) -> bool:
        """Offer the best products of two columns' factors; True if one is clearly needed."""
        factors = np.concatenate(self._factors)
        owner = np.array([i for i, part in enumerate(self._factors) for _ in range(len(part))])
        scores = product_scores(units, factors, owner).ravel()
        chance = 1.5 * len(units) + 2.0 * max(len(units) - 2, 0)  # indicators move together
        good = np.flatnonzero(scores > PRODUCT + chance)
        tangled = False
        for rank, best in enumerate(good[np.argsort(-scores[good])[:PRODUCTS_A_ROUND]]):
            a, b = divmod(best, len(factors))
            self.design.add_line(factors[a] * factors[b])
            if scores[best] > TANGLED + chance:
                tangled = True
                pair = [self._fine[i] for i in owner[[a, b]] if i in self._fine]
                if len(pair) == 2 and rank < 6 and self._is_new(*pair):
                    first, second = (column.derived(standardised) for column in pair)
                    self.design.add_curve(first + second)  # creases, as in max(a, b)
                    self.design.add_curve(first - second)
                    self.design.add_line(
                        first * pair[1].derived(_squashed)
                    )  # effects that level off
                    self.design.add_line(second * pair[0].derived(_squashed))
        return tangled

    def _add_linear_indices(self, targets: list[np.ndarray]) -> None:
        z = np.array([column.derived(standardised) for column in self._fine.values()])
        slopes = np.linalg.solve(z @ z.T + 1e-6 * self.n * np.eye(len(z)), z @ np.array(targets).T)
        for index in slopes.T @ z:
            self.design.add_curve(index)

    def _add_ridges(self, targets: list[np.ndarray]) -> None:
        finder = RidgeFinder(np.array([column.derived(standardised) for column in self._numeric]))
        for target in targets:
            for index, slope in finder.find(target):
                self.design.add_curve(index)
                if self.design.n_axes < MAX_AXES / 2:
                    for coordinate in finder.z:  # lets the fit turn the direction a little further
                        self.design.add_line(slope * coordinate)


def leading(rows: np.ndarray, split: int) -> list[np.ndarray]:
    """Up to three of x's rows and three of y's."""
    return [*rows[:split][:3], *rows[split:][:3]]


def _squashed(column: Column) -> np.ndarray:
    return np.tanh(column.derived(standardised)).astype(np.float32)


def _is_fine(column: Column) -> bool:
    return not column.levels and len(column.derived(distinct)[0]) > FEW_VALUES
