"""What the text in a column's cells means: numbers, true and false, categories, or nothing."""

import re
import warnings
from collections.abc import Callable, Collection, Iterable

import numpy as np
import pandas as pd

from causalci.errors import DataWarning, InputError, listing

MISSING = ("", "*", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
# These could be categories, so they mean "missing" only among numbers.
_GAPS = {".", "-", "--", "–", "—", "na", "n/a", "n.a.", "nan", "null"}
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b")
_WITH_UNIT = re.compile(r"\W*\d[\d.,]*\s*\D{0,12}")
_NEARLY_A_NUMBER = re.compile(r"[(<>≤≥~]=?\s*-?[\d.,]+\)?|[\d.,]+-")  # (1.5), <0.01, 1.5-
_DECORATION = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " "} | dict.fromkeys("$€£¥"))


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group} '’]\d{{3}})+)"
    return re.compile(rf"[-+]?(({whole}([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?|inf)", re.I)


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def _bare(cell: str) -> str:
    return cell.translate(_DECORATION).removesuffix("%").strip()


def _marks(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number."""
    bare = _bare(cell)
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(bare)]


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells prove, if they agree: 1,5 proves a comma and 1,500 nothing."""
    proven = {marks[0] for cell in cells if len(marks := _marks(cell)) == 1}
    return proven.pop() if len(proven) == 1 else None


def refuse_ambiguous(cells: Iterable[str], where: Callable[[str], str]) -> None:
    for cell in cells:
        if ("," in cell or "." in cell) and len(_marks(cell)) == 2:
            raise InputError(
                f"{where(cell)} holds {cell!r}, where the mark could separate thousands or "
                "decimals. Set decimal to '.' or ','."
            )


def interpret(
    column: pd.Series,
    categorical: bool | None,
    decimal: str | None,
    missing: Collection[str],
    where: Callable[[str], str],
) -> pd.Series:
    """Type a column of text. `categorical` is the user's override; `where` locates a cell."""
    codes, distinct = pd.factorize(column.astype("string"))
    labels = [label.strip() for label in distinct.tolist()]
    present = [label for label in dict.fromkeys(labels) if label not in missing]

    def spread(meanings: dict[str, object], dtype: str) -> pd.Series:
        values = pd.array([*map(meanings.get, labels), None], dtype=dtype)  # code -1 is the last
        return pd.Series(values[codes], index=column.index)

    spellings = {label.lower() for label in present}
    if spellings and (spellings <= {"true", "false"} or {*present} == {"T", "F"}):
        flags = spread({label: label[0] in "tT" for label in present}, "boolean")
        return flags if flags.hasnans else flags.astype(bool)

    numbers = dict.fromkeys(filter(is_number, present))
    words = [label for label in present if label not in numbers and label.lower() not in _GAPS]
    if not categorical and (numbers or not present) and not words:
        values = spread({**_values(list(numbers), decimal, where)}, "Float64").astype(float)
        whole = not any(mark in label for label in numbers for mark in ".,%eEiI")
        fits = whole and not values.hasnans and values.abs().max() < 2**53
        return values.astype(np.int64) if fits else values

    if not categorical and words:
        rows = np.bincount(codes[codes >= 0], minlength=len(labels))
        numeric_rows = rows[[label in numbers for label in labels]].sum()
        mostly = 2 * numeric_rows >= rows[[label not in missing for label in labels]].sum()
        units = len(words) > 10 and all(map(_WITH_UNIT.fullmatch, words))
        nearly = numbers and all(map(_NEARLY_A_NUMBER.fullmatch, words))
        if categorical is False or mostly or units or nearly or len(numbers) > max(10, len(words)):
            raise InputError(
                f"{where(words[0])} holds {words[0]!r} where a number is expected. Correct it, "
                "list it under missing, declare the column categorical, or drop it."
            )
        if len(words) > 2 and all(map(_DATE.match, words)):
            return spread({word: word for word in words}, "string")  # Table refuses dates as text
        if len(spellings) < len(present):
            warnings.warn(
                f"Column {column.name!r} has categories that differ only in case, and they are "
                f"kept apart: {listing(sorted(present, key=str.lower))}.",
                DataWarning,
                stacklevel=2,
            )
    return spread({label: label for label in present}, "category")


def _values(cells: list[str], decimal: str | None, where: Callable[[str], str]) -> dict[str, float]:
    mark = decimal or decimal_mark(cells)
    if mark is None:
        refuse_ambiguous((cell for cell in cells if "," in cell), where)
    mark = mark or "."
    plain = str.maketrans({**dict.fromkeys(".,'’ "), mark: "."})
    values = {}
    for cell in cells:
        if not _NUMBER[mark].fullmatch(bare := _bare(cell)):
            raise InputError(
                f"{where(cell)} holds {cell!r}, but the decimal mark is {mark!r} elsewhere. "
                "Correct it, or set decimal."
            )
        if (percent := cell.endswith("%")) != cells[0].endswith("%"):
            raise InputError(
                f"{where(cell)} mixes {cell!r} with {cells[0]!r}. Use % on all or none."
            )
        values[cell] = float(bare.translate(plain)) / (100 if percent else 1)
    return values
