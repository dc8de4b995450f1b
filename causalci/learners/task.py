"""A query as a learning task: predict y from x and z, with stand-ins for x under the null."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from causalci.learners.features import expand, unit_scale
from causalci.numerics.local_permutation import LocalPermutation
from causalci.regression.whitening import Whitened, whiten
from causalci.table.sample import Sample, numeric_matrix
from causalci.table.table import Column

PERMUTATIONS = ("local", "categories", "free")
CELL_ROWS = 32  # a larger cell of similar rows is halved
MAX_HALVINGS = 10
LEADING = 12  # so many of x's fits, and of y's, say which rows are alike
LEAST_PROBABILITY = 0.005
SPREAD_WEIGHT = 0.6


@dataclass
class Numbers:
    """An outcome that the learner sees as `targets`, (outputs, rows), and a metric in its units."""

    targets: np.ndarray
    centre: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0
    classes = None

    def scored(self, rows: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The actual and the predicted values: (rows,), or (rows, outputs) for several."""
        pair = self.targets.take(rows, axis=1), predictions
        actual, predicted = ((part * self.scale + self.centre).T for part in pair)
        return (actual, predicted) if len(predictions) > 1 else (actual[:, 0], predicted[:, 0])


@dataclass
class Classes:
    """A categorical outcome. `targets` are its indicators, less `given_z` if that is known.

    Of two classes only the second has a row.
    """

    targets: np.ndarray
    classes: np.ndarray
    given_z: np.ndarray | None = None  # (classes, rows) of probabilities

    def scored(self, rows: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The classes, and (rows, classes) of probabilities."""
        if self.given_z is None:
            odds = _both(predictions, 1.0).clip(1e-15)
        else:  # on the log scale, where a correction cannot carry a probability past 0 or 1
            steps = _both(predictions, 0.0) / self.given_z.mean(axis=1, keepdims=True)
            odds = self.given_z.take(rows, axis=1) * np.exp(steps.clip(-8, 8))
        return self.classes[rows], (odds / odds.sum(axis=0)).T


def _both(rows: np.ndarray, total: float) -> np.ndarray:
    return np.concatenate([total - rows, rows]) if len(rows) == 1 else rows


def indicators(classes: np.ndarray) -> np.ndarray:
    levels = np.arange(classes.max() + 1)
    return (classes == levels[int(len(levels) == 2) :, None]).astype(float)


@dataclass
class Task:
    """`x` and `z` are (features, rows). Under the null, x is exchangeable within `strata`."""

    x: np.ndarray
    z: np.ndarray
    outcome: Numbers | Classes
    strata: np.ndarray

    @property
    def n(self) -> int:
        return len(self.strata)

    def shuffler(self, rng: np.random.Generator) -> LocalPermutation:
        return LocalPermutation(np.empty((self.n, 0)), self.n, rng, self.strata)


@dataclass
class Recipe:
    """How tasks are made of one sample; its regression on z is done once, on all the rows."""

    sample: Sample
    prewhiten: bool
    as_classes: bool = False  # y is one categorical column, to be scored as such
    whiten_outcome: bool = True  # off for a classifier, which must see the classes themselves
    permutation: str = "local"
    degree: int = 1
    interactions: bool = False
    spread: bool = True  # a prewhitened number's size is predicted along with it

    def __post_init__(self) -> None:
        self._white = whiten(self.sample) if self.prewhiten else None

    def task(self, rows: np.ndarray) -> Task:
        sample, white = self.sample, self._white
        z = expand(sample.z, rows, self.degree, self.interactions)
        if white is None:
            x, likeness = expand(sample.x, rows), _likeness(sample.z, rows)
        else:
            x, likeness = unit_scale(white.scaled[: white.split, rows]), _fits(white)[:, rows]
            if sample.z:
                z = np.concatenate([z, unit_scale(white.fitted[[0, white.split]][:, rows])])
                z /= np.sqrt(len(z))  # in a distance, all of z counts as much as one column of x
                likeness = np.concatenate([likeness, 0.05 * expand(sample.z[:LEADING], rows)])
        if self.permutation == "local":
            strata = _cells(likeness)
        else:
            kept = [c.values[rows] for c in sample.z if c.levels and self.permutation != "free"]
            strata = np.zeros(len(rows), dtype=np.intp)
            for codes in kept:
                strata = np.unique(strata * (codes.max() + 1) + codes, return_inverse=True)[1]
        return Task(x, z, self._outcome(rows), strata)

    def _outcome(self, rows: np.ndarray) -> Numbers | Classes:
        white, y = self._white, self.sample.y
        if white is None or not self.whiten_outcome:
            if self.as_classes:
                classes = y[0].values.astype(np.intp)
                return Classes(indicators(classes).take(rows, axis=1), classes[rows])
            values = numeric_matrix(y, scale=False).T
            centre, scale = values.mean(axis=1, keepdims=True), values.std(axis=1, keepdims=True)
            targets = ((values - centre) / scale).take(rows, axis=1)
            return Numbers(targets, centre, scale) if len(values) == 1 else Numbers(targets)
        own = slice(white.split, None)
        if self.as_classes:
            flags = white.targets[own] > 0
            fit = flags - white.residuals[own] * flags.std(axis=1, keepdims=True)
            given_z = _both(fit, 1.0).clip(LEAST_PROBABILITY)
            given_z = (given_z / given_z.sum(axis=0))[:, rows]
            classes = _both(flags.astype(float), 1.0).argmax(axis=0)[rows]
            targets = flags[:, rows] - given_z[-len(flags) :]
            return Classes(np.ascontiguousarray(targets), classes, given_z)
        targets, numeric = white.scaled[own].copy(), ~white.binary[own]
        # Drawn in, so that a few outliers cannot make up the squared error; z then goes again.
        sizes = np.abs(targets[numeric]).mean(axis=1, keepdims=True)
        level = np.where(sizes > 1e-7, targets[numeric], 0.0) / np.maximum(sizes, 1e-7)
        targets[numeric] = level / np.sqrt(1 + level**2 / 16)
        count = len(targets)
        if self.spread:
            targets = np.concatenate([targets, np.abs(targets[numeric]) ** 1.5])
        targets = unit_scale(white.remove(unit_scale(targets), 0).take(rows, axis=1))
        targets[count:] *= SPREAD_WEIGHT
        return Numbers(targets / np.sqrt((targets**2).mean() or 1.0))


def _likeness(z: list[Column], rows: np.ndarray) -> np.ndarray:
    """Categories weigh so much that they are told apart first."""
    blocks = [expand([column], rows) * (100 if column.levels else 1) for column in z]
    return np.concatenate([np.empty((0, len(rows))), *blocks])


def _fits(white: Whitened) -> np.ndarray:
    """What z says of x and y: the ways in which their residuals' law can still vary with z."""
    kept = [*range(white.split)[:LEADING], *range(white.split, len(white.binary))[:LEADING]]
    spreads = [] if white.spreads is None else [np.log(white.spreads[kept])]
    return np.concatenate([white.fitted[kept], *spreads]).round(9)


def _cells(points: np.ndarray) -> np.ndarray:
    """Group rows by halving each cell at the mean of the coordinate that varies most in it."""
    everyone = np.arange(points.shape[1])
    cell = np.zeros_like(everyone)
    squares = points**2
    for _ in range(MAX_HALVINGS if len(points) else 0):
        sizes = np.bincount(cell)
        if sizes.max() <= CELL_ROWS:
            break
        means = np.array([np.bincount(cell, row) for row in points]) / sizes
        variances = np.array([np.bincount(cell, row) for row in squares]) / sizes - means**2
        widest = variances.round(9).argmax(axis=0)
        middle = means[widest, np.arange(len(sizes))] + np.where(sizes > CELL_ROWS, 1e-7, np.inf)
        cell = 2 * cell + (points[widest[cell], everyone] > middle[cell])
        cell = (np.cumsum(np.bincount(cell) > 0) - 1)[cell]
    return cell
