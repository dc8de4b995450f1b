"""The computational test of conditional independence (Thorjussen and others 2024)."""

import math
from collections.abc import Callable, Mapping
from copy import copy
from numbers import Real
from os import PathLike
from typing import Any, Self

import numpy as np

from causalci import parameters
from causalci.citests.prediction import LEAST_ROWS, PredictionTest
from causalci.citests.resampling import ResamplingTest
from causalci.citests.result import CIResult
from causalci.errors import InputError
from causalci.learners.choice import learner_name
from causalci.learners.learner import Learner
from causalci.learners.metrics import METRICS, Metric
from causalci.learners.splits import Splits, draw_splits
from causalci.learners.task import PERMUTATIONS, Recipe, Task
from causalci.learners.tuning import best_settings, candidates
from causalci.table.sample import Sample
from causalci.table.table import Column, Table

# Automatic subsampling keeps every row up to here: with the shallow forest, and with the others.
LIGHT_ROWS, HEAVY_ROWS = 5000, 900
TUNING_SHARE, TUNING_FOLDS = 0.25, 5


class CCI(PredictionTest, ResamplingTest):
    """Compares a learner's held-out score with its scores when x is shuffled.

    Parameters
    ----------
    regressor: "forest", "tree", "xgboost", "svm", "knn", or a scikit-learn estimator.
    regressor_params: hyperparameters to set on it.
    n_permutations: draws from the null.
    metric: "auto", "rmse", "log_loss", "kappa", or a function of (actual, predicted).
    tail: where a custom metric's good scores lie, "left" or "right".
    parametric: read the p-value from a curve fitted to the draws.
    subsample: "auto", the share of the rows to use, or None for all.
    test_share: the share of those rows that each split holds out.
    n_splits: splits in one score; a row's predictions are averaged over those that hold it out.
    degree, interactions: powers of z's numbers, and their pairwise products, as further features.
    direction: "auto" predicts y, and in an oracle tests both ways. Or "forward", "reverse",
        "both", "predictable" (the side that z explains better) or "narrower".
    tune: True for the learner's own grid, or a grid. It takes a quarter of the rows for itself.
    prewhiten: work on what z leaves of x and y.
    permutation: "local" shuffles x among rows that are alike in z, "categories" within z's
        categories, and "free" among all rows.
    paired: every draw has the observed score's rows, splits and learner seed.
    """

    name = "cci"
    assumes = "dependence shows in a conditional mean; a regression can remove most of z's effect"
    cost = "tens of milliseconds a test at 1,000 rows; subsamples above 5,000"
    _shallow_trees = 16

    def __init__(
        self,
        regressor: Any = "forest",
        regressor_params: Mapping[str, Any] | None = None,
        n_permutations: int = 160,
        metric: str | Callable[[np.ndarray, np.ndarray], float] = "auto",
        tail: str | None = None,
        parametric: bool = False,
        subsample: str | float | None = "auto",
        test_share: float = 0.5,
        n_splits: int | str = "auto",
        degree: int = 3,
        interactions: bool = True,
        direction: str = "auto",
        tune: Any = False,
        prewhiten: bool = True,
        permutation: str = "local",
        paired: bool = True,
        early_stop: bool = True,
        n_jobs: int | None = -1,
        progress: bool = True,
    ) -> None:
        self.regressor = regressor
        self.regressor_params = regressor_params
        self.n_permutations = n_permutations
        self.metric = metric
        self.tail = tail
        self.parametric = parametric
        self.subsample = subsample
        self.test_share = test_share
        self.n_splits = n_splits
        self.degree = degree
        self.interactions = interactions
        self.direction = direction
        self.tune = tune
        self.prewhiten = prewhiten
        self.permutation = permutation
        self.paired = paired
        self.early_stop = early_stop
        self.n_jobs = n_jobs
        self.progress = progress

    @classmethod
    def textbook(cls, **changes: Any) -> Self:
        """The published procedure, which rejects too often when x depends on z."""
        settings: dict[str, Any] = {"prewhiten": False, "permutation": "categories"}
        settings |= {"paired": False, "early_stop": False, "direction": "forward"}
        return cls(**settings | changes)

    @property
    def resamples(self) -> bool:
        return not self.parametric

    def least_pvalue(self) -> float:
        return 1 / (self.n_permutations + 1) if self.resamples else 0.0

    def check_parameters(self) -> None:
        super().check_parameters()
        for flag in "parametric", "interactions", "paired":
            parameters.one_of(flag, getattr(self, flag), (True, False))
        parameters.whole("n_permutations", self.n_permutations, 10 if self.parametric else 1)
        parameters.one_of("permutation", self.permutation, PERMUTATIONS)
        parameters.whole("degree", self.degree)
        if self.n_splits != "auto":
            parameters.whole("n_splits", self.n_splits)
        if self.subsample not in ("auto", None, 1):
            parameters.between("subsample", self.subsample)
        if callable(self.metric):
            parameters.one_of("With a custom metric, tail", self.tail, ("left", "right"))
        else:
            parameters.one_of("metric", self.metric, ("auto", *METRICS))
            if self.tail not in (None, METRICS.get(self.metric, METRICS["rmse"]).tail):
                raise InputError(
                    f"tail={self.tail!r} is not where good scores lie for metric={self.metric!r}. "
                    "Leave tail unset for a built-in metric."
                )

    def min_rows(self, table: Table, n_given: int) -> int:
        return super().min_rows(table, n_given) * (2 if self.tune else 1)

    def one_way(self, sample: Sample, seed: int, ways: int) -> CIResult:
        rng = np.random.default_rng(seed)
        metric = self._metric(sample.y)
        features = self.permutation, self.degree, self.interactions
        recipe = Recipe(sample, self.prewhiten, metric.on_classes, not self._classifies, *features)
        options = candidates(self.tune, self.regressor)
        # Settings chosen on the tested rows would favour the observed x over its shuffles.
        spare = max(LEAST_ROWS, int(TUNING_SHARE * sample.n)) if len(options) > 1 else 0
        order = rng.permutation(sample.n)
        size = self._subsample_size(sample.n - spare)
        task = recipe.task(np.sort(order[spare : spare + size if self.paired else None]))
        learner = self._learner(task, self._split_count)
        details: dict[str, Any] = {"learner": learner_name(self.regressor)}
        if options:
            tuned: Mapping[str, Any] = options[0]
            if spare:
                tuned = self._tune(recipe.task(np.sort(order[:spare][:size])), options, rng)
            learner, details["tuned"] = learner.with_params(tuned), repr(tuned)
        observed, draw = self._scores(task, learner, metric, size, rng)

        engine = copy(self)
        if self.parametric:
            engine.early_stop = False
        else:  # so that the least p-value is the same once it is multiplied
            engine.n_permutations = ways * (self.n_permutations + 1) - 1
        block, shown = 16 if self._is_light else 4, self.progress and self._outcome_named
        pvalue, null = engine.monte_carlo(observed, draw, seed, metric.tail, block, shown)
        if self.parametric and np.ptp(null) > 0:
            pvalue = _fitted_tail(observed, null, metric.tail)
        details |= {"metric": metric.name, "tail": metric.tail, "permutation": self.permutation}
        details |= {"parametric": self.parametric, "subsample_share": size / sample.n}
        return CIResult(observed, pvalue, sample.n, null, details=details)

    def qqplot(
        self,
        *data: Any,
        n_repeats: int = 30,
        random_state: int | None = 0,
        path: str | PathLike[str] | None = None,
        ax: Any = None,
    ) -> Any:
        """Plot the p-values of repeats with new splits against uniform quantiles; returns the axes.

        `data` is x, y and z, or a formula and a table. The repeats share one data set, so the plot
        shows how much the verdict owes to chance splits, not whether the test holds its level.
        """
        from causalci.plotting import canvas

        parameters.whole("n_repeats", n_repeats, 2)
        run: Any = self.test_formula if data and isinstance(data[0], str) else self.test
        first = parameters.seed_from(random_state)
        results = [run(*data, random_state=first + repeat) for repeat in range(n_repeats)]
        with canvas(path, ax, (4.2, 4.2)) as ax:
            ax.plot([0, 1], [0, 1], color="0.75")
            ax.plot(
                (np.arange(n_repeats) + 0.5) / n_repeats, sorted(r.pvalue for r in results), "."
            )
            ax.set(xlabel="uniform quantile", ylabel="p-value")
            ax.set_title(f"{self.label}: {results[0].formula}", parse_math=False)
        return ax

    @property
    def _needs_classes(self) -> bool:
        return self._classifies or self.metric in ("log_loss", "kappa")

    @property
    def _split_count(self) -> int:
        if isinstance(self.n_splits, str):
            return 16 if self._is_light else 2 if self.prewhiten else 1
        return self.n_splits

    def _metric(self, y: list[Column]) -> Metric:
        categorical = len(y) == 1 and y[0].levels > 0
        if callable(self.metric):
            name = getattr(self.metric, "__name__", "custom")
            return Metric(name, self.metric, str(self.tail), categorical)
        if self.metric == "rmse" and self._classifies:
            raise InputError("A classifier is scored by 'log_loss' or 'kappa', not by 'rmse'.")
        if self.metric != "auto":
            return METRICS[self.metric]
        if self._classifies and not hasattr(self.regressor, "predict_proba"):
            return METRICS["kappa"]
        return METRICS["log_loss" if categorical else "rmse"]

    def _subsample_size(self, n: int) -> int:
        share = self.subsample or 1
        if isinstance(share, str):
            share = ((LIGHT_ROWS if self._is_light else HEAVY_ROWS) / n) ** 0.75
        return min(n, max(LEAST_ROWS, round(share * n)))

    def _tune(
        self, task: Task, options: list[dict[str, Any]], rng: np.random.Generator
    ) -> Mapping[str, Any]:
        folds = TUNING_FOLDS, 1 / TUNING_FOLDS
        splits = draw_splits(rng, np.arange(task.n), *folds, task.outcome.classes, rotate=True)
        inputs = np.concatenate([task.x, task.z]), len(task.x), task.outcome
        return best_settings(
            self._learner(task, TUNING_FOLDS), options, *inputs, splits, _seed(rng)
        )

    def _scores(
        self, task: Task, learner: Learner, metric: Metric, size: int, rng: np.random.Generator
    ) -> tuple[float, Callable[[np.random.Generator, int], np.ndarray]]:
        """The observed score, and a way to draw scores under the null."""
        layout = self._split_count, self.test_share, task.outcome.classes
        features = learner.encode(np.concatenate([task.x, task.z]))
        n_x, outcome, shuffler = len(task.x), task.outcome, task.shuffler(rng)

        def plan(rng: np.random.Generator) -> tuple[Splits, int]:
            rows = np.sort(rng.permutation(task.n)[:size])
            return draw_splits(rng, rows, *layout, rotate=True), _seed(rng)

        def score(features: np.ndarray, splits: Splits, seed: int) -> float:
            predictions = learner.predict(features[None], n_x, outcome, splits, seed)[0]
            value = metric.score(*outcome.scored(*splits.pool(predictions)))
            if not isinstance(value, float | Real) or not math.isfinite(value):
                raise InputError(f"The metric {metric.name} gave {value!r}, not a finite number.")
            return float(value)

        def draw(rng: np.random.Generator, count: int) -> np.ndarray:
            shuffled, scores = features.copy(), np.empty(count)
            for i, donors in enumerate(shuffler.draw(rng, count)):
                features[:n_x].take(donors, axis=1, out=shuffled[:n_x])
                scores[i] = score(shuffled, *(shared if self.paired else plan(rng)))
            return scores

        shared = plan(rng)
        return score(features, *shared), draw


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


def _fitted_tail(observed: float, null: np.ndarray, tail: str) -> float:
    """A normal tail, or Pearson's type III if the draws are skewed towards good scores."""
    from scipy import stats

    sign = 1 if tail == "right" else -1
    scores = sign * (np.append(null, observed) - null.mean()) / null.std(ddof=1)
    return float(stats.pearson3.sf(scores[-1], max(stats.skew(scores[:-1]), 0.0)))
