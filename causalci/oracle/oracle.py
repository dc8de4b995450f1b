"""The oracle: answers independence queries about one table, each at most once."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property, partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causalci import parameters
from causalci.citests.base import Batch, CITest
from causalci.citests.registry import resolve
from causalci.citests.result import CIResult
from causalci.errors import InputTypeError, UntestableError, determined
from causalci.oracle.agenda import Agenda, Ask
from causalci.oracle.evaluator import Answer, Evaluator
from causalci.oracle.fingerprint import fingerprint
from causalci.oracle.store import Store
from causalci.table.formula import parse_formula
from causalci.table.sample import Query, locate_query
from causalci.table.screening import Screening
from causalci.table.table import Table, as_table
from causalci.workers import Refillable, Workers, single_threaded_blas

CHUNK_SECONDS = 0.05  # long enough to hide a hand-over, short enough for Ctrl-C to feel prompt
HAND_OVER_SECONDS = 0.002  # less work than this is not worth a worker
THREAD_SECONDS = 0.004  # quicker tests are mostly Python, and threads only queue for its lock
WRITE_SECONDS = 0.1
PROBE = 512

# Hears how many more queries are answered, and says whether to go on.
Monitor = Callable[[int], bool]


class CacheInfo(NamedTuple):
    hits: int
    misses: int
    size: int


class Oracle:
    """A test bound to a table. `cache` names an SQLite file that keeps answers between runs."""

    def __init__(
        self,
        data: Any,
        test: Any = "auto",
        cache: str | PathLike[str] | None = None,
        random_state: int | None = 0,
    ) -> None:
        if isinstance(data, CITest):
            data, test = None, data
        if isinstance(test, CITest) and not test.reads_data:
            test.check_parameters()
            names = getattr(data, "columns", None)
            names = test.get_params()["graph"].nodes if names is None else names
            data = data if isinstance(data, Table) else pd.DataFrame(0.0, [0], names)
        if not isinstance(cache, str | PathLike | None):
            raise InputTypeError(f"cache must be a file path or None, not {cache!r}.")
        self.table = as_table(data)
        self.cache = cache
        self.random_state = parameters.seed_from(random_state)
        self._bind(copy(resolve(test, self.table)))

    def _bind(self, test: CITest) -> None:
        test.validate(self.table)
        self.ci_test = test
        self._evaluator = Evaluator(self.table, test, self.random_state)
        self._answers: dict[Query, Answer] = {}
        self._finer: dict[str, Oracle] = {}
        self._hits = self._misses = 0
        self._seconds_each: float | None = None
        self._store: Store | None = None
        if self.cache is not None:
            scope = f"{self.table.digest} {fingerprint(test)} {self.random_state}"
            self._store = Store(self.cache, hashlib.sha256(scope.encode()).hexdigest())

    def __call__(self, x: Any, y: Any, given: Any = ()) -> float:
        """The p-value for x and y being independent given the others, by name or position."""
        return self.test(x, y, given).pvalue

    def test(self, x: Any, y: Any = None, given: Any = ()) -> CIResult:
        """The full result. Takes what a call takes, or one formula: `y ~ x | z1 + z2`."""
        if y is None:
            x, y, given = parse_formula(x)
        xs, ys, zs = locate_query(self.table, x, y, given)
        first, second = sorted([tuple(sorted(xs)), tuple(sorted(ys))])
        query = first, second, zs
        if self._recall([query]):
            with single_threaded_blas():
                answers = {query: self._evaluator.answer(query)}
            self._remember(answers)
            self._write(answers)
        if isinstance(answer := self._answers[query], UntestableError):
            raise UntestableError(*answer.args)
        return answer

    def cache_info(self) -> CacheInfo:
        """Queries served from memory or disk, queries computed, and answers in memory."""
        return CacheInfo(self._hits, self._misses, len(self._answers))

    def resolving(self, alpha: float) -> Oracle:
        """This oracle, or its twin with enough permutations to be able to reject at `alpha`."""
        test = self.ci_test.resolving(alpha)
        if test is self.ci_test:
            return self
        if repr(test) not in self._finer:
            twin = copy(self)
            twin._bind(test)
            self._finer[repr(test)] = twin
        return self._finer[repr(test)]

    @cached_property
    def screening(self) -> Screening:
        return Screening(self.table)

    @property
    def notes(self) -> list[str]:
        """What is degenerate about the data."""
        return list(self.screening.notes) if self.ci_test.reads_data else []

    @cached_property
    def _batch(self) -> Batch | None:
        return self.ci_test.batch(self.table)

    @property
    def cheap(self) -> bool:
        """Whether a test costs less than a cache look-up; batches of those skip the cache."""
        return self._batch is not None

    @contextmanager
    def batches(self, n_jobs: int | None, monitor: Monitor = lambda _: True) -> Iterator[Ask]:
        """A function that answers arrays of queries on stored columns, in parallel.

        It gives NaN for what the data cannot answer, and for what is left once `monitor` says stop.
        """
        shared = self._batch if self.cheap else self._evaluator
        with single_threaded_blas(), Workers(n_jobs, shared, local=self.cheap) as workers:
            yield partial(self._ask_cheap if self.cheap else self._ask_costly, workers, monitor)

    def _ask_cheap(
        self,
        workers: Workers,
        monitor: Monitor,
        x: np.ndarray,
        y: np.ndarray,
        given: np.ndarray,
        enough: float | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        statistics, pvalues = np.full((2, len(x)), np.nan)
        x, y, given = (np.ascontiguousarray(part, dtype=np.int32) for part in (x, y, given))

        def fill(batch: Any, part: slice) -> tuple[int, float]:
            began = time.perf_counter()
            statistics[part], pvalues[part] = batch(x[part], y[part], given[part])
            return len(x[part]), time.perf_counter() - began

        def finished() -> Iterator[tuple[int, float]]:
            start = 0
            if self._seconds_each is None:  # a few first, to learn what one costs
                yield fill(self._batch, slice(start := PROBE))
            left = max(len(x) - start, 0)
            if left * (self._seconds_each or 0) < HAND_OVER_SECONDS:
                yield fill(self._batch, slice(start, None))
            else:
                yield from workers.run(fill, parts(start))

        def parts(start: int) -> Iterator[slice]:
            while start < len(x):
                size = self._chunk_size(len(x), workers.count)
                yield slice(start, start + size)
                start += size

        for count, seconds in finished():
            each = seconds / max(count, 1)
            if count < PROBE and seconds < HAND_OVER_SECONDS:  # that mostly timed the call itself
                each = min(each, self._seconds_each or each)
            self._seconds_each = each
            if not monitor(count):
                break
        if self.ci_test.reads_data:
            self._discount_degenerate(x, y, given, pvalues)
        return statistics, pvalues

    def _discount_degenerate(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, pvalues: np.ndarray
    ) -> None:
        if not self.screening.notes:
            return
        involved = np.append(self.screening.involved, False)
        if involved.any():
            for q in np.flatnonzero((involved[x] | involved[y]) & involved[given].any(axis=1)):
                if self._determined(((x[q],), (y[q],), tuple(given[q][given[q] >= 0]))):
                    pvalues[q] = np.nan
        if (constant := self.table.constant).any():
            pvalues[constant[x] | constant[y]] = 1.0

    def _ask_costly(
        self,
        workers: Workers,
        monitor: Monitor,
        x: np.ndarray,
        y: np.ndarray,
        given: np.ndarray,
        enough: float | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        queries = [
            ((min(a, b),), (max(a, b),), tuple(sorted(i for i in z if i >= 0)))
            for a, b, z in zip(x.tolist(), y.tolist(), given.tolist())
        ]
        agenda = Agenda(queries, enough, self._answers, self._recall)
        if monitor(agenda.recalled):
            self._compute(workers, monitor, agenda)
        if agenda.unreached:
            monitor(len(agenda.unreached))
        # Skipped answers are withheld even if known, or the cache would steer the search.
        answers = [None if q in agenda.unreached else self._answers.get(q) for q in queries]
        pairs = [
            (a.statistic, a.pvalue) if isinstance(a, CIResult) else (np.nan,) * 2 for a in answers
        ]
        statistics, pvalues = np.array(pairs).reshape(-1, 2).T.copy()
        pvalues[self.table.constant[x] | self.table.constant[y]] = 1.0
        return statistics, pvalues

    def _compute(self, workers: Workers, monitor: Monitor, agenda: Agenda) -> None:
        def chunk() -> list[Query]:
            if not threads and self._repays_threads():
                return []
            return agenda.take(self._chunk_size(len(agenda.ready), workers.count))

        chunks = Refillable(chunk)
        unwritten: dict[Query, Answer] = {}
        written_at = 0.0
        work = partial(Evaluator.answer_all, seconds=4 * CHUNK_SECONDS)
        try:
            while agenda.ready:
                threads = workers.remote or self._repays_threads()
                for answers, left, seconds, failure in workers.run(work, chunks, threads):
                    self._remember(answers)
                    unwritten |= answers
                    if failure is not None:
                        raise failure
                    agenda.ready.extend(left)
                    self._seconds_each = seconds / len(answers)
                    if time.monotonic() - written_at > WRITE_SECONDS:
                        self._write(unwritten)
                        unwritten, written_at = {}, time.monotonic()
                    if not monitor(len(answers) + agenda.follow(answers)):
                        return
        finally:
            self._write(unwritten)

    def _repays_threads(self) -> bool:
        return self._seconds_each is None or self._seconds_each > THREAD_SECONDS

    def _chunk_size(self, left: int, workers: int) -> int:
        if not self._seconds_each:
            return 1
        share = max(left / (2 * workers), HAND_OVER_SECONDS / self._seconds_each)
        return max(1, int(min(share, CHUNK_SECONDS / self._seconds_each)))

    def _determined(self, query: Query) -> UntestableError | None:
        x, y, given = query
        if given and self.ci_test.reads_data and self.screening.involved.any():
            for side in x, y:
                if all(self.screening.determines(given, column) for column in side):
                    names = self.table.names
                    return determined(names[side[0]], [names[i] for i in given])
        return None

    def _recall(self, queries: Sequence[Query]) -> list[Query]:
        """Bring known answers into memory; returns the queries that must be computed."""
        missing = [query for query in dict.fromkeys(queries) if query not in self._answers]
        if self._store is not None and missing:
            stored = self._store.get([self._evaluator.key(query) for query in missing])
            self._answers |= {query: found for query, found in zip(missing, stored) if found}
        self._answers |= {query: error for query in missing if (error := self._determined(query))}
        missing = [query for query in missing if query not in self._answers]
        self._hits += len(queries) - len(missing)
        return missing

    def _remember(self, answers: dict[Query, Answer]) -> None:
        self._answers |= answers
        self._misses += len(answers)

    def _write(self, answers: dict[Query, Answer]) -> None:
        if self._store is not None and answers:
            key = self._evaluator.key
            self._store.put({key(q): a for q, a in answers.items() if isinstance(a, CIResult)})

    def __repr__(self) -> str:
        return f"<Oracle: {self.ci_test!r} on {self.table!r}>"
