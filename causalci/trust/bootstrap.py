"""Refit an estimator on random subsets of the rows, to see which of its findings recur."""

import math
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np

from causalci import parameters
from causalci.errors import DataWarning, InputError, InputTypeError
from causalci.oracle.oracle import Oracle
from causalci.progress import Progress
from causalci.search.knowledge import as_knowledge
from causalci.search.reporting import warn
from causalci.table.table import Table, as_table
from causalci.trust.stability import Refit, Stability
from causalci.workers import Workers

# The share of distinct rows in a classical bootstrap resample. Drawing just those keeps its
# information and drops its repeats, which every test reads as dependence.
FRACTION = 0.632
THREAD_SECONDS, PROCESS_SECONDS = 0.03, 10.0  # for one fit, and for all
_OBJECTS = ("test", "measure", "regressor", "prune")


def bootstrap(
    estimator: Any,
    data: Any,
    n_resamples: int = 100,
    random_state: int | None = 0,
    n_jobs: int | None = -1,
    *,
    fraction: float = FRACTION,
    threshold: float = 0.5,
    progress: bool = True,
) -> Stability:
    """Fit copies of a `PC` or `DirectLiNGAM` to resamples that repeat no row.

    Each resample has `fraction` of the rows. The consensus graph has the edges found in at least
    `threshold` of them. `data` is whatever the estimator's `fit` takes.
    """
    if isinstance(estimator, type) or not all(hasattr(estimator, a) for a in ("fit", "explain")):
        raise InputTypeError(f"estimator must be a PC() or a DirectLiNGAM(), not {estimator!r}.")
    parameters.whole("n_resamples", n_resamples)
    parameters.between("fraction", fraction)
    parameters.between("threshold", threshold, 0, math.nextafter(1, 2))
    seed = parameters.seed_from(random_state)
    settings = _settings(estimator, data, seed)
    table = data.table if isinstance(data, Oracle) else as_table(data)
    size = min(round(fraction * table.n_rows), table.n_rows - 1)
    if size < 2:
        raise InputError(f"Too few rows: a resample would have {size} of {table.n_rows}.")

    fitted = _copy(estimator, settings, n_jobs=n_jobs, progress=progress and settings["progress"])
    fitted.fit(data if isinstance(data, Oracle) and "test" in settings else table)

    job = _Job(type(estimator), settings | {"progress": False}, table, size, seed)
    with _silence(), Progress(progress, "resamples") as bar:
        bar.stage("Resampling", n_resamples)
        refits = {}
        for number, refit in _refits(job, n_resamples, n_jobs):
            refits[number] = refit
            bar.advance()

    ordered = [refits[number] for number in range(n_resamples)]
    notes = _new_notes(ordered, fitted.graph_.info.get("notes", []))
    warn(notes)
    run = {"n_resamples": int(n_resamples), "random_state": seed}
    run_settings = run | {"fraction": float(fraction), "threshold": float(threshold)}
    constraints = settings["knowledge"].over(table.nodes)
    return Stability(fitted, ordered, size / table.n_rows, constraints, run_settings, notes)


@dataclass(frozen=True)
class _Job:
    method: type
    settings: dict[str, Any]
    table: Table
    size: int
    seed: int
    remote: bool = False

    def refit(self, number: int) -> tuple[int, Refit]:
        rng = np.random.default_rng([self.seed, number])
        rows = np.sort(rng.choice(self.table.n_rows, self.size, replace=False))
        model = self.method(**self.settings)
        try:
            # Warning filters belong to the process, so local threads rely on the caller's.
            with _silence() if self.remote else nullcontext():
                model.fit(self.table.take(rows))
        except InputError as error:
            where = f"In a resample of {self.size:,} of the {self.table.n_rows:,} rows"
            raise type(error)(f"{where}: {error}") from error
        return number, Refit.of(model)


def _refits(job: _Job, count: int, n_jobs: int | None) -> Iterator[tuple[int, Refit]]:
    """Fits are largely Python, so threads slow the short ones, and long runs want processes."""
    numbers, seconds, backend = range(count), np.inf, nullcontext()
    if not (workers := Workers(n_jobs)).remote and workers.count > 1:
        began = time.perf_counter()
        yield from Workers(1, job).run(_Job.refit, numbers[:1])
        numbers, seconds = numbers[1:], time.perf_counter() - began
        # The user's own objects stay in this process, as they may keep state.
        named = all(isinstance(job.settings.get(key, ""), str) for key in _OBJECTS)
        if named and job.settings["cache"] is None and seconds * count > PROCESS_SECONDS:
            backend = joblib.parallel_config("loky")
    with backend:
        if Workers(n_jobs).remote:
            # Other processes may not see the cache file, and SQLite is not safe on a shared disk.
            job = replace(job, settings=job.settings | {"cache": None}, remote=True)
        with Workers(n_jobs, job) as workers:
            yield from workers.run(_Job.refit, numbers, threads=seconds > THREAD_SECONDS)


def _settings(estimator: Any, data: Any, seed: int) -> dict[str, Any]:
    """The estimator's parameters, with nothing left to a file or to chance."""
    settings = estimator.get_params(deep=False)
    settings["knowledge"] = as_knowledge(settings["knowledge"])
    if isinstance(data, Oracle) and "test" in settings:
        settings |= {"test": data.ci_test, "cache": data.cache, "random_state": data.random_state}
    if settings["random_state"] is None:
        settings["random_state"] = seed
    return settings


def _copy(estimator: Any, settings: dict[str, Any], **changes: Any) -> Any:
    """Unlike scikit-learn's `clone`, this does not deep-copy a user's test."""
    return type(estimator)(**settings | changes)


def _silence() -> Any:
    return warnings.catch_warnings(action="ignore", category=DataWarning)


def _new_notes(refits: list[Refit], known: list[str]) -> list[str]:
    """One note for everything that was noticed only in resamples."""
    fresh = [[note for note in refit.notes if note not in known] for refit in refits]
    counts = Counter(note for notes in fresh for note in notes)
    if not counts:
        return []
    commonest = " ".join(note for note, _ in counts.most_common(5))
    others = f" There are {len(counts) - 5} rarer notes." if len(counts) > 5 else ""
    return [f"In {sum(map(bool, fresh))} of {len(refits)} resamples: {commonest}{others}"]
