"""What CCI and FCIT share: a learner, and a choice of which side is the outcome."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import is_classifier

from causalci import parameters
from causalci.citests.base import CITest
from causalci.citests.result import CIResult
from causalci.errors import InputError, UntestableError, listing
from causalci.learners.choice import Size, choose
from causalci.learners.learner import Learner
from causalci.learners.task import Task
from causalci.learners.tuning import candidates
from causalci.numerics.ranks import distinct
from causalci.regression.whitening import is_discrete, whiten
from causalci.table.sample import Query, Sample
from causalci.table.table import Column, Table

DIRECTIONS = ("auto", "forward", "reverse", "both", "predictable", "narrower")
MAX_CLASSES = 20  # a number with more values than this is not read as a category
LEAST_ROWS = 20


class PredictionTest(CITest):
    """A test of whether x helps to predict y. A subclass implements `one_way`."""

    regressor: Any
    regressor_params: Mapping[str, Any] | None
    tune: Any
    prewhiten: bool
    direction: str
    test_share: float
    progress: bool
    _shallow_trees: ClassVar[int]

    # An oracle assigns x and y by lot; only a caller who names them has chosen the outcome.
    _outcome_named = False

    def one_way(self, sample: Sample, seed: int, ways: int) -> CIResult:
        """Test with y as the outcome. The p-value will be multiplied by `ways`."""
        raise NotImplementedError

    def least_pvalue(self) -> float:
        return 0.0

    def check_parameters(self) -> None:
        super().check_parameters()
        parameters.one_of("prewhiten", self.prewhiten, (True, False))
        parameters.one_of("direction", self.direction, DIRECTIONS)
        parameters.between("test_share", self.test_share)
        learner = choose(self.regressor, self.regressor_params, self.prewhiten, Size(99, 1, 1, 1))
        for settings in candidates(self.tune, self.regressor):
            learner.with_params(settings)

    def min_rows(self, table: Table, n_given: int) -> int:
        return n_given + LEAST_ROWS

    def compute(self, sample: Sample, seed: int) -> CIResult:
        try:
            ways, results = self._ways(sample), []
            for way in ways:
                found = self.one_way(way, seed, len(ways))
                x, y = (tuple(column.name for column in side) for side in (way.x, way.y))
                results.append(replace(found, x=x, y=y, pvalue=len(ways) * found.pvalue))
                if results[-1].pvalue <= self.least_pvalue() * (1 + 1e-9):
                    break
        except UntestableError as error:
            if not self._outcome_named:
                raise
            # What z determines is independent of everything, though no edge should go for that.
            return CIResult(np.nan, 1.0, sample.n, details={"note": str(error)})
        best = min(results, key=lambda result: result.pvalue)
        return replace(best, details={**best.details, "directions": len(ways)})

    def _test_table(self, table: Table, query: Query, random_state: int | None) -> CIResult:
        named = copy(self)
        named._outcome_named = True
        return CITest._test_table(named, table, query, random_state)

    @property
    def _classifies(self) -> bool:
        return hasattr(self.regressor, "__sklearn_tags__") and is_classifier(self.regressor)

    @property
    def _needs_classes(self) -> bool:
        return self._classifies

    @property
    def _is_light(self) -> bool:
        """Whether the learner is the shallow forest, which can afford many splits and rows."""
        return self.prewhiten and isinstance(self.regressor, str) and self.regressor == "forest"

    def _learner(self, task: Task, splits: int) -> Learner:
        size = Size(task.n, len(task.x) + len(task.z), splits, self._shallow_trees)
        return choose(self.regressor, self.regressor_params, self.prewhiten, size)

    def _ways(self, sample: Sample) -> list[Sample]:
        ways = [sample, Sample(sample.y, sample.x, sample.z)]
        if self.direction == "forward" or (self.direction == "auto" and self._outcome_named):
            ways = ways[:1]
        elif self.direction == "reverse":
            ways = ways[1:]
        if self._needs_classes:
            if not any(_has_classes(way.y) for way in ways):
                raise InputError(
                    f"A classifier, kappa and log loss need one outcome with at most {MAX_CLASSES} "
                    f"values or a categorical one, not {listing(c.name for c in ways[0].y)}."
                )
            ways = [Sample(w.x, [_as_category(w.y[0])], w.z) for w in ways if _has_classes(w.y)]
        if self.direction == "predictable":
            return [min(ways, key=_unexplained)]
        if self.direction == "narrower":
            return [min(ways, key=lambda way: (not all(map(is_discrete, way.y)), len(way.y)))]
        return ways


def _has_classes(y: list[Column]) -> bool:
    return len(y) == 1 and (y[0].levels > 0 or len(y[0].derived(distinct)[0]) <= MAX_CLASSES)


def _as_category(column: Column) -> Column:
    values, codes, _ = column.derived(distinct)
    return column if column.levels else Column(column.name, codes.astype(float), len(values))


def _unexplained(sample: Sample) -> float:
    """1 − R² of y on z. It ignores how x and y go together, so choosing by it is no bias."""
    white = whiten(sample, rescale=False)
    return round(float((white.residuals[white.split :] ** 2).mean()), 9)
