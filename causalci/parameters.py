"""Checks on parameters, with messages that name them."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from causalci.errors import InputError


def one_of(name: str, value: Any, options: Collection[Any]) -> None:
    if not any(type(value) is type(option) and value == option for option in options):
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def whole(name: str, value: Any, least: int = 1, most: float = np.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} can be at most {most:,}, not {value!r}.")


def between(name: str, value: Any, low: float = 0.0, high: float = 1.0) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low < float(value) < high:
        bounds = f"above {low:g}" if high == np.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{name} must be a number {bounds}, not {value!r}.")


def positive(name: str, value: Any) -> None:
    between(name, value, 0.0, np.inf)


def seed_from(random_state: int | None) -> int:
    """The seed itself, or a fresh one for None. NumPy's global generator is never involved."""
    if random_state is None:
        return int(np.random.default_rng().integers(2**32))
    whole("random_state", random_state, 0)
    return int(random_state)
