"""Our tests, in the shapes that causal-learn, pgmpy and DoWhy call."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from causalci.citests.registry import resolve
from causalci.errors import InputError, UntestableError
from causalci.oracle.oracle import Oracle
from causalci.table.sample import tabulate

Cache = str | PathLike[str] | None


def to_causal_learn(
    test: Any = "auto", alpha: float = 0.05, cache: Cache = None, random_state: int | None = 0
) -> str:
    """Register a test with causal-learn; returns the name to give to its `pc` or `fci`.

    causal-learn passes a bare array, so for categorical columns give an `Oracle` on the same
    columns as `test`. `alpha` is the search's, so that a permutation test draws enough.
    """
    from causallearn.utils.cit import CIT_Base, register_ci_test

    name = f"causalci-{uuid.uuid4().hex[:8]}"
    if not isinstance(test, Oracle):
        resolve(test)  # a misspelt name should fail here, not inside the search

    class Lent(CIT_Base):
        def __init__(self, data: np.ndarray, **_: Any) -> None:
            super().__init__(data)
            oracle = test if isinstance(test, Oracle) else Oracle(data, test, cache, random_state)
            self.method, self.oracle = name, oracle.resolving(alpha)
            if (shape := (oracle.table.n_rows, len(oracle.table.nodes))) != data.shape:
                raise InputError(f"The oracle's data has shape {shape}, not {data.shape}.")

        def __call__(self, X: int, Y: int, condition_set: Iterable[int] | None = None) -> float:
            nodes = self.oracle.table.nodes
            given = [] if condition_set is None else [nodes[i] for i in condition_set]
            return _pvalue(self.oracle, nodes[X], nodes[Y], given)

    register_ci_test(name, Lent)
    return name


def to_pgmpy(
    data: Any, test: Any = "auto", cache: Cache = None, random_state: int | None = 0
) -> "PgmpyTest":
    """A `ci_test` for pgmpy's PC, which passes only names. `data` may be an `Oracle`."""
    return PgmpyTest(data if isinstance(data, Oracle) else Oracle(data, test, cache, random_state))


def to_dowhy(test: Any = "auto", random_state: int | None = 0) -> "DowhyTest":
    """A function that serves as both independence tests of DoWhy's `falsify_graph`."""
    resolve(test)
    return DowhyTest(test, random_state)


@dataclass
class PgmpyTest:
    oracle: Oracle

    def __call__(self, X: Any, Y: Any, Z: Any = (), significance_level: float = 0.05) -> bool:
        oracle = self.oracle.resolving(significance_level)
        pvalue = _pvalue(oracle, str(X), str(Y), [str(name) for name in Z])
        # pgmpy's collider rules read these. Our statistics are not comparable between sets.
        self.p_value_, self.effect_size_ = pvalue, 1 - pvalue
        return pvalue > significance_level


@dataclass(frozen=True)
class DowhyTest:
    test: Any
    random_state: int | None

    def __call__(self, x: Any, y: Any, z: Any = None) -> float:
        table, query = tabulate(x, y, z)
        xs, ys, zs = ([table.names[i] for i in part] for part in query)
        return Oracle(table, self.test, random_state=self.random_state)(xs, ys, zs)


def _pvalue(oracle: Oracle, x: str, y: str, given: list[str]) -> float:
    try:
        return oracle(x, y, given)
    except UntestableError:
        return 0.0  # these searches have no "unknown", and only 0 leaves the edge in place
