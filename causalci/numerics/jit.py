"""How kernels are compiled: serial, free of the GIL, and cached on disk.

A cached kernel misses edits to callees in other files, so kernels call only their own module's.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numba.extending

F = TypeVar("F", bound=Callable[..., Any])

# Callers omit an intrinsic's first argument, which numba's own annotations do not say.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = numba.extending.intrinsic


def _compile(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no writable cache folder
        return numba.njit(**options)(function)


def kernel(function: F) -> F:
    """Compile with exact floating point."""
    return _compile(function, fastmath=False)


def summing_kernel(function: F) -> F:
    """Compile with sums free to be reordered, so that they vectorise."""
    return _compile(function, fastmath={"reassoc", "contract"})


def leaf_kernel(function: F) -> F:
    """For short, hot kernels that allocate nothing: they skip the counting of references."""
    return _compile(function, fastmath=False, _nrt=False)
