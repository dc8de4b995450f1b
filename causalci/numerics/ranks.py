"""Orders, ranks and normal scores of a column."""

import numpy as np
from scipy.special import ndtri

from causalci.table.table import Column


def order(column: Column) -> np.ndarray:
    return np.argsort(column.values, kind="stable").astype(np.uint32)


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
