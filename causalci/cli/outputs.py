"""Checking where results will go before the work starts."""

from collections.abc import Iterable
from pathlib import Path

from causalci.errors import InputError
from causalci.graph.files import check_output


def check_outputs(
    paths: Iterable[str], formats: tuple[str, ...], inputs: Iterable[str | None]
) -> dict[str, str]:
    """The format of each path. Refuses what cannot be written or would replace an input."""
    found = {path: check_output(path, formats=formats) for path in paths}
    for source in filter(None, inputs):
        for path in found:
            if _same_file(Path(path).expanduser(), Path(source).expanduser()):
                raise InputError(f"Cannot write {path}: it would overwrite the input {source}.")
    return found


def _same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()
