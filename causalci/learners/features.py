"""The features that stand for the conditioning variables."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from causalci.table.sample import numeric_matrix, standardised
from causalci.table.table import Column

MAX_CROSSED = 16  # the pairs of more columns than this would swamp any learner


def expand(
    columns: Sequence[Column], rows: np.ndarray, degree: int = 1, interactions: bool = False
) -> np.ndarray:
    """(features, rows), standardised: the columns, numbers' powers, and products of pairs.

    Categories are indicators. A category takes part in products only if it has two levels.
    """
    if not columns:
        return np.empty((0, len(rows)))
    features = list(numeric_matrix(columns)[rows].T)
    numbers = [column.derived(standardised)[rows] for column in columns if column.levels <= 2]
    for values in numbers:
        if ((values > values.min()) & (values < values.max())).any():
            features += [values**power for power in range(2, degree + 1)]
    if interactions and len(numbers) <= MAX_CROSSED:
        features += [a * b for a, b in combinations(numbers, 2)]
    return unit_scale(np.array(features))


def unit_scale(features: np.ndarray) -> np.ndarray:
    """Rows of mean 0 and variance 1, rounded so that what tied before floating point ties again."""
    centred = features - features.mean(axis=1, keepdims=True)
    return (centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-5)).round(9)
