"""Choosing hyperparameters by held-out squared error."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from causalci.errors import InputError
from causalci.learners.choice import GRIDS, learner_name
from causalci.learners.learner import Learner
from causalci.learners.splits import Splits
from causalci.learners.task import Classes, Numbers

MAX_TRIALS = 35  # of a built-in grid; the user's own is searched whole


def candidates(tune: Any, regressor: Any) -> list[dict[str, Any]]:
    """The settings that `tune` stands for: none, the learner's own grid, or the user's."""
    if tune is False or tune is None:
        return []
    if tune is True:
        if not isinstance(regressor, str):
            raise InputError(
                f"There is no built-in grid for {learner_name(regressor)}. "
                "Give one: tune={'name': [values]}."
            )
        grid = list(ParameterGrid(GRIDS[regressor]))
        return [
            grid[i] for i in sorted(np.random.default_rng(0).permutation(len(grid))[:MAX_TRIALS])
        ]
    try:
        return [settings for settings in ParameterGrid(tune) if settings]
    except (TypeError, ValueError):
        raise InputError(
            f"tune must be True, False or a dict of lists of values, not {tune!r}."
        ) from None


def held_out_errors(predictions: np.ndarray, targets: np.ndarray, test: np.ndarray) -> np.ndarray:
    """(versions, splits) of mean squared errors."""
    errors = predictions - targets.take(test, axis=1).swapaxes(0, 1)
    return np.einsum("vski,vski->vs", errors, errors) / errors[0, 0].size


def best_settings(
    learner: Learner,
    options: list[dict[str, Any]],
    features: np.ndarray,
    n_x: int,
    outcome: Numbers | Classes,
    splits: Splits,
    seed: int,
) -> Mapping[str, Any]:
    def error(settings: dict[str, Any]) -> float:
        trial = learner.with_params(settings)
        predictions = trial.predict(trial.encode(features)[None], n_x, outcome, splits, seed)
        return round(held_out_errors(predictions, outcome.targets, splits.test).mean(), 10)

    return min(options, key=error) if len(options) > 1 else options[0]
