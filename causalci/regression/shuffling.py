"""Shuffles of y that keep whatever prewhitening has left of its dependence on z."""

import numpy as np

from causalci.numerics.local_permutation import LocalPermutation
from causalci.regression.whitening import Whitened

NEIGHBOURS = 10


def summary_of_z(white: Whitened, rows: slice) -> np.ndarray:
    """(n, k): the fitted means and spreads of some rows, which is all of z that they depend on."""
    parts = [white.fitted[rows]] + ([] if white.spreads is None else [white.spreads[rows]])
    summary = np.concatenate(parts)
    summary = summary[summary.std(axis=1) > 1e-8]
    return ((summary - summary.mean(axis=1, keepdims=True)) / summary.std(axis=1, keepdims=True)).T


def conditional_shuffle(
    white: Whitened, rng: np.random.Generator, size: int = NEIGHBOURS
) -> LocalPermutation:
    """Trades y's residuals between rows that z gives about the same distribution of y."""
    summary = summary_of_z(white, slice(white.split, None))
    return LocalPermutation(summary, size, rng)
