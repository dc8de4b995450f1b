"""The fast conditional independence test (Chalupka, Perona and Eberhardt 2018)."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import stdtr

from causalci import parameters
from causalci.citests.prediction import PredictionTest
from causalci.citests.result import CIResult
from causalci.learners.choice import learner_name
from causalci.learners.learner import Learner
from causalci.learners.splits import draw_splits
from causalci.learners.task import Recipe, Task
from causalci.learners.tuning import best_settings, candidates, held_out_errors
from causalci.progress import Progress
from causalci.table.sample import Sample
from causalci.workers import Workers

N_SURROGATES = 8
TUNING_SPLITS = 3
CHUNK_ROWS = 40_000  # small splits go to a worker together, up to so many rows in all
LEAST_ERROR = 1e-12  # of an outcome's variance; keeps the ratio of two perfect fits at 1


@dataclass
class _Model:
    """A learner with its inputs, (versions, features, rows), of which it trains on the first."""

    learner: Learner
    versions: np.ndarray
    n_x: int


class FCIT(PredictionTest):
    """A t test on the ratios of held-out squared errors without and with x.

    Parameters
    ----------
    regressor: "forest", "tree", "xgboost", "svm", "knn", or a scikit-learn estimator.
    regressor_params: hyperparameters to set on it.
    tune: True for the learner's own grid, or a grid.
    n_splits: random divisions into training and test rows.
    test_share: the share of the rows that each holds out.
    correction: allow for the overlap of the splits (Nadeau and Bengio 2003), on log ratios.
    reduced: "surrogate" gives the fitted model x's values from rows that are alike in z;
        "refit" fits a second model to z alone.
    direction: "auto" predicts y, and in an oracle tests both ways. Or "forward", "reverse",
        "both", "predictable" (the side that z explains better) or "narrower".
    prewhiten: work on what z leaves of x and y.

    The p-value is one-sided. `details["two_sided_pvalue"]` has the other.
    """

    name = "fcit"
    assumes = "dependence shows in a conditional mean; a regression can remove most of z's effect"
    cost = "milliseconds a test at 1,000 rows; linear in rows"
    _shallow_trees = 80

    def __init__(
        self,
        regressor: Any = "forest",
        regressor_params: Mapping[str, Any] | None = None,
        tune: Any = False,
        n_splits: int = 16,
        test_share: float = 0.35,
        correction: bool = True,
        reduced: str = "surrogate",
        direction: str = "auto",
        prewhiten: bool = True,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.regressor = regressor
        self.regressor_params = regressor_params
        self.tune = tune
        self.n_splits = n_splits
        self.test_share = test_share
        self.correction = correction
        self.reduced = reduced
        self.direction = direction
        self.prewhiten = prewhiten
        self.n_jobs = n_jobs
        self.progress = progress

    @classmethod
    def textbook(cls, **changes: Any) -> Self:
        """The published procedure, whose p-values are far from uniform under the null."""
        settings: dict[str, Any] = {"regressor": "tree", "tune": True, "n_splits": 8}
        settings |= {"test_share": 0.1, "correction": False, "reduced": "refit"}
        settings |= {"direction": "narrower", "prewhiten": False}
        return cls(**settings | changes)

    def max_rows(self) -> int:
        return 5_000_000

    def check_parameters(self) -> None:
        super().check_parameters()
        parameters.whole("n_splits", self.n_splits, 2)
        parameters.one_of("correction", self.correction, (True, False))
        parameters.one_of("reduced", self.reduced, ("surrogate", "refit"))

    def one_way(self, sample: Sample, seed: int, ways: int) -> CIResult:
        rng = np.random.default_rng(seed)
        recipe = Recipe(sample, self.prewhiten, self._classifies, not self._classifies)
        task = recipe.task(np.arange(sample.n))
        models, tuned = self._models(task, rng)
        full, reduced = self._errors(task, models, seed)
        if self.correction:
            gains = np.log(reduced / full)
            overlap = self.test_share / (1 - self.test_share)
        else:
            gains, overlap = reduced / full - 1, 0.0
        error = gains.std(ddof=1) * math.sqrt(1 / self.n_splits + overlap)
        statistic, freedom = float(gains.mean() / max(error, 1e-9)), self.n_splits - 1
        details: dict[str, Any] = {"learner": learner_name(self.regressor)}
        details |= {"tuned": " and ".join(map(repr, tuned))} if tuned else {}
        details |= {"splits": self.n_splits, "metric": "t"}
        details |= {"error_with_x": float(full.mean()), "error_without_x": float(reduced.mean())}
        details["two_sided_pvalue"] = min(1.0, ways * 2 * float(stdtr(freedom, -abs(statistic))))
        pvalue = float(stdtr(freedom, -statistic))
        return CIResult(statistic, pvalue, sample.n, None, ("t", freedom), details)

    def _models(
        self, task: Task, rng: np.random.Generator
    ) -> tuple[list[_Model], list[Mapping[str, Any]]]:
        """The model with x, then any without; and the settings that tuning chose for each."""
        options, tuned = candidates(self.tune, self.regressor), []
        shuffler = task.shuffler(rng)

        def model(features: np.ndarray, n_x: int, surrogates: int = 0) -> _Model:
            learner = self._learner(task, self.n_splits)
            if options:
                splits = draw_splits(rng, np.arange(task.n), TUNING_SPLITS, self.test_share)
                inputs = features, n_x, task.outcome, splits, int(rng.integers(2**31))
                tuned.append(best_settings(learner, options, *inputs))
                learner = learner.with_params(tuned[-1])
            versions = np.tile(learner.encode(features), (1 + surrogates, 1, 1))
            for version in versions[1:]:
                version[:n_x] = version[:n_x].take(shuffler.draw(rng, 1)[0], axis=1)
            return _Model(learner, versions, n_x)

        features, n_x = np.concatenate([task.x, task.z]), len(task.x)
        if self.reduced == "surrogate":
            return [model(features, n_x, N_SURROGATES)], tuned
        if len(task.z):
            return [model(features, n_x), model(task.z, 0)], tuned
        return [model(features, n_x), model(task.x[:, rng.permutation(task.n)], n_x)], tuned

    def _errors(self, task: Task, models: list[_Model], seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Each split's mean squared error with x, and without."""
        step, outcome = max(1, CHUNK_ROWS // task.n), task.outcome

        def chunk(_: None, start: int) -> tuple[int, np.ndarray]:
            rng = np.random.default_rng([seed, 1, start])
            count = min(step, self.n_splits - start)
            splits = draw_splits(rng, np.arange(task.n), count, self.test_share)
            inputs = outcome, splits, int(rng.integers(2**31))
            found = [m.learner.predict(m.versions, m.n_x, *inputs) for m in models]
            return start, held_out_errors(np.concatenate(found), outcome.targets, splits.test)

        done, shown = {}, self.progress and self._outcome_named
        with Workers(self.n_jobs, local=True) as workers, Progress(shown, "splits") as bar:
            bar.stage(self.label, self.n_splits)
            for start, part in workers.run(chunk, range(0, self.n_splits, step)):
                done[start] = part
                bar.advance(part.shape[1])
        errors = np.hstack([done[start] for start in sorted(done)]) + LEAST_ERROR
        return errors[0], errors[1:].mean(axis=0)
