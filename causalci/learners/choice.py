"""Learners by name, with their default settings and tuning grids.

What prewhitening leaves to learn is faint, so each learner then starts from a lighter setting.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from causalci import parameters
from causalci.errors import InputError, InputTypeError
from causalci.learners.learner import Estimator, Forest, Learner

NAMES = ("forest", "tree", "xgboost", "svm", "knn")

GRIDS: dict[str, dict[str, list[Any]]] = {
    "forest": {"max_depth": [2, 4, 8, None], "max_features": [1, 2, 5, 0.5]},
    "tree": {"min_samples_split": [2, 8, 64, 512, 0.01, 0.2, 0.4]},
    "xgboost": {
        "n_estimators": [30, 100, 300, 1000],
        "learning_rate": [0.01, 0.05, 0.1, 0.25],
        "max_depth": [2, 4, 6],
        "gamma": [0, 1, 3],
        "colsample_bytree": [0.8, 1.0],
        "min_child_weight": [1, 3],
    },
    "svm": {"C": [0.1, 0.4, 1.0, 1.6], "gamma": ["scale", 0.1, 0.5, 1.0, 1.9]},
    "knn": {"n_neighbors": [5, 10, 15, 30, 60]},
}


class Size(NamedTuple):
    """What a learner's defaults depend on."""

    rows: int
    features: int
    splits: int  # a forest's default trees are shared among these
    shallow_trees: int  # as many as the test can afford


def learner_name(regressor: Any) -> str:
    return regressor if isinstance(regressor, str) else type(regressor).__name__


def choose(regressor: Any, params: Mapping[str, Any] | None, whitened: bool, size: Size) -> Learner:
    """The learner for a task of this size, with the user's `params` on top of its defaults."""
    if not isinstance(params, Mapping | None):
        raise InputTypeError(f"regressor_params must be a dict or None, not {params!r}.")
    if isinstance(regressor, str):
        parameters.one_of("regressor", regressor, NAMES)
        learner = _named(regressor, whitened, size)
    elif isinstance(regressor, type) or not all(
        hasattr(regressor, method) for method in ("fit", "predict", "get_params")
    ):
        raise InputTypeError(
            f"regressor must be one of {', '.join(map(repr, NAMES))} or an instance of a "
            f"scikit-learn estimator, not {regressor!r}."
        )
    else:
        learner = Estimator(regressor)
    return learner.with_params(params) if params else learner


def _named(name: str, whitened: bool, size: Size) -> Learner:
    rows, features, splits, shallow_trees = size
    if name == "tree":
        return Forest(1, None, 2, 1, None, bootstrap=False, max_bins=256)
    if name == "forest" and not whitened:
        return Forest(math.ceil(600 / splits))
    if name == "forest":
        return Forest(
            n_estimators=math.ceil(shallow_trees / splits / (1 + rows // 20_000)),
            max_depth=2 + (rows > 5000) + (rows > 30_000),
            min_samples_leaf=max(2, round(0.5 * math.sqrt(rows))),
            max_features=max(2, math.isqrt(features) // 2),
            bootstrap=False,
            max_bins=32 if rows <= 5000 else 128,
            x_first=True,
            z_hurdle=3.0,
            shrinkage=0.5,
        )
    if name == "svm":
        from sklearn.svm import SVR

        return Estimator(SVR(C=0.2 if whitened else 1.0))
    if name == "knn":
        from sklearn.neighbors import KNeighborsRegressor

        count = max(2, min(rows // 6, 2 * math.isqrt(rows) if whitened else 15))
        return Estimator(KNeighborsRegressor(count, weights=partial(rank_weights, features)))
    try:
        from xgboost import XGBRegressor
    except ImportError:
        raise InputError("regressor='xgboost' needs: pip install 'causalci[xgboost]'.") from None
    rounds, rate, depth = (20, 0.05, 2) if whitened else (600, 0.3, 6)
    return Estimator(
        XGBRegressor(n_estimators=rounds, learning_rate=rate, max_depth=depth, n_jobs=1)
    )


def rank_weights(dimension: int, distances: np.ndarray) -> np.ndarray:
    """Samworth's (2012) optimal weights for the nearest neighbour, the second and so on."""
    k, power = distances.shape[1], 2 / dimension
    steps = np.diff(np.arange(k + 1) ** (1 + power))
    weights = (1 + dimension / 2 - dimension * steps / (2 * k**power)) / k
    return np.tile(weights, (len(distances), 1))
