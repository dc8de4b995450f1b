"""What causalci raises and warns about."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's data, file or parameter cannot be used; the message names the cause."""


class InputTypeError(InputError, TypeError):
    """An argument is the wrong kind of object."""


class UntestableError(InputError):
    """The rows at hand say nothing about this query, so it is no evidence of independence."""


class TestFailedError(InputError):
    """A test raised, or returned something that is not a p-value."""

    __test__ = False  # keeps pytest from collecting it in users' suites


class DataWarning(UserWarning):
    """Something about the data limits what can be learned from it."""


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def unknown(what: str, names: Iterable[object], known: Iterable[str]) -> InputError:
    """The error for names that are not among `known`, with the likeliest intended ones."""
    names, known = list(names), list(known)
    close = [match for name in names[:8] for match in get_close_matches(str(name), known, n=1)]
    hint = f"Did you mean {listing(close)}?" if close else f"Choose from {listing(known, 20)}."
    return InputError(f"Unknown {what}: {listing(names, 20)}. {hint}")


def determined(name: str, given: list[str]) -> UntestableError:
    return UntestableError(
        f"Column {name!r} is determined by {listing(given)}, so nothing is left of it to test."
    )
