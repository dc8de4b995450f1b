"""The candidate terms that one column offers, as linear splines on shared knots.

A term is a row of values at the knots. Rows of data keep only their cell and their place in it,
so sums over the data cost the same however many terms there are.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from causalci.numerics.ranks import distinct
from causalci.table.table import Column

FEW_VALUES = 10
MAX_KNOTS = 128
FACTORS = 8  # functions of a column that may enter products


class Axis(NamedTuple):
    cell: np.ndarray  # (n,) uint8
    place: np.ndarray  # (n,) float32, from 0 at the cell's left knot to 1 at its right
    terms: np.ndarray  # (terms, knots)


def axis_of(column: Column) -> Axis:
    values, rows, ranks = column.derived(distinct)
    n = len(rows)
    if column.levels or len(values) <= 2:
        terms = np.eye(len(values)) if len(values) > 2 else np.array([[0.0, 1.0]])
        return _axis(np.arange(len(values)), np.arange(len(values)), rows, terms)

    values = (values - column.values.mean()) / column.values.std()
    scores = ndtri(ranks)
    knots = np.arange(len(values))
    if len(values) > (most := int(np.clip(3.6 * n ** (1 / 3), 16, MAX_KNOTS))):
        # Even steps along a blend of rank, normal score and value leave no region coarse.
        path = sum((v - v[0]) / (v[-1] - v[0]) for v in (ranks, scores, values))
        knots = np.unique(np.searchsorted(path, np.linspace(0, 3, most)).clip(max=len(values) - 1))
    v, u, s = values[knots], ranks[knots], scores[knots]
    smooth = [v, v**2, v**3, np.tanh(v), s, s**2]
    if len(values) <= FEW_VALUES:
        return _axis(values, knots, rows, np.vstack([smooth[:2], np.eye(len(v))]))
    k = int(min(1.3 * n ** (1 / 3), 40))
    waves = np.cos(np.pi * np.arange(1, k + 1)[:, None] * u)
    bends = np.unique(np.linspace(0, len(v) - 1, k // 2 + 4).round().astype(int)[1:-1])
    hinges = np.maximum((v - v[bends, None]) * np.where(u[bends, None] < 0.5, -1, 1), 0)
    cycles = [wave(rate * v) for rate in (1.0, 1.7, 2.5) for wave in (np.sin, np.cos)]
    return _axis(values, knots, rows, np.vstack([smooth, waves, hinges, cycles]))


def _axis(values: np.ndarray, knots: np.ndarray, rows: np.ndarray, terms: np.ndarray) -> Axis:
    cell = (np.searchsorted(knots, np.arange(len(values)), "right") - 1).clip(max=len(knots) - 2)
    left, right = values[knots[cell]], values[knots[cell + 1]]
    place = (values - left) / np.maximum(right - left, 1e-300)
    return Axis(cell.astype(np.uint8)[rows], place.astype(np.float32)[rows], terms)


def factors_of(column: Column) -> np.ndarray:
    """(at most FACTORS, n) uncorrelated functions of unit variance, the plainest first."""
    values, rows, ranks = column.derived(distinct)
    counts = np.bincount(rows)
    if column.levels:
        common = np.argsort(-counts, kind="stable")[: FACTORS if len(values) > 2 else 1]
        raw = (np.arange(len(values)) == common[:, None]).astype(float)
    else:
        v = (values - column.values.mean()) / column.values.std()
        waves = [np.cos(np.pi * j * ranks) for j in (3, 4, 1, 2, 5, 6)]
        raw = np.array([v, v**2, *waves][: len(values) - 1])
    weights = counts / len(rows)
    kept: list[np.ndarray] = []
    for function in raw - (raw @ weights)[:, None]:
        for earlier in [] if column.levels else kept:
            function -= earlier * (function @ (earlier * weights))
        if (size := np.sqrt(function**2 @ weights)) > 1e-6:
            kept.append(function / size)
    return np.array(kept, dtype=np.float32).take(rows, axis=1)
