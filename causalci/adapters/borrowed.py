"""Tests from causal-learn, tigramite and hyppo, as ours.

Each query gets a new peer object, since those keep state that threads would share.
"""

import inspect
import math
from copy import copy
from importlib.metadata import version
from typing import Any, ClassVar, Self

import numpy as np

from causalci.citests.base import CITest
from causalci.citests.function import as_result
from causalci.citests.result import CIResult
from causalci.errors import InputError, InputTypeError
from causalci.table.sample import Sample, raw_matrix


def from_causal_learn(method: str, **options: Any) -> CITest:
    """The test that causal-learn's `CIT(data, method, **options)` makes."""
    return CausalLearnTest(method, options, version("causal-learn"))


def from_tigramite(test_class: type, **options: Any) -> CITest:
    """A tigramite test, from its class and its constructor's arguments."""
    return TigramiteTest(_a_class(test_class, "run_test_raw"), options, version("tigramite"))


def from_hyppo(test_class: type, **options: Any) -> CITest:
    """A hyppo test, from its class and the arguments of its constructor and its `test` method."""
    return HyppoTest(_a_class(test_class, "test"), options, version("hyppo"))


class Borrowed(CITest):
    """`release` is the peer's version, so that a disk cache never outlives an upgrade."""

    draws: ClassVar[tuple[str, int] | None] = None  # the option for permutations, and its default

    def __init__(self, method: Any, options: dict[str, Any], release: str) -> None:
        self.method = method
        self.options = options
        self.release = release

    @property
    def label(self) -> str:
        return f"{self.name} {getattr(self.method, '__name__', self.method)}"

    def resolving(self, alpha: float) -> Self:
        if self.draws is None or 1 / (self.options.get(*self.draws) + 1) < alpha:
            return self
        finer = copy(self)
        finer.options = self.options | {self.draws[0]: math.ceil(2 / alpha)}
        return finer


class CausalLearnTest(Borrowed):
    name = "causal-learn"
    multivariate = False

    def compute(self, sample: Sample, seed: int) -> CIResult:
        from causallearn.utils.cit import CIT

        data = np.hstack(_matrices(sample))
        test = CIT(data, self.method, **self.options)
        return as_result(test(0, 1, range(2, data.shape[1])), sample.n)


class TigramiteTest(Borrowed):
    name = "tigramite"
    draws = ("sig_samples", 500)

    def compute(self, sample: Sample, seed: int) -> CIResult:
        x, y, z = _matrices(sample)
        extra = {}
        if self.method.__name__ in ("RegressionCI", "CMIknnMixed"):  # the others refuse types
            for role, part in ("x", sample.x), ("y", sample.y), ("z", sample.z):
                if part:
                    kinds = [int(column.levels > 0) for column in part]
                    extra[f"{role}_type"] = np.tile(kinds, (sample.n, 1))
        test = self.method(**{"seed": seed % 2**32} | self.options)
        return as_result(test.run_test_raw(x, y, z if sample.z else None, **extra), sample.n)


class HyppoTest(Borrowed):
    name = "hyppo"
    draws = ("reps", 1000)

    def compute(self, sample: Sample, seed: int) -> CIResult:
        x, y, z = _matrices(sample)
        takes = inspect.signature(self.method.test).parameters
        options = {"random_state": seed % 2**32} | self.options
        arguments = {key: value for key, value in options.items() if key in takes}
        if sample.z and "z" not in takes:
            raise InputError(f"{self.label} cannot condition on other variables.")
        if sample.z:
            arguments["z"] = z
        elif "z" in takes and takes["z"].default is inspect.Parameter.empty:
            # It insists on a z, and conditioning on pure noise changes no independence.
            arguments["z"] = np.random.default_rng(seed).normal(size=(sample.n, 1))
        own = {k: v for k, v in self.options.items() if k not in takes and k != "reps"}
        statistic, pvalue = tuple(self.method(**own).test(x, y, **arguments))[:2]
        return as_result((statistic, pvalue), sample.n)


def _matrices(sample: Sample) -> list[np.ndarray]:
    return [raw_matrix(part, sample.n) for part in (sample.x, sample.y, sample.z)]


def _a_class(test_class: Any, method: str) -> type:
    if not isinstance(test_class, type) or not hasattr(test_class, method):
        raise InputTypeError(
            f"test_class must be the test's class, with its options given as keywords after it, "
            f"not {test_class!r}."
        )
    return test_class
