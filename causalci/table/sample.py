"""The complete rows of one query, as a test sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causalci.errors import InputError
from causalci.table.table import Column, Table, as_frame

Query = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True)
class Sample:
    x: list[Column]
    y: list[Column]
    z: list[Column]

    @classmethod
    def of(cls, table: Table, query: Query) -> Sample:
        x, y, z = query
        columns = table.columns((*x, *y, *z))
        split = len(x) + len(y)
        return cls(columns[: len(x)], columns[len(x) : split], columns[split:])

    @property
    def n(self) -> int:
        return len(self.x[0].values)

    def take(self, rows: np.ndarray) -> Sample:
        return Sample(*([c.take(rows) for c in part] for part in (self.x, self.y, self.z)))


def locate_query(table: Table, x: Any, y: Any, given: Any) -> Query:
    """Turn the user's names or positions into stored columns."""
    xs, ys = tuple(table.locate(x)), tuple(table.locate(y))
    zs = tuple(sorted(set(table.locate(() if given is None else given))))
    if not xs or not ys:
        raise InputError("A query needs at least one column for x and one for y.")
    everything = [*xs, *ys, *zs]
    if twice := [i for i in everything if everything.count(i) > 1]:
        raise InputError(f"Column {table.names[twice[0]]!r} appears twice in the query.")
    return xs, ys, zs


def tabulate(x: Any, y: Any, z: Any = None) -> tuple[Table, Query]:
    """Put arrays, Series or DataFrames side by side, matching rows by position."""
    frames = {
        role: as_frame(data, role)
        for role, data in (("x", x), ("y", y), ("z", z))
        if role != "z" or (data is not None and np.size(data))
    }
    if len({len(frame) for frame in frames.values()}) > 1:
        counts = ", ".join(f"{role} has {len(frame)}" for role, frame in frames.items())
        raise InputError(f"The numbers of rows differ: {counts}.")
    names = {role: [str(name) for name in frame.columns] for role, frame in frames.items()}
    flat = [name for group in names.values() for name in group]
    if len(set(flat)) < len(flat):
        names = {role: [f"{role}.{name}" for name in group] for role, group in names.items()}
    columns = {
        name: series.array
        for role, frame in frames.items()
        for name, (_, series) in zip(names[role], frame.items())
    }
    if len(columns) < len(flat):
        raise InputError("x, y or z has duplicate column names. Rename or drop them.")
    table = Table(pd.DataFrame(columns, copy=False))
    return table, locate_query(table, names["x"], names["y"], names.get("z"))


def standardised(column: Column) -> np.ndarray:
    """Mean 0 and standard deviation 1; all zeros if constant."""
    centred = column.values - column.values.mean()
    spread = np.sqrt(centred @ centred / len(centred))
    return np.zeros_like(centred) if column.constant else centred / spread


def raw_matrix(columns: Sequence[Column], n: int) -> np.ndarray:
    """(n, k): values in their own units, and categories as codes."""
    return np.column_stack([column.values for column in columns]) if columns else np.empty((n, 0))


def numeric_matrix(columns: Sequence[Column], scale: bool = True) -> np.ndarray:
    """(n, k): numbers, standardised if `scale`, and one indicator for each category."""

    def block(column: Column) -> np.ndarray:
        if column.levels > 2:
            return (column.values[:, None] == np.arange(column.levels)).astype(float)
        return column.derived(standardised) if scale else column.values

    return np.column_stack([block(column) for column in columns])
