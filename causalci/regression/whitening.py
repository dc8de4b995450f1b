"""Prewhitening: replace x and y by what z leaves of them.

For fixed functions m and s, (x - m(z)) / s(z) is independent of y given z exactly when x is. Most
of the dependence on z, which is what miscalibrates nonparametric tests, is gone.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from causalci.errors import determined
from causalci.numerics.ranks import distinct, normal_scores
from causalci.regression.adaptive import HURDLE, AdaptiveRegression
from causalci.regression.estimators import residuals_of
from causalci.table.sample import Sample, standardised
from causalci.table.screening import DETERMINED
from causalci.table.table import Column

MAX_INDICATORS = 12
SPREAD_HURDLE = 16.0


@dataclass
class Whitened:
    """One row for each number or category indicator of x, then of y from `split` on."""

    targets: np.ndarray
    residuals: np.ndarray
    spreads: np.ndarray | None  # each row's relative noise level, if that varies with z
    binary: np.ndarray
    split: int
    regression: AdaptiveRegression | None
    other_terms: int = 0  # used by a regressor other than the adaptive one

    @property
    def scaled(self) -> np.ndarray:
        return self.residuals if self.spreads is None else self.residuals / self.spreads

    @property
    def bounded(self) -> np.ndarray:
        """`scaled`, at a typical size of 1 and squeezed so that outliers cannot dominate."""
        rows = self.scaled
        rows = rows / (1.25 * np.abs(rows).mean(axis=1, keepdims=True) + 1e-200)
        return np.where(self.binary[:, None], self.residuals, rows / np.sqrt(1 + rows**2 / 12))

    @property
    def fitted(self) -> np.ndarray:
        return self.targets - self.residuals

    @property
    def n_terms(self) -> int:
        return self.regression.n_terms if self.regression else self.other_terms

    def remove(self, features: np.ndarray, split: int) -> np.ndarray:
        """What z leaves of centred features, of which those before `split` are x's."""
        return self.regression.remove(features, split) if self.regression else features


def is_discrete(column: Column) -> bool:
    return bool(column.levels) or len(column.derived(distinct)[0]) <= 2


def _forms(column: Column) -> tuple[np.ndarray, float]:
    """Standardised indicators; or normal scores and values, with the values' handicap for shape.

    Past MAX_INDICATORS categories, the rarer ones share indicators.
    """
    values, rows, _ = column.derived(distinct)
    if len(values) <= 2:
        return standardised(column)[None], 0.0
    if column.levels:
        group = np.argsort(np.argsort(-np.bincount(rows), kind="stable")) % MAX_INDICATORS
        flags = group[rows] == np.arange(min(len(values), MAX_INDICATORS))[:, None]
        return (flags - flags.mean(axis=1, keepdims=True)) / flags.std(axis=1, keepdims=True), 0.0
    forms = np.array([normal_scores(column), standardised(column)])
    return forms, float(forms[0] @ forms[1] / len(rows)) ** -4


def whiten(
    sample: Sample, rescale: bool = True, regressor: Any = "adaptive", seed: int = 0
) -> Whitened:
    """Only the adaptive regression can `rescale`: take normal scores, and model the spread too."""
    rescale = rescale and regressor == "adaptive"
    forms = [column.derived(_forms) for column in sample.x + sample.y]
    blocks = [(rows[:1] if rescale else rows[1:]) if handicap else rows for rows, handicap in forms]
    binary = np.array([not form[1] for form, rows in zip(forms, blocks) for _ in range(len(rows))])
    split = sum(map(len, blocks[: len(sample.x)]))
    if not sample.z:
        targets = np.concatenate(blocks)
        return Whitened(targets, targets, None, binary, split, None)

    if regressor != "adaptive":
        targets = np.concatenate(blocks)
        residuals, used = residuals_of(regressor, targets, sample.z, seed)
        _refuse_determined(sample, np.square(residuals).sum(axis=1), split)
        return Whitened(targets, residuals, None, binary, split, None, used)

    regression = AdaptiveRegression(sample.z, HURDLE + _rarity(sample))
    numeric = [i for i, (_, handicap) in enumerate(forms) if handicap and rescale]
    if numeric:  # each number goes in as it is or as normal scores, whichever z explains better
        both = np.concatenate([forms[i][0] for i in numeric])
        squares = regression.design.trial(both, len(both), HURDLE)[3].tolist()
        for i, scores, values in zip(numeric, squares[::2], squares[1::2]):
            if values * forms[i][1] < scores:
                blocks[i] = forms[i][0][1:]
    targets = np.concatenate(blocks)
    residuals = regression.fit(targets, split)
    _refuse_determined(sample, regression.design.squares, split)

    spreads = None
    if numeric:
        sizes = np.abs(residuals[~binary])
        sizes *= sample.n / (sizes.sum(axis=1, keepdims=True) + 1e-200)
        np.minimum(sizes, 5.0, out=sizes)
        misfit, terms, _, _ = regression.design.trial(sizes, len(sizes), SPREAD_HURDLE)
        if len(terms):
            spreads = np.ones_like(residuals)
            spreads[~binary] = np.maximum(sizes - misfit, 0.35)
    return Whitened(targets, residuals, spreads, binary, split, regression)


def _rarity(sample: Sample) -> float:
    """A handful of events can be singled out by terms that mean nothing, so these need more."""
    shares = (column.derived(distinct)[2] for column in sample.x + sample.y)
    events = [2 * sample.n * min(ranks[0], 1 - ranks[1]) for ranks in shares if len(ranks) == 2]
    return float(np.clip(120 / min(events) - 2, 0, 8)) if events else 0.0


def _refuse_determined(sample: Sample, squares: np.ndarray, split: int) -> None:
    for side, left in (sample.x, squares[:split]), (sample.y, squares[split:]):
        if max(left.tolist()) < DETERMINED * sample.n:
            raise determined(side[0].name, [column.name for column in sample.z])
