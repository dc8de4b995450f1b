"""From the words on the command line to data and a test."""

import os
import sys
from functools import partial, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from causalci.citests.base import CITest
from causalci.citests.function import FunctionTest
from causalci.citests.registry import resolve
from causalci.cli.options import given, refuse
from causalci.errors import InputError, unknown
from causalci.graph.graph import CausalGraph
from causalci.simulation.graphs import FAMILIES, simulate
from causalci.table.reading import read_table
from causalci.table.table import Table, select

_DIABETES_NAMES = {
    "bp": "blood_pressure",
    "s1": "cholesterol",
    "s2": "ldl",
    "s3": "hdl",
    "s4": "cholesterol_ratio",
    "s5": "triglycerides",
    "s6": "glucose",
    "target": "progression",
}


def read_file(file: str, reading: dict[str, Any]) -> pd.DataFrame:
    reading = given(reading)
    if reading.get("sheet", "").isdecimal():  # a position, unless a sheet has this name
        reading["sheet"] = int(reading["sheet"])
    return read_table(file, **reading)


def read_example(name: str, seed: int, reading: dict[str, Any]) -> tuple[Table, CausalGraph | None]:
    """A built-in data set, with its true graph if that is known."""
    reading = dict(reading)
    columns, drop, categorical, continuous = (
        reading.pop(key) for key in ("columns", "drop", "categorical", "continuous")
    )
    refuse(reading, "is for reading a file, so it does not go with --example")
    if name == "diabetes":
        from sklearn.datasets import load_diabetes

        frame = load_diabetes(as_frame=True, scaled=False).frame.rename(columns=_DIABETES_NAMES)
        frame, truth = frame.astype({"sex": "category"}), None
    elif name in FAMILIES:
        frame, truth = simulate(name, random_state=seed)
    else:
        raise unknown("example", [name], ["diabetes", *FAMILIES])
    kept = select(frame, columns) if columns else frame
    kept = kept.drop(columns=select(frame, drop).columns, errors="ignore")
    return Table(kept, categorical, continuous), truth if kept.shape == frame.shape else None


def make_test(name: str | None, settings: dict[str, Any], table: Table) -> CITest:
    name = name or "auto"
    test = resolve(_imported(name) if ":" in name else name, table)
    if not settings:
        return test
    if isinstance(test, FunctionTest):
        return FunctionTest(partial(test.function, **settings), test.key)
    known = test.get_params()
    if not known:
        raise InputError(f"The {test.label} test has no parameters to set.")
    if strangers := sorted(settings.keys() - known.keys()):
        raise unknown(f"parameter of {test.label}", strangers, known)
    return test.set_params(**settings)


def _imported(reference: str) -> Any:
    """What `module:name` or `folder/file.py:name` refers to."""
    source, _, attribute = reference.rpartition(":")
    folder = os.getcwd()
    if source.endswith(".py"):
        folder, source = str(Path(source).absolute().parent), Path(source).stem
    sys.path.insert(0, folder)
    try:
        return reduce(getattr, attribute.split("."), import_module(source))
    except Exception as error:  # the module is the user's code, and can raise anything
        raise InputError(
            f"Cannot load the test {reference}: {type(error).__name__}: {error}"
        ) from error
    finally:
        # Last from here on, so that the user's files cannot hide a library's modules.
        sys.path.remove(folder)
        sys.path.append(folder)
