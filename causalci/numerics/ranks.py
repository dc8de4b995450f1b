"""Orders, ranks and normal scores of a column."""

import numpy as np
from scipy.special import ndtri

from causalci.table.table import Column

LATTICE = 15


def order(column: Column) -> np.ndarray:
    values, places, _ = column.derived(distinct)
    if len(values) < len(places):
        return np.argsort(places, kind="stable").astype(np.uint32)
    rows = np.empty_like(places)
    rows[places] = np.arange(len(places))
    return rows


def distinct(column: Column) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The sorted distinct values, each row's place among them, and their mid-ranks in (0, 1)."""
    values, places, counts = np.unique(column.values, return_inverse=True, return_counts=True)
    return values, places.astype(np.uint32), (counts.cumsum() - counts / 2) / len(places)


def mid_ranks(column: Column) -> np.ndarray:
    _, places, ranks = column.derived(distinct)
    return ranks[places]


def normal_scores(column: Column) -> np.ndarray:
    """Standardised."""
    scores = ndtri(mid_ranks(column))
    scores -= scores.mean()
    return scores / (scores.std() or 1.0)


def blurred(residuals: np.ndarray, source: np.ndarray, seed: int = 0) -> np.ndarray:
    """Residuals with a little noise, if `source`, which went into them, has few values.

    A fitted slope shifts each of those values slightly, and a sharp test would see the shift.
    """
    if len(np.unique(source[:2000].round(6))) > LATTICE:
        return residuals
    noise = np.random.default_rng(seed).normal(size=residuals.shape[-1])
    return residuals + 0.3 * residuals.std(axis=-1, keepdims=True) * noise
