"""Tests by name: the built-in ones, and those that other packages register."""

from importlib import import_module
from importlib.metadata import entry_points
from typing import Any

from causalci.citests.base import CITest
from causalci.citests.function import FunctionTest
from causalci.errors import InputError, InputTypeError, unknown
from causalci.table.table import Table

ENTRY_POINT_GROUP = "causalci.tests"
BUILT_IN = {
    "adaptive": "adaptive:Adaptive",
    "fisherz": "fisherz:FisherZ",
    "chi2": "chisquared:ChiSquared",
    "g2": "chisquared:GSquared",
    "rcot": "rcot:RCoT",
    "rcit": "rcot:RCIT",
    "kci": "kci:KCI",
    "gcm": "gcm:GCM",
    "cmiknn": "cmiknn:CMIknn",
    "cci": "cci:CCI",
    "fcit": "fcit:FCIT",
    "hsic": "hsic:HSIC",
    "dcor": "dcor:DistanceCorrelation",
    "src": "rank:SumRankCorrelation",
    "mrc": "rank:MaxRankCorrelation",
}


def available() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *sorted(entry_points(group=ENTRY_POINT_GROUP).names)]))


def resolve(test: Any, table: Table | None = None) -> CITest:
    """A test from its name, class, instance or plain function."""
    if isinstance(test, str):
        test = _named(test, table)
    if isinstance(test, type) and issubclass(test, CITest):
        return test()
    if isinstance(test, CITest):
        return test
    if callable(test):
        return FunctionTest(test)
    raise InputTypeError(f"test must be a name, a CITest or a function of (x, y, z), not {test!r}.")


def _named(name: str, table: Table | None) -> Any:
    if name == "auto":
        name = "chi2" if table is not None and table.levels.all() else "adaptive"
    if name in BUILT_IN:
        module, attribute = BUILT_IN[name].split(":")
        return getattr(import_module(f"causalci.citests.{module}"), attribute)
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        try:
            return entry.load()
        except Exception as error:  # another package's code, which can raise anything
            raise InputError(
                f"Cannot load the test {name!r} from {entry.value}: {error}"
            ) from error
    raise unknown("test", [name], ["auto", *available()])
