"""Run tasks on threads, on a Dask cluster, or on whichever joblib back end the user chose."""

import math
import pickle
import tempfile
import threading
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial
from itertools import islice
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import joblib
from threadpoolctl import ThreadpoolController

from causalci.errors import InputError

BUNDLE_SECONDS = 1.0  # sending a task through Dask costs about a hundredth of this

Work = Callable[[Any, Any], Any]  # (what all tasks share, one task) -> its result

_local = threading.local()
_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit: Any = None
_unpack_lock = threading.Lock()
_unpacked: dict[str, Any] = {}  # in a joblib worker, the latest shared object
_cpu_count = cache(joblib.cpu_count)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keeps rounding the same for any number of workers, and the cores for the workers."""
    global _blas_users, _blas_limit
    with _blas_lock:
        if not _blas_users:
            _blas_limit = _blas().limit(limits=1)
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.restore_original_limits()


def _work(function: Work, shared: Any, task: Any) -> Any:
    outer, _local.busy = getattr(_local, "busy", False), True
    try:
        with single_threaded_blas():
            return function(shared, task)
    finally:
        _local.busy = outer


def _numbered(function: Work, shared: Any, task: tuple[int, Any]) -> tuple[int, Any]:
    return task[0], function(shared, task[1])


class Refillable:
    """Tasks that may run out and then come again, as results call for more."""

    def __init__(self, take: Callable[[], Any]) -> None:
        self._take = take

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if task := self._take():
            return task
        raise StopIteration


class Workers:
    """Computes `function(shared, task)` for many tasks; only the outermost use is parallel.

    `local=True` keeps to this process's threads whatever joblib back end is active. Otherwise
    each worker process gets `shared` once, and keeps it, with whatever it memoises, between tasks.
    """

    def __init__(self, n_jobs: int | None, shared: Any = None, local: bool = False) -> None:
        n_jobs = 1 if n_jobs is None else n_jobs
        if not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise InputError(f"n_jobs must be a whole number, or -1 for all cores, not {n_jobs!r}.")
        self._shared: Any = shared
        self._run: Callable[[Work, Iterator[Any]], Iterator[Any]] | None = None
        self._cleanup: ExitStack = ExitStack()
        self._backend: Any = None
        self._bundle: int = 1
        self.count: int = int(n_jobs) if n_jobs > 0 else max(1, _cpu_count() + 1 + int(n_jobs))
        if getattr(_local, "busy", False):
            self.count = 1
        elif not local and n_jobs != 1:
            backend = joblib.parallel.get_active_backend(prefer="threads")[0]
            if isinstance(backend, joblib.parallel.SequentialBackend):
                self.count = 1
            elif not getattr(backend, "supports_sharedmem", False):
                self.count = max(1, backend.effective_n_jobs(n_jobs))
                self._backend = backend if self.count > 1 or _is_dask(backend) else None

    @property
    def remote(self) -> bool:
        """Whether tasks run in other processes."""
        return self._backend is not None

    def run(self, function: Work, tasks: Iterable[Any], threads: bool = True) -> Iterator[Any]:
        """Results as they finish. Tasks are drawn only shortly before they are needed.

        Threads and Dask ask for tasks again after each result. Other back ends stop at the first
        gap in a `Refillable`.
        """
        if (self.count == 1 or not threads) and not self.remote:
            yield from (_work(function, self._shared, task) for task in tasks)
            return
        self._run = self._run or self._start()
        yield from self._run(function, iter(tasks))

    def map(self, function: Work, tasks: Iterable[Any]) -> list[Any]:
        """Results in the order of the tasks."""
        numbered = self.run(partial(_numbered, function), enumerate(tasks))
        return [result for _, result in sorted(numbered, key=lambda item: item[0])]

    def _start(self) -> Callable[[Work, Iterator[Any]], Iterator[Any]]:
        if self.remote and not _is_dask(self._backend):
            return partial(self._through_joblib, self._park())
        if self.remote:
            name, cluster = self._broadcast(), self._backend.client.get_executor(pure=False)
            self._cleanup.callback(cluster.shutdown, wait=False)
            return partial(self._through_dask, cluster, name)
        threads = ThreadPoolExecutor(self.count)
        self._cleanup.callback(threads.shutdown, wait=False)
        return partial(self._through_threads, threads)

    def _through_threads(self, pool: Any, function: Work, tasks: Iterator[Any]) -> Iterator[Any]:
        def more(running: int) -> Iterator[Future[Any]]:
            for task in islice(tasks, 2 * self.count - running):
                yield pool.submit(_work, function, self._shared, task)

        return _as_finished(more)

    def _through_dask(
        self, cluster: Any, name: str, function: Work, tasks: Iterator[Any]
    ) -> Iterator[Any]:
        """Short tasks travel in bundles, which shrink so that the workers finish together."""
        ahead: deque[Any] = deque()

        def more(running: int) -> Iterator[Future[Any]]:
            for place in range(running, 2 * self.count):
                plenty = 4 * self.count * self._bundle
                ahead.extend(islice(tasks, max(0, plenty - len(ahead))))
                # A bundle queued behind another hides the round trip, but cannot change workers.
                if not ahead or (place >= self.count and len(ahead) < plenty):
                    return
                size = min(self._bundle, math.ceil(len(ahead) / self.count))
                bundle = [ahead.popleft() for _ in range(size)]
                yield cluster.submit(_work_on_dask, function, name, bundle)

        with closing(_as_finished(more)) as finished:
            for results, seconds in finished:
                fits = int(BUNDLE_SECONDS * len(results) / max(seconds, 1e-6))
                self._bundle = max(1, min(fits, 4 * self._bundle))
                yield from results

    def _broadcast(self) -> str:
        """Give the shared object to every Dask worker, present or future; returns its name there.

        Scattered data is lost with its workers, and the scheduler drops and resends copies of a
        task's result. A plugin reaches each worker exactly once.
        """
        from distributed import WorkerPlugin

        class Delivery(WorkerPlugin):
            def __init__(self, content: bytes) -> None:
                self.content = content

        client, name = self._backend.client, f"causalci-{uuid.uuid4().hex}"

        def withdraw() -> None:
            with suppress(Exception):  # a cluster that has gone must not hide the first error
                client.unregister_worker_plugin(name)

        parcel = Delivery(_pack(self._shared))
        self._cleanup.callback(withdraw)
        with suppress(OSError):  # a worker died on receipt; its replacement will be served
            client.register_plugin(parcel, name=name)
        return name

    def _park(self) -> tuple[str, bytes | None]:
        """The shared object's name, and its bytes unless workers can read a file of that name."""
        content = _pack(self._shared)
        on_this_machine = joblib.parallel.LokyBackend, joblib.parallel.MultiprocessingBackend
        if not isinstance(self._backend, on_this_machine):
            return uuid.uuid4().hex, content
        folder = tempfile.TemporaryDirectory(prefix="causalci-", ignore_cleanup_errors=True)
        file = Path(self._cleanup.enter_context(folder), "shared")
        file.write_bytes(content)
        return str(file), None

    def _through_joblib(
        self, parcel: tuple[str, bytes | None], function: Work, tasks: Iterator[Any]
    ) -> Iterator[Any]:
        call = partial(joblib.delayed(_work_on_parcel), _pack(function), parcel)
        parallel = partial(joblib.Parallel, self.count, backend=self._backend, batch_size=1)
        if not self._backend.supports_return_generator:
            with parallel() as pool:
                while wave := list(islice(tasks, 8 * self.count)):
                    yield from pool(map(call, wave))
            return
        results = parallel(return_as="generator_unordered")(map(call, tasks))
        try:
            for result in results:  # noqa: UP028  (`yield from` would close it, with a warning)
                yield result
        finally:
            with warnings.catch_warnings(action="ignore"):
                results.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._run = None
        self._cleanup.close()


def _as_finished(more: Callable[[int], Iterable[Future[Any]]]) -> Generator[Any, None, None]:
    """`more` hears how many tasks are running, and submits as many as it sees fit."""
    running: set[Future[Any]] = set()
    try:
        while True:
            running.update(more(len(running)))
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    finally:
        for future in running:
            future.cancel()


def _is_dask(backend: Any) -> bool:
    return hasattr(getattr(backend, "client", None), "register_plugin")


def _pack(value: Any) -> bytes:
    """A pickle that can hold lambdas and functions from a notebook."""
    try:
        return pickle.dumps(joblib.wrap_non_picklable_objects([value], keep_wrapper=False))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The test or regressor cannot be sent to other processes: {error}. Open files, locks "
            "and connections inside it rather than outside, or run on threads."
        ) from error


def _work_on_dask(function: Work, name: str, tasks: list[Any]) -> tuple[list[Any], float]:
    from distributed import get_worker

    delivery: Any = get_worker().plugins[name]
    with _unpack_lock:
        if isinstance(delivery.content, bytes):
            delivery.content = pickle.loads(delivery.content)
    began = time.perf_counter()
    results = [_work(function, delivery.content[0], task) for task in tasks]
    return results, time.perf_counter() - began


def _work_on_parcel(function: bytes, parcel: tuple[str, bytes | None], task: Any) -> Any:
    name, content = parcel
    with _unpack_lock:
        if name not in _unpacked:
            _unpacked.clear()
            _unpacked[name] = pickle.loads(content or Path(name).read_bytes())[0]
        shared = _unpacked[name]
    return _work(pickle.loads(function)[0], shared, task)
