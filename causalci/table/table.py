"""A validated table of numbers and category codes."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pandas.api import types

from causalci.errors import InputError, InputTypeError, listing, unknown

MAX_LEVELS = 100
MAX_COLUMNS = 10_000

T = TypeVar("T")


@dataclass(eq=False)
class Column:
    """One variable. `levels` is 0 unless it is categorical."""

    name: str
    values: np.ndarray
    levels: int = 0
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, repr=False)

    def derived(self, make: Callable[[Column], T]) -> T:
        """`make(self)`, computed once: how tests share per-column work between queries."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return self._derived[make]

    @cached_property
    def constant(self) -> bool:
        return bool((self.values == self.values[:1]).all())

    def take(self, rows: np.ndarray) -> Column:
        values = self.values[rows]
        return Column(self.name, *_codes(values)) if self.levels else Column(self.name, values)


class Table:
    """Data ready for testing; pass one wherever data is wanted to override column types.

    Category, string and bool columns are categorical and the others continuous, unless named in
    `categorical` or `continuous`. An array's columns are called x0, x1 and so on.

    Columns are stored in the order of their sorted `names`, and categories are numbered by first
    appearance, so no result can depend on column order or labels. `nodes` has the user's order.
    """

    def __init__(
        self, data: Any, categorical: Iterable[str | int] = (), continuous: Iterable[str | int] = ()
    ) -> None:
        frame = as_frame(data)
        self.nodes = tuple(str(name) for name in frame.columns.tolist())
        _check_shape(frame, self.nodes)
        order = sorted(range(len(self.nodes)), key=self.nodes.__getitem__)
        self.names = tuple(self.nodes[i] for i in order)
        self._index = {name: i for i, name in enumerate(self.names)}
        as_category, as_number = set(self.locate(categorical)), set(self.locate(continuous))
        if both := as_category & as_number:
            names = listing(self.names[i] for i in sorted(both))
            raise InputError(f"Declared both categorical and continuous: {names}.")

        self.levels = np.zeros(len(order), dtype=np.int64)
        if not as_category and all(dtype.kind in "fiu" for dtype in set(frame.dtypes)):
            self.values = np.ascontiguousarray(frame.to_numpy(float).T[order])
        else:
            self.values = np.empty((len(order), len(frame)))
            for i, position in enumerate(order):
                declared = True if i in as_category else False if i in as_number else None
                self.values[i], self.levels[i] = _encode(
                    self.names[i], frame.iloc[:, position], declared
                )
        self._inspect()

    def _inspect(self) -> None:
        self._columns: dict[int, Column] = {}
        with np.errstate(all="ignore"):
            self.incomplete = ~np.isfinite(self.values.sum(axis=1))
        for i in np.flatnonzero(self.incomplete):
            if (rows := np.flatnonzero(np.isinf(self.values[i]))).size:
                raise InputError(
                    f"Column {self.names[i]!r} has an infinite value in row {rows[0] + 1}. "
                    "Replace it with a number, or with NaN to mark it as missing."
                )

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    def locate(self, keys: Iterable[str | int] | str | int) -> list[int]:
        """Where columns are stored, given their names or their positions in the user's data."""
        keys = [keys] if isinstance(keys, str) or not isinstance(keys, Iterable) else list(keys)
        names = [self._name(key) for key in keys]
        if strangers := [key for key, name in zip(keys, names) if name not in self._index]:
            raise unknown("column", strangers, self.nodes)
        return [self._index[name] for name in names]

    def _name(self, key: str | int) -> str:
        is_position = isinstance(key, int | np.integer) and str(key) not in self._index
        return self.nodes[int(key)] if is_position and 0 <= int(key) < len(self.nodes) else str(key)

    def column(self, i: int) -> Column:
        """A whole column, missing values included."""
        if i not in self._columns:
            self._columns[i] = Column(self.names[i], self.values[i], int(self.levels[i]))
        return self._columns[i]

    def columns(self, indices: Sequence[int]) -> list[Column]:
        """The columns on the rows where all of them are present (test-wise deletion)."""
        columns = [self.column(i) for i in indices]
        if self._gappy.isdisjoint(indices):
            return columns
        rows = self._complete(indices)
        return [column.take(rows) for column in columns]

    def complete_rows(self, indices: Sequence[int]) -> int:
        if self._gappy.isdisjoint(indices):
            return self.n_rows
        return len(self._complete(indices))

    def _complete(self, indices: Sequence[int]) -> np.ndarray:
        gappy = [i for i in indices if i in self._gappy]
        return np.flatnonzero(~np.isnan(self.values[gappy]).any(axis=0))

    @cached_property
    def _gappy(self) -> frozenset[int]:
        return frozenset(np.flatnonzero(self.incomplete).tolist())

    def take(self, rows: np.ndarray) -> Table:
        """The same columns on some of the rows."""
        table = object.__new__(Table)
        vars(table).update(self.__getstate__(), values=self.values.take(rows, axis=1))
        table.levels = self.levels.copy()
        for i in np.flatnonzero(self.levels):
            table.values[i], table.levels[i] = _codes(table.values[i])
        table._inspect()
        return table

    @cached_property
    def constant(self) -> np.ndarray:
        """Which columns have fewer than two distinct values."""

        def flat(block: np.ndarray) -> np.ndarray:
            low = np.fmin.reduce(block, axis=1, initial=np.inf)
            return ~(low < np.fmax.reduce(block, axis=1, initial=-np.inf))

        suspects = flat(self.values[:, :32])  # the first rows clear most columns
        suspects[suspects] = flat(self.values[suspects])
        return suspects

    @cached_property
    def correlation(self) -> np.ndarray:
        """Pearson correlations, each missing value standing at its column's mean."""
        centred = self.values - self.values.mean(axis=1, keepdims=True)
        for i in np.flatnonzero(self.incomplete & ~self.constant):
            centred[i] = np.nan_to_num(self.values[i] - np.nanmean(self.values[i]))
        centred[self.constant] = 0.0
        products = centred @ centred.T
        scale = 1 / np.sqrt(np.where(self.constant, 1.0, products.diagonal()))
        products *= scale
        products *= scale[:, None]
        return products

    @cached_property
    def digest(self) -> str:
        """A SHA-256 of every name, type and cell."""
        sha = hashlib.sha256(repr((self.names, self.levels.tolist(), self.n_rows)).encode())
        for row in self.values:
            sha.update(np.where(np.isnan(row), np.nan, row).astype("<f8").tobytes())
        return sha.hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        essentials = ("nodes", "names", "_index", "levels", "values", "incomplete")
        return {"_columns": {}} | {key: vars(self)[key] for key in essentials}

    def __repr__(self) -> str:
        return (
            f"<Table: {self.n_rows} rows, {len(self.names)} columns, "
            f"{np.count_nonzero(self.levels)} of them categorical>"
        )


def as_table(data: Any) -> Table:
    return data if isinstance(data, Table) else Table(data)


def select(data: Any, names: Sequence[str]) -> pd.DataFrame:
    """Only the named columns, so that the others need not be valid."""
    frame = as_frame(data).rename(columns=str)
    if strangers := [name for name in names if name not in frame.columns]:
        raise unknown("column", strangers, frame.columns)
    return frame.loc[:, frame.columns.isin(names)]


def as_frame(data: Any, prefix: str = "x") -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series | pd.Categorical):
        name = getattr(data, "name", None)
        return pd.Series(data).to_frame(prefix if name is None else name)
    if isinstance(data, dict):
        return pd.DataFrame(data)
    if np.ndim(data) not in (1, 2):
        hint = " Read a file with read_table first." if isinstance(data, str) else ""
        raise InputTypeError(
            f"Data must be a DataFrame or a 1-D or 2-D array, not this {type(data).__name__}.{hint}"
        )
    frame = pd.DataFrame(data, copy=False).infer_objects()
    names = [prefix] if np.ndim(data) == 1 else [f"{prefix}{i}" for i in range(frame.shape[1])]
    return frame.set_axis(names, axis=1)


def _check_shape(frame: pd.DataFrame, names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"Duplicate column names: {listing(repeated)}. Rename or drop them.")
    if len(frame) == 0:
        raise InputError("The data has no rows.")
    if len(names) < 2:
        found = f"only one column, {names[0]!r}" if names else "no columns"
        raise InputError(f"The data has {found}; at least two columns are needed.")
    if len(names) > MAX_COLUMNS:
        raise InputError(f"The data has {len(names):,} columns; the limit is {MAX_COLUMNS:,}.")


def _codes(values: Any) -> tuple[np.ndarray, int]:
    codes, labels = pd.factorize(values)
    return np.where(codes < 0, np.nan, codes), len(labels)


def _encode(name: str, series: pd.Series, categorical: bool | None) -> tuple[np.ndarray, int]:
    """A column as floats, and its number of categories. `categorical` is the user's override."""
    if series.dtype == object:
        series = series.infer_objects()
    if series.dtype.kind in "mMc" or isinstance(series.dtype, pd.PeriodDtype):
        raise InputError(
            f"Column {name!r} holds {series.dtype} values such as dates or times. Drop it, or "
            "turn it into a real number such as days since a start date."
        )
    if categorical is False or (categorical is None and series.dtype.kind in "fiu"):
        numbers = pd.to_numeric(series, errors="coerce")
        if (words := series[numbers.isna() & series.notna()]).size:
            raise InputError(f"Column {name!r} cannot be continuous: it holds {words.iloc[0]!r}.")
        return numbers.to_numpy(float, na_value=np.nan), 0
    try:
        codes, levels = _codes(series)
    except TypeError:
        raise InputTypeError(f"Column {name!r} holds lists or other objects. Drop it.") from None
    declared = categorical or isinstance(series.dtype, pd.CategoricalDtype)
    if not declared and not types.is_bool_dtype(series):
        labels = pd.Series(series.dropna().unique(), dtype=object)
        if types.infer_dtype(labels) in ("integer", "floating", "mixed-integer-float", "decimal"):
            return _encode(name, series, categorical=False)
        _refuse_numbers_as_text(name, labels)
    present = int(series.count())
    if levels > MAX_LEVELS or (levels > 10 and levels > present / 2):
        raise InputError(
            f"Column {name!r} has {levels:,} distinct values in {present:,} rows, such as "
            f"{series.dropna().iloc[0]!r}: too many for a category. If it is an ID, a date or free "
            f"text, drop it; otherwise make it numeric or merge it to at most {MAX_LEVELS} groups."
        )
    return codes, levels


def _refuse_numbers_as_text(name: str, labels: pd.Series) -> None:
    text = labels.astype(str)
    if len(labels) > 2 and text.str.match(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b").all():
        raise InputError(
            f"Column {name!r} holds dates such as {labels[0]!r}. Drop it, turn it into a number "
            "such as days since a start date, or declare it categorical."
        )
    words = labels[pd.to_numeric(text, errors="coerce").isna()]
    if len(labels) - len(words) >= max(5, 2 * len(words)):
        cause = f"and also {listing(words, 3)}" if len(words) else "stored as text"
        raise InputError(
            f"Column {name!r} holds numbers {cause}. Make it numeric, with NaN or an empty cell "
            "for what is missing, or declare it categorical."
        )
