"""Families of conditional independence problems.

Each family builds x from (z, x's noise) and y from (z, y's noise), so the two are independent
given z exactly when the noises are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special, stats

from causalci import parameters
from causalci.simulation.shapes import SHAPES, Shape, pick, unit

Problem = tuple[Any, Any, Any]

_WARPS: tuple[Shape, ...] = (
    np.square,
    np.tanh,
    lambda v: v**3,
    lambda v: np.exp(-np.abs(v)),
    lambda v: v,
)


@dataclass
class _Draw:
    z: np.ndarray
    ex: np.ndarray
    ey: np.ndarray
    rng: np.random.Generator

    @property
    def index(self) -> np.ndarray:
        return self.z.sum(axis=1) / np.sqrt(self.z.shape[1])

    @cached_property
    def shared(self) -> np.ndarray:
        return self.additive()

    def additive(self) -> np.ndarray:
        return unit(np.sum([unit(pick(SHAPES, self.rng)(column)) for column in self.z.T], axis=0))

    def direction(self) -> np.ndarray:
        return unit(self.z @ self.rng.normal(size=self.z.shape[1]))

    def column(self, position: int) -> np.ndarray:
        return self.z[:, min(position, self.z.shape[1] - 1)]

    def around(self, shared: np.ndarray, noise: float) -> Problem:
        return shared + noise * self.ex, shared + noise * self.ey, self.z


def _additive(d: _Draw) -> Problem:
    return d.shared + 0.7 * d.ex, unit(d.shared + d.additive()) + 0.7 * d.ey, d.z


def _post_nonlinear(d: _Draw) -> Problem:
    return pick(_WARPS, d.rng)(d.index + d.ex), pick(_WARPS, d.rng)(d.index + d.ey), d.z


def _interaction(d: _Draw) -> Problem:
    d.z = d.rng.uniform(-2, 2, size=d.z.shape)
    h = np.sin(d.column(0)) * np.cos(d.column(1))
    return h + 0.2 * d.ex, h**2 + 0.2 * d.ey, d.z


def _heteroskedastic(d: _Draw) -> Problem:
    spread = 0.3 + np.abs(d.column(0))
    return d.index + spread * d.ex, d.index + spread * d.ey, d.z


def _heavy_tailed(d: _Draw) -> Problem:
    d.z = d.rng.standard_t(3, size=d.z.shape)
    return d.index + np.sinh(d.ex), d.index + np.sinh(d.ey), d.z


def _chain(d: _Draw) -> Problem:
    z = np.tanh(d.ex)[:, None] + 0.5 * d.z
    return d.ex, unit(z.mean(axis=1) ** 2) + 0.5 * d.ey, z


def _mixed(d: _Draw) -> Problem:
    d.z[:, 0] = d.rng.integers(4, size=len(d.z))
    effect = np.array([1.0, -1.0, 0.5, -0.5])[d.z[:, 0].astype(int)]
    shared = effect + np.tanh(d.z[:, 1:].sum(axis=1))
    return (shared + d.ex > 0).astype(float), shared + d.ey, d.z


def _correlated(d: _Draw) -> Problem:
    d.z = 0.9 * d.rng.normal(size=(len(d.z), 1)) + np.sqrt(0.19) * d.z
    return d.around(unit(d.shared + 0.5 * d.column(0) * d.column(1)), 0.5)


def _thresholds(d: _Draw) -> Problem:
    above = d.z > d.rng.uniform(-0.8, 0.8, size=d.z.shape[1])
    steps = above[:, :3].sum(axis=1) + 1.0 * (above[:, 0] & above[:, -1]) - (d.column(0) > 1.2)
    return d.around(unit(steps), 0.5)


def _indices(d: _Draw) -> Problem:
    shared = unit(np.sin(1.5 * d.direction())) + unit(np.abs(d.direction()))
    return d.around(unit(shared), 0.5)


def _products(d: _Draw) -> Problem:
    pairs = d.z * np.roll(np.tanh(d.z), 1, axis=1)
    return d.around(unit(pairs[:, :4].sum(axis=1) + np.maximum(d.column(0), d.column(2))), 0.6)


def _counts(d: _Draw) -> Problem:
    rate = np.exp(0.3 + 0.7 * np.clip(d.shared, -3, 3))
    x, y = (stats.poisson.ppf(special.ndtr(np.clip(e, -6, 6)), rate) for e in (d.ex, d.ey))
    return x, y, d.z


def _ratings(d: _Draw) -> Problem:
    d.z = np.digitize(d.z + 0.5 * d.index[:, None], [-1.5, -0.5, 0.5, 1.5]) - 2.0
    x, y = (np.digitize(unit(d.index) + 0.8 * e, [-1.8, -1, 0, 1.2]) + 1 for e in (d.ex, d.ey))
    return x, y, d.z + 3


def _skewed(d: _Draw) -> Problem:
    return np.exp(d.index + 0.7 * d.ex), np.exp(0.5 * d.index) * np.exp(d.ey), np.exp(d.z)


def _zero_inflated(d: _Draw) -> Problem:
    x, y = (np.maximum(d.shared + e - 0.5, 0) for e in (d.ex, d.ey))
    return x, np.expm1(y), d.z


def _outliers(d: _Draw) -> Problem:
    x, y, z = d.around(d.shared, 0.7)
    wild = (d.rng.random((2, len(x))) < 0.03) * d.rng.normal(scale=20, size=(2, len(x)))
    return x + wild[0], y + wild[1], z


def _multiclass(d: _Draw) -> Problem:
    x = np.digitize(d.shared + d.ex, [-1, 0, 1])
    y = np.digitize(np.abs(d.shared) + d.ey, [0.3, 1.3])
    return pd.Categorical(x), pd.Categorical(y), d.z


def _rare(d: _Draw) -> Problem:
    return 0.7 * d.index + d.ex > 2, 0.7 * d.index + d.ey > 1.8, d.z


def _groups(d: _Draw) -> Problem:
    group = d.rng.integers(6, size=len(d.z))
    offset, slope = d.rng.normal(size=(2, 6))
    x, y, _ = d.around(unit(offset[group] + slope[group] * d.z[:, 1:2].sum(axis=1)), 0.6)
    z = pd.DataFrame(d.z).add_prefix("z").assign(z0=pd.Categorical(group))
    return x, y, z


_FAMILIES: dict[str, Callable[[_Draw], Problem]] = {
    "linear": lambda d: d.around(d.index, 1.0),
    "additive": _additive,
    "post_nonlinear": _post_nonlinear,
    "interaction": _interaction,
    "heteroskedastic": _heteroskedastic,
    "heavy_tailed": _heavy_tailed,
    "strong": lambda d: d.around(d.shared, 0.15),
    "chain": _chain,
    "mixed": _mixed,
    "correlated": _correlated,
    "thresholds": _thresholds,
    "indices": _indices,
    "products": _products,
    "counts": _counts,
    "ratings": _ratings,
    "skewed": _skewed,
    "zero_inflated": _zero_inflated,
    "outliers": _outliers,
    "multiclass": _multiclass,
    "rare": _rare,
    "groups": _groups,
}
FAMILIES = tuple(_FAMILIES)
CORE_FAMILIES, FURTHER_FAMILIES = FAMILIES[:9], FAMILIES[9:]


def ci_problem(family: str, n: int, dz: int, dependent: bool, seed: int) -> Problem:
    """x, y and z with `dz` columns; x and y are independent given z unless `dependent`.

    The dependence is linear for even seeds and U-shaped for odd ones, and shrinks as 1/√n, so
    that power is comparable across n.
    """
    parameters.one_of("family", family, FAMILIES)
    rng = np.random.default_rng([FAMILIES.index(family), n, dz, seed])
    z = rng.normal(size=(n, dz))
    ex, ey = rng.normal(size=(2, n))
    if dependent:
        link = unit(ex**2) if seed % 2 and family not in ("mixed", "rare") else ex
        ey = unit(ey + 5.5 / np.sqrt(n) * link)
    return _FAMILIES[family](_Draw(z, ex, ey, rng))
