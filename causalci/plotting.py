"""Where a matplotlib plot goes: given axes, a file, or the screen."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any

from matplotlib.figure import Figure


@contextmanager
def canvas(
    path: str | PathLike[str] | None, ax: Any = None, size: tuple[float, float] = (6, 3.6)
) -> Iterator[Any]:
    if ax is None and path is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").subplots()
    elif ax is None:
        ax = Figure(figsize=size, layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    yield ax
    if path is not None:
        ax.figure.savefig(path, dpi=150)
