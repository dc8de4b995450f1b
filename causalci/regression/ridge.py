"""Ridge regression on many features, in blocks so that memory stays that of the features."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

_BLOCK = 512


def ridge_residuals(
    features: np.ndarray, targets: np.ndarray, penalty: float, standardise: bool
) -> tuple[np.ndarray, float]:
    """What (k, n) features leave of centred (m, n) targets, and the degrees of freedom used.

    `penalty` is added to the diagonal of the features' sums of squares and products.
    """
    count, n = features.shape
    means = features.mean(axis=1, keepdims=True, dtype=float)

    def blocks() -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, n, _BLOCK):
            yield (rows := slice(start, start + _BLOCK)), features[:, rows] - means

    gram, products = np.zeros((count, count)), np.zeros((count, len(targets)))
    for rows, block in blocks():
        gram += block @ block.T
        products += block @ targets[:, rows].T
    # Standardising a feature is the same as scaling its penalty by its variance.
    penalties = penalty * (gram.diagonal() / (n - 1) + 1e-12 if standardise else np.ones(count))
    gram[np.diag_indices(count)] += penalties
    factor = cho_factor(gram, overwrite_a=True, check_finite=False)
    slopes = cho_solve(factor, products, check_finite=False).T
    residuals = np.empty(targets.shape)
    for rows, block in blocks():
        residuals[:, rows] = targets[:, rows] - slopes @ block
    return residuals, count - float(lapack.dpotri(factor[0])[0].diagonal() @ penalties)
