"""The calibration and power study, for any test."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from causalci import parameters
from causalci.citests.base import CITest
from causalci.citests.registry import resolve
from causalci.errors import InputError, TestFailedError, UntestableError
from causalci.progress import Progress
from causalci.simulation.independence import CORE_FAMILIES, FAMILIES, ci_problem
from causalci.workers import Workers

_CHUNK = 10
_MEASURES = ["false_positive_rate", "power", "seconds"]
_Task = tuple[str, int, int, bool, range]


@dataclass(frozen=True)
class _Outcome:
    rows: list[tuple[float, float]]  # p-values and seconds
    error: InputError | None  # why some or all draws have no row


@dataclass(frozen=True)
class Calibration:
    """What `check_test` found. `pvalues` has one row for each problem that it could test.

    `refused` maps the families whose data the test does not take to its message.
    """

    test: str
    alpha: float
    pvalues: pd.DataFrame
    refused: dict[str, str]

    def cells(self, alpha: float | None = None) -> pd.DataFrame:
        """One row for each family, number of rows and number of conditioning variables."""
        level = self.alpha if alpha is None else alpha

        def measures(cell: pd.DataFrame) -> pd.Series:
            null, other = (cell.pvalue[cell.dependent == flag].to_numpy() for flag in (False, True))
            power = _corrected_power(null, other, level) if len(other) else np.nan
            return pd.Series([(null <= level).mean(), power, cell.seconds.median()], _MEASURES)

        groups = self.pvalues.groupby(["family", "n", "dz"], sort=False)
        return groups[["dependent", "pvalue", "seconds"]].apply(measures)

    @property
    def table(self) -> pd.DataFrame:
        """False-positive rate, size-corrected power and seconds a test, family by family."""
        return self.cells().groupby("family", sort=False).mean()

    def plot(self, path: str | PathLike[str] | None = None, ax: Any = None) -> Any:
        """Bars for each family's false-positive rate and power; returns the matplotlib axes."""
        from causalci.plotting import canvas

        table = self.table
        rows = np.arange(len(table))
        with canvas(path, ax, (6.5, 1.4 + 0.35 * len(table))) as ax:
            ax.barh(rows - 0.2, table.false_positive_rate, 0.4, color="C3", label="false positives")
            ax.barh(rows + 0.2, table.power, 0.4, color="0.75", label="power")
            ax.axvline(self.alpha, color="black", linestyle="--", label=f"alpha = {self.alpha:g}")
            ax.set(yticks=rows, yticklabels=table.index, xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
            ax.set_title(self.test, parse_math=False)
            ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.08), ncols=3, frameon=False)
        return ax

    def __str__(self) -> str:
        table = self.table
        table.loc["mean"] = table.mean()
        lines = [f"{self.test} at alpha = {self.alpha:g}", table.round(4).to_string()]
        return "\n".join(lines + [f"{family}: {why}" for family, why in self.refused.items()])

    __repr__ = __str__


def check_test(
    test: Any,
    families: str | Iterable[str] = "core",
    n: int | Iterable[int] = 300,
    dz: int | Iterable[int] = (1, 3),
    n_null: int = 100,
    n_dependent: int = 50,
    alpha: float = 0.05,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    progress: bool = True,
) -> Calibration:
    """Run a test on simulated problems with known answers.

    Each family ("core", "all", or names), number of rows `n` and number of conditioning variables
    `dz` gets `n_null` problems in which x and y are independent given z, and `n_dependent` in
    which they are not. Power is size-corrected: rejecting too often earns nothing.
    """
    parameters.between("alpha", alpha)
    parameters.whole("n_null", n_null)
    parameters.whole("n_dependent", n_dependent, 0)
    if isinstance(families, str):
        families = {"core": CORE_FAMILIES, "all": FAMILIES}.get(families, [families])
    cells = list(product(families, np.ravel(n).tolist(), np.ravel(dz).tolist()))  # type: ignore[arg-type]
    for family, rows, given in cells:
        parameters.one_of("families", family, FAMILIES)
        parameters.whole("n", rows, 20)
        parameters.whole("dz", given)
    resolved = resolve(test).resolving(alpha)
    resolved.check_parameters()
    first = parameters.seed_from(random_state) * 1_000_000
    tasks = [
        (*cell, dependent, range(first + start, first + min(start + _CHUNK, count)))
        for cell in cells
        for dependent, count in ((False, n_null), (True, n_dependent))
        for start in range(0, count, _CHUNK)
    ]
    done: dict[_Task, _Outcome] = {}
    with Workers(n_jobs, resolved) as workers, Progress(progress) as bar:
        bar.stage(resolved.label, len(cells) * (n_null + n_dependent))
        for task, outcome in workers.run(_simulate, tasks):
            done[task] = outcome
            bar.advance(len(task[-1]))
    # One untestable draw must not cost its family; a cell with no answer at all does.
    answered = {task[:4] for task in tasks if done[task].rows}
    refused = {
        task[0]: str(error)
        for task in tasks
        if (error := done[task].error)
        and not (isinstance(error, UntestableError) and task[:4] in answered)
    }
    kept = [task for task in tasks if task[0] not in refused]
    found = [(*task[:4], *row) for task in kept for row in done[task].rows]
    if not found:
        raise InputError(f"The test takes none of these families. {' '.join(refused.values())}")
    columns = ["family", "n", "dz", "dependent", "pvalue", "seconds"]
    return Calibration(resolved.label, alpha, pd.DataFrame(found, columns=columns), refused)


def _simulate(test: CITest, task: _Task) -> tuple[_Task, _Outcome]:
    family, n, dz, dependent, seeds = task
    rows, skipped = [], None
    for seed in seeds:
        x, y, z = ci_problem(family, n, dz, dependent, seed)
        began = time.perf_counter()
        try:
            rows.append((test.test(x, y, z, seed).pvalue, time.perf_counter() - began))
        except TestFailedError as error:
            raise TestFailedError(f"The test {test.label} failed on {family}: {error}.") from error
        except UntestableError as error:
            skipped = error.with_traceback(None)
        except InputError as error:
            return task, _Outcome([], error.with_traceback(None))
    return task, _Outcome(rows, skipped)


def _corrected_power(null: np.ndarray, dependent: np.ndarray, alpha: float) -> float:
    """The chance that a p-value under dependence ranks among the lowest `alpha` of the null's."""
    null = np.sort(null)
    below, through = (np.searchsorted(null, dependent, side) for side in ("left", "right"))
    chance = (alpha * (len(null) + 1) - below) / (through - below + 1)  # ties break at random
    return float(chance.clip(0, 1).mean())
