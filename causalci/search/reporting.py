"""What both searches tell their users: warnings, settings and the wording of a test."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any

from sklearn.base import BaseEstimator

from causalci.errors import DataWarning
from causalci.search.knowledge import Knowledge
from causalci.table.table import Table

_WITHOUT_EFFECT = ("n_jobs", "progress", "cache")


def warn(notes: Sequence[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)


def describe_run(
    estimator: BaseEstimator, table: Table, knowledge: Knowledge, notes: Sequence[str], **used: Any
) -> dict[str, Any]:
    """A graph's `info`. `used` replaces parameters by what they resolved to."""
    settings = {"method": type(estimator).__name__} | estimator.get_params(deep=False) | used
    plain = {key: _plain(value) for key, value in settings.items() if key not in _WITHOUT_EFFECT}
    info = {
        "settings": plain | {"knowledge": knowledge.as_dict() or None},
        "rows": table.n_rows,
        "categorical": [name for name, levels in zip(table.names, table.levels) if levels],
        "notes": list(notes),
    }
    if tiers := [
        members for tier in knowledge.tiers if (members := [n for n in tier if n in table.names])
    ]:
        info["tiers"] = tiers
    return info


def _plain(value: Any) -> Any:
    """JSON for a parameter; objects become the call that makes them."""
    if hasattr(value, "item"):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(value, "get_params"):
        defaults = inspect.signature(type(value)).parameters
        changed = [
            f"{key}={setting!r}" if isinstance(setting, str) else f"{key}={_plain(setting)}"
            for key, setting in value.get_params(deep=False).items()
            if key not in defaults or repr(setting) != repr(defaults[key].default)
        ]
        return f"{type(value).__name__}({', '.join(changed)})"
    return getattr(value, "__qualname__", None) or repr(value)


def describe_test(pvalue: float, given: Sequence[str], test: str, n: int) -> str:
    condition = f"given {', '.join(given)}" if given else "with nothing held fixed"
    rows = f", {n:,} rows" if n else ""
    return f"{condition} (p = {pvalue:.3g}, {test}{rows})"
