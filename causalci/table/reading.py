"""Reading a file into a typed DataFrame."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causalci.errors import DataWarning, InputError, listing, unknown
from causalci.table.cells import MISSING, interpret
from causalci.table.delimited import Delimited
from causalci.table.text import AnyPath, about_file, read_text

Keys = Iterable[str | int] | str

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1|__index_level_0__")
_IDENTIFIER = re.compile(
    r"(?i:(.*[ _.])?id|index|row[ _.]?(names?|number|id)?|obs|n[or]\.?|#)|.*[a-z]I[dD]"
)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.I)


def read_table(
    path: AnyPath,
    *,
    categorical: Keys = (),
    continuous: Keys = (),
    columns: Keys | None = None,
    drop: Keys = (),
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip: int = 0,
    missing: Iterable[str] | str = (),
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook or Parquet. Text becomes categories; numbers stay numbers.

    `columns` and `drop` choose columns, and `categorical` and `continuous` override their types.
    The rest settle what a file leaves open: the separator (" " is any whitespace), the decimal
    mark, the encoding (UTF-8), whether there is a header, how many lines to skip first, more
    markers of a missing value, and a workbook's sheet.
    """
    sep = {"\\t": "\t", "tab": "\t", "\\s+": " ", "space": " "}.get(sep or "", sep)
    if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
        raise InputError(f"sep must be one character, 'tab' or 'space', not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal must be '.' or ',', not {decimal!r}.")
    if not isinstance(header, bool | None) or not isinstance(skip, int) or skip < 0:
        raise InputError("header must be True or False, and skip a number of lines.")
    markers = {*MISSING, *map(str, _listed(missing))}

    with about_file(path, "read") as file:
        suffix, layout = file.suffix.lower(), None
        if suffix in (".parquet", ".pq"):
            frame = _parsed(pd.read_parquet, file, "Parquet")
            names = [str(name) for name in frame.columns]
            if codes := pd.to_numeric(pd.Series([*markers]), errors="coerce").dropna().tolist():
                frame = frame.mask(frame.isin(codes))  # markers such as -999
        else:
            if suffix in _WORKBOOKS:
                layout = Delimited(_sheet_text(file, sheet), ",", header, skip)
                frame = layout.frame(".", markers)  # number cells have no locale
            else:
                layout = Delimited(read_text(file, encoding), sep, header, skip)
                decimal = decimal or layout.decimal
                plain = encoding is None and suffix != ".gz" and file.is_file()
                frame = layout.frame(decimal, markers, file.absolute() if plain else None)
            names = layout.names
        frame = _without_empty_rows(frame.set_axis(range(len(names)), axis=1))
        names = _name_unnamed(frame, names)

        as_category, as_number = (set(_locate(keys, names)) for keys in (categorical, continuous))
        if both := as_category & as_number:
            both_names = listing(names[i] for i in sorted(both))
            raise InputError(f"Declared both categorical and continuous: {both_names}.")
        kept = _select(frame, names, columns, drop, as_category | as_number)
        if layout and not decimal:
            layout.refuse_ambiguous_points(kept)
        _refuse_summary_row(frame)

        result = frame[kept]
        for i, dtype in zip(kept, result.dtypes):
            declared = True if i in as_category else False if i in as_number else None
            if dtype.kind not in "fiub" or declared is not None:
                column = frame[i].rename(names[i])
                where = partial(layout.where, i) if layout else partial(_in_column, names[i])
                if dtype.kind == "O" and (dtype != "category" or declared is False):
                    column = interpret(column, declared, decimal, markers, where)
                result[i] = _declared(column, declared)
        if len(kept) == frame.shape[1]:  # a row of dashes, as for units, is empty only by now
            result = _without_empty_rows(result)
        return result.set_axis([names[i] for i in kept], axis=1).copy()


def _listed(keys: Any) -> list[Any]:
    return [keys] if isinstance(keys, str | int) else list(keys)


def _in_column(name: str, cell: str) -> str:
    return f"Column {name!r}"


def _declared(column: pd.Series, categorical: bool | None) -> pd.Series:
    if categorical:
        return column.astype("category")
    return column.astype(float) if categorical is False and column.dtype.kind == "b" else column


def _parsed(read: Callable[[Path], Any], file: Path, kind: str) -> Any:
    file.stat()
    try:
        return read(file)
    except Exception as error:  # each engine has exceptions of its own
        raise InputError(f"It is not a readable {kind} file ({error}).") from None


def _sheet_text(file: Path, sheet: str | int | None) -> str:
    """A sheet as CSV, since a sheet has the same titles, gaps and stray words as text."""
    options = {"sheet_name": None, "header": None, "dtype": object, "na_filter": False}
    sheets = _parsed(partial(pd.read_excel, engine="calamine", **options), file, "Excel")
    if sheet is None:
        tables = [name for name, cells in sheets.items() if min(cells.shape) > 1] or [*sheets][:1]
        if len(tables) > 1:
            raise InputError(f"It has several sheets: {listing(tables)}. Set sheet to one of them.")
        sheet = tables[0]
    name = list(sheets)[_locate([sheet], list(sheets), "sheet")[0]]
    return sheets[name].to_csv(header=False, index=False, lineterminator="\n")


def _without_empty_rows(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.size and frame[0].hasnans:
        frame = frame.dropna(how="all")
    if frame.empty:
        raise InputError("It has no rows.")
    return frame.reset_index(drop=True)


def _name_unnamed(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Blank the names of row-name columns and empty margins; refuse other nameless columns."""
    names = ["" if _UNNAMED.fullmatch(name) else name for name in names]
    for i, name in enumerate(names):
        if not name and len(values := frame[i].dropna()):
            whole = values.dtype.kind in "iuf" and (values % 1 == 0).all()
            labels = whole or (values.dtype.kind == "O" and values.is_unique)
            if any(names[:i]) or not labels:
                names[i] = f"unnamed column {i + 1}"
    return names


def _locate(keys: Keys, names: list[str], what: str = "column") -> list[int]:
    """Positions in the file, given names or positions among the named columns."""
    named = [name for name in names if name]
    wanted = [
        named[key] if key in range(len(named)) and str(key) not in named else str(key)
        for key in _listed(keys)
    ]
    positions: dict[str, list[int]] = {}
    for i, name in enumerate(names):
        positions.setdefault(name, []).append(i)
    if strangers := [name for name in wanted if not name or name not in positions]:
        raise unknown(what, strangers, named)
    return [i for name in dict.fromkeys(wanted) for i in positions[name]]


def _select(
    frame: pd.DataFrame, names: list[str], columns: Keys | None, drop: Keys, declared: set[int]
) -> list[int]:
    dropped = set(_locate(drop, names))
    chosen = range(len(names)) if columns is None else _locate(columns, names)
    kept = [i for i in chosen if names[i] and i not in dropped]
    if repeated := [name for name, count in Counter(names[i] for i in kept).items() if count > 1]:
        raise InputError(f"Duplicate column names: {listing(repeated)}. Rename or drop them.")
    if columns is not None:
        return kept
    if nameless := [names[i] for i in kept if names[i] == f"unnamed column {i + 1}"]:
        raise InputError(f"The header has no name for {listing(nameless)}. Name it, or drop it.")
    kinds = [dtype.kind for dtype in frame.dtypes]
    return [
        i
        for i in kept
        if i in declared or kinds[i] not in "iuf" or _is_variable(frame, i, names[i])
    ]


def _is_variable(frame: pd.DataFrame, position: int, name: str) -> bool:
    """False for numbers that only label the rows. Says so, and also when it is in doubt."""
    if len(frame) < 5 or frame.iat[0, position] is pd.NA or frame.iat[0, position] % 1:
        return True
    values = frame[position].to_numpy(float, na_value=np.nan)
    counts = values[0] in (0, 1) and values[-1] == values[0] + len(values) - 1
    counts = counts and bool((np.diff(values) == 1).all())
    if _IDENTIFIER.fullmatch(name):
        labels = (values % 1 == 0).all() and frame[position].is_unique
    else:
        labels = counts and name == "X"  # what R calls row names that it has read back
    if labels or counts:
        outcome = (
            "is left out. Declare it continuous to keep it" if labels else "may be no variable"
        )
        warnings.warn(
            f"Column {name!r} numbers the rows, so it {outcome}; drop it to silence this.",
            DataWarning,
            stacklevel=2,
        )
    return not labels


def _refuse_summary_row(frame: pd.DataFrame) -> None:
    last = frame.iloc[-1].dropna()
    for position, cell in last.iloc[:1].items():
        summary = isinstance(cell, str) and _SUMMARY.fullmatch(cell.strip())
        if summary and (frame[position] == cell).sum() == 1:
            raise InputError(
                f"The last row, {cell!r}, is a summary, not an observation. Delete it."
            )
