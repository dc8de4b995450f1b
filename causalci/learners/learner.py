"""What the tests ask of a learner, and the two kinds: the built-in trees, and any estimator."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from numbers import Integral
from typing import Any, Protocol

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from causalci import parameters
from causalci.errors import InputError, unknown
from causalci.learners.splits import Splits
from causalci.learners.task import Classes, Numbers
from causalci.learners.trees import MAX_BINS, Growth, bin_features, forest_predictions


class Learner(Protocol):
    def with_params(self, params: Mapping[str, Any]) -> Learner:
        """A copy with these hyperparameters."""

    def encode(self, features: np.ndarray) -> np.ndarray:
        """(features, rows) in the learner's own form, in which rows can still be shuffled."""

    def predict(
        self, versions: np.ndarray, n_x: int, outcome: Numbers | Classes, splits: Splits, seed: int
    ) -> np.ndarray:
        """Train on the first of (versions, features, rows), and predict the test rows of each.

        The first `n_x` features are x's. Returns (versions, splits, targets, test rows).
        """


@dataclass(frozen=True)
class Forest:
    """A random forest; settings named as in scikit-learn mean the same.

    With `x_first` the root splits on x, and a split on z has to gain `z_hurdle` noise variances
    more than the best on x. Predictions are drawn towards the mean by the factor `shrinkage`.
    """

    n_estimators: int = 600
    max_depth: int | None = None
    min_samples_split: float = 5
    min_samples_leaf: float = 1
    max_features: float | str | None = "sqrt"
    bootstrap: bool = True
    max_bins: int = 64
    x_first: bool = False
    z_hurdle: float = 0.0
    shrinkage: float = 1.0

    def __post_init__(self) -> None:
        parameters.whole("n_estimators", self.n_estimators)
        parameters.whole("max_depth", 1 if self.max_depth is None else self.max_depth)
        parameters.whole("max_bins", self.max_bins, 2)
        parameters.between("max_bins", self.max_bins, 1, MAX_BINS + 1)
        parameters.one_of("bootstrap", self.bootstrap, (True, False))
        parameters.one_of("x_first", self.x_first, (True, False))
        parameters.positive("shrinkage", self.shrinkage)
        if self.z_hurdle != 0:
            parameters.positive("z_hurdle", self.z_hurdle)
        self._growth(2, 1, 1)

    def with_params(self, params: Mapping[str, Any]) -> Forest:
        known = [field.name for field in fields(self)]
        if strangers := [name for name in params if name not in known]:
            raise unknown("hyperparameter", strangers, known)
        return replace(self, **params)

    def encode(self, features: np.ndarray) -> np.ndarray:
        return bin_features(features, self.max_bins)

    def predict(
        self, versions: np.ndarray, n_x: int, outcome: Numbers | Classes, splits: Splits, seed: int
    ) -> np.ndarray:
        targets, (count, size) = outcome.targets, splits.train.shape
        out = np.zeros((len(versions), count, len(targets), splits.test.shape[1]))
        if (shape := (size, versions.shape[1], n_x)) not in self._growths:
            self._growths[shape] = self._growth(*shape)
        settings = self.n_estimators, self._growths[shape], seed
        forest_predictions(versions, targets, splits.train, splits.test, *settings, out)
        return out

    @cached_property
    def _growths(self) -> dict[tuple[int, int, int], Growth]:
        return {}

    def _growth(self, rows: int, features: int, n_x: int) -> Growth:
        tried = self.max_features
        if isinstance(tried, str) or tried is None:
            rules = {"sqrt": math.sqrt(features), "log2": math.log2(features), None: features}
            parameters.one_of("max_features", tried, rules)
            tried = max(1, int(rules[tried]))
        leaf = _count("min_samples_leaf", self.min_samples_leaf, rows)
        return Growth(
            int(self.max_depth or rows),
            max(_count("min_samples_split", self.min_samples_split, rows), 2 * leaf),
            leaf,
            _count("max_features", tried, features),
            self.bootstrap,
            n_x if self.x_first else 0,
            float(self.z_hurdle),
            float(self.shrinkage),
        )


def _count(name: str, value: float, total: int) -> int:
    """A whole number as it is; a fraction as a share of `total`."""
    if isinstance(value, Integral):
        parameters.whole(name, value)
        return int(value)
    if value != 1.0:
        parameters.between(name, value)
    return math.ceil(value * total)


@dataclass(frozen=True)
class Estimator:
    """Any scikit-learn regressor or classifier; it is cloned for every fit."""

    model: Any

    def with_params(self, params: Mapping[str, Any]) -> Estimator:
        known = self.model.get_params()
        if strangers := [name for name in params if name not in known]:
            raise unknown("hyperparameter", strangers, known)
        return Estimator(clone(self.model).set_params(**params))

    def encode(self, features: np.ndarray) -> np.ndarray:
        return features

    def predict(
        self, versions: np.ndarray, n_x: int, outcome: Numbers | Classes, splits: Splits, seed: int
    ) -> np.ndarray:
        targets = outcome.targets
        out = np.zeros((len(versions), len(splits.test), len(targets), splits.test.shape[1]))
        for split, (train, test) in enumerate(zip(splits.train, splits.test)):
            seen, unseen = versions[0][:, train].T, np.hstack([v[:, test] for v in versions]).T
            if outcome.classes is not None and is_classifier(self.model):
                found = self._classify(seen, outcome.classes[train], unseen, len(targets), seed)
            elif len(targets) > 1 and get_tags(self.model).target_tags.multi_output:
                found = self._fit(seen, targets[:, train].T, seed).predict(unseen).T
            else:
                found = np.array([self._fit(seen, y[train], seed).predict(unseen) for y in targets])
            out[:, split] = np.reshape(found, (len(targets), len(versions), -1)).swapaxes(0, 1)
        if not np.isfinite(out).all():
            raise InputError(f"The regressor {self.model!r} predicted NaN or an infinite value.")
        return out

    def _classify(
        self, seen: np.ndarray, classes: np.ndarray, unseen: np.ndarray, rows: int, seed: int
    ) -> np.ndarray:
        present, classes = np.unique(classes, return_inverse=True)
        probabilities = np.zeros((max(rows, 2), len(unseen)))
        if len(present) == 1:
            probabilities[present] = 1.0
        elif hasattr(model := self._fit(seen, classes, seed), "predict_proba"):
            probabilities[present] = model.predict_proba(unseen).T
        else:
            probabilities[present[model.predict(unseen)], np.arange(len(unseen))] = 1.0
        return probabilities[-rows:]

    def _fit(self, features: np.ndarray, targets: np.ndarray, seed: int) -> Any:
        model = clone(self.model)
        # By attribute, as SVR and splitters draw from the global generator with no such parameter.
        for part in model, *model.get_params().values():
            if getattr(part, "random_state", 0) is None:
                part.random_state = seed
        model.fit(features, targets)
        return model
