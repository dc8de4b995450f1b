"""Sending a command's work to a Dask cluster."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib

from causalci.errors import InputError

CONNECT_SECONDS = 10


@contextmanager
def running_on(scheduler: str | None, test: Any = None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        import cloudpickle
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'.") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    with client, joblib.parallel_config("dask"):
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at {scheduler} has no workers.")
        # The workers cannot import a module from the user's folder, so its code travels whole.
        function = getattr(test, "function", test)
        module = sys.modules.get(getattr(getattr(function, "func", function), "__module__", ""))
        file = getattr(module, "__file__", None)
        if file and Path(file).parent == Path(sys.path[-1]):
            cloudpickle.register_pickle_by_value(module)
        yield
