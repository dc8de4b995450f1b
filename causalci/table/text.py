"""Opening a user's file, with errors that name it."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from causalci.errors import InputError, InputTypeError

AnyPath = str | PathLike[str]


@contextmanager
def about_file(path: AnyPath, verb: str) -> Iterator[Path]:
    """Put the file's name in front of whatever goes wrong with it."""
    if not isinstance(path, str | PathLike):
        raise InputTypeError(f"Expected a file's path, not this {type(path).__name__}.")
    try:
        yield Path(path).expanduser()
    except InputError as error:
        raise InputError(f"Cannot {verb} {path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot {verb} {path}: {error.strerror or error}.") from None


def read_text(file: Path, encoding: str | None = None) -> str:
    """The file's text, with plain newlines and no byte order mark."""
    fix = "Save it as UTF-8, or set encoding, for example to 'cp1252' or 'utf-16'."
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rt", encoding=encoding or "utf-8") as stream:
            text = stream.read().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"Line {line} is not {encoding or 'UTF-8'} text. {fix}") from None
    except (LookupError, UnicodeError, EOFError, zlib.error) as error:
        raise InputError(f"{error}.") from None
    if "\0" in text:
        raise InputError(f"It is not {encoding or 'UTF-8'} text. {fix}")
    if not text or text.isspace():
        raise InputError("It is empty.")
    return text
