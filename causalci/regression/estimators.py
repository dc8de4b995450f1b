"""Residuals from the user's choice of regressor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from causalci.errors import InputTypeError
from causalci.table.sample import numeric_matrix
from causalci.table.table import Column

FOLDS = 5


def check_regressor(regressor: Any) -> None:
    is_named = isinstance(regressor, str) and regressor in ("adaptive", "linear")
    is_estimator = all(hasattr(regressor, method) for method in ("fit", "predict", "get_params"))
    if not is_named and (not is_estimator or isinstance(regressor, type)):
        raise InputTypeError(
            "regressor must be 'adaptive', 'linear' or an instance of a scikit-learn regressor, "
            f"not {regressor!r}."
        )


def seeded_clone(estimator: Any, seed: int) -> Any:
    """A fresh copy in which no part is left to NumPy's global generator."""
    from sklearn.base import clone

    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, seed % 2**31))


def residuals_of(
    regressor: Any, targets: np.ndarray, z: Sequence[Column], seed: int
) -> tuple[np.ndarray, int]:
    """Centred residuals of each row of `targets`, and the degrees of freedom that the fit used.

    A scikit-learn regressor predicts each fold from the others, so that overfitting cannot
    shrink the residuals.
    """
    inputs = numeric_matrix(z)
    if isinstance(regressor, str):
        inputs = inputs - inputs.mean(axis=0)
        slopes, _, used, _ = np.linalg.lstsq(inputs, targets.T, rcond=1e-8)
        residuals = targets - (inputs @ slopes).T
    else:
        fold = np.random.default_rng(seed).permutation(len(inputs)) % FOLDS
        residuals, used = np.empty(targets.shape), 0
        for held in (fold == number for number in range(FOLDS)):
            for target, out in zip(targets, residuals):
                model = seeded_clone(regressor, seed).fit(inputs[~held], target[~held])
                out[held] = target[held] - np.ravel(model.predict(inputs[held]))
    return residuals - residuals.mean(axis=1, keepdims=True), int(used)
