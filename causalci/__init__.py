"""Causal discovery with fast, calibrated conditional independence tests."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "CausalGraph": "graph.graph",
    "compare": "graph.compare",
    "Table": "table.table",
    "read_table": "table.reading",
    "DataWarning": "errors",
    "InputError": "errors",
    "TestFailedError": "errors",
    "UntestableError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'causalci' has no attribute {name!r}")
    return getattr(import_module(f"causalci.{_HOMES[name]}"), name)
