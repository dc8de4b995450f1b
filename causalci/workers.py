"""Run tasks on threads, on a Dask cluster, or on whichever joblib back end the user chose."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import islice
from numbers import Integral
from typing import Any, Self

import joblib
from threadpoolctl import ThreadpoolController

from causalci.errors import InputError

_local = threading.local()
_blas_lock = threading.Lock()
_blas_users = 0
_blas_limit: Any = None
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


def _work(function: Callable[[Any, Any], Any], shared: Any, task: Any) -> Any:
    outer, _local.busy = getattr(_local, "busy", False), True
    try:
        with single_threaded_blas():
            return function(shared, task)
    finally:
        _local.busy = outer


def _unpack(parcel: bytes) -> Any:
    import cloudpickle

    return cloudpickle.loads(parcel)


class Workers:
    """Computes `function(shared, task)` for many tasks; only the outermost use is parallel.

    `local=True` keeps to this process's threads whatever joblib back end is active.
    """

    def __init__(self, n_jobs: int | None, shared: Any = None, local: bool = False) -> None:
        n_jobs = 1 if n_jobs is None else n_jobs
        if not isinstance(n_jobs, Integral) or n_jobs == 0:
            raise InputError(f"n_jobs must be a whole number, or -1 for all cores, not {n_jobs!r}.")
        self._shared = shared
        self._executor: Any = None
        self._client: Any = None
        self._backend: Any = None
        self.count = int(n_jobs) if n_jobs > 0 else max(1, _cpu_count() + 1 + int(n_jobs))
        if getattr(_local, "busy", False):
            self.count = 1
        elif not local and n_jobs != 1:
            backend = joblib.parallel.get_active_backend(prefer="threads")[0]
            self._client = getattr(backend, "client", None)
            if not getattr(backend, "supports_sharedmem", False):
                self._backend = backend
            if self._backend or isinstance(backend, joblib.parallel.SequentialBackend):
                self.count = max(1, backend.effective_n_jobs(n_jobs))

    def run(self, function: Callable[[Any, Any], Any], tasks: Iterable[Any]) -> Iterator[Any]:
        """Results as they finish. Tasks are drawn only as workers come free."""
        if self._client is None and self.count == 1:
            yield from (_work(function, self._shared, task) for task in tasks)
        elif self._client is None and self._backend is not None:
            parallel = joblib.Parallel(self.count, return_as="generator_unordered")
            yield from parallel(joblib.delayed(_work)(function, self._shared, t) for t in tasks)
        else:
            yield from self._submit(function, iter(tasks))

    def map(self, function: Callable[[Any, Any], Any], tasks: Iterable[Any]) -> list[Any]:
        """Results in the order of the tasks."""
        numbered = self.run(lambda shared, t: (t[0], function(shared, t[1])), enumerate(tasks))
        return [result for _, result in sorted(numbered, key=lambda item: item[0])]

    def _submit(self, function: Callable[[Any, Any], Any], tasks: Iterator[Any]) -> Iterator[Any]:
        if self._executor is None:
            self._executor = self._start()
        running: set[Future[Any]] = set()
        try:
            while True:
                for task in islice(tasks, 2 * self.count - len(running)):
                    running.add(self._executor.submit(_work, function, self._shared, task))
                if not running:
                    return
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
        finally:
            for future in running:
                future.cancel()

    def _start(self) -> Any:
        if self._client is None:
            return ThreadPoolExecutor(self.count)
        import cloudpickle

        # As a task's result, not scattered data, it is copied to each worker once and is
        # rebuilt if the workers that hold it die.
        self._shared = self._client.submit(_unpack, cloudpickle.dumps(self._shared), pure=False)
        return self._client.get_executor(pure=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor is not None:
            self._executor.shutdown(wait=False)
