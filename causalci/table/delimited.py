"""Finding the separator, the header and the rows in delimited text; pandas parses the cells."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype

from causalci.errors import InputError
from causalci.table.cells import MISSING, decimal_mark, is_number, refuse_ambiguous

Row = tuple[int, list[str]]  # the line on which it ends, and its cells

_SEPARATORS = "\t;|,"  # the rarest in prose wins a tie


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r".*\n|.+", text))


def rows(text: str, sep: str, skip: int = 0) -> Iterator[Row]:
    """The rows that are not empty, with their cells stripped."""
    lines: Iterable[str] = islice(_lines(text), skip, None)
    if sep == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield skip + reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"Line {skip + reader.line_num}: {error}. Is a quote left open?") from None


def _sample(text: str, sep: str, skip: int) -> list[Row]:
    """The first 200 rows, or fewer if they are wide."""
    sample, cells = [], 0
    for row in islice(rows(text, sep, skip), 200):
        sample.append(row)
        cells += len(row[1])
        if cells > 4_000 and len(sample) >= 12:
            break
    return sample


def _usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def separator(text: str, skip: int = 0) -> str:
    """The separator that splits the first lines most evenly; " " is any run of whitespace."""
    start = "".join(islice(_lines(text), skip, skip + 60))
    # Quoted text is blanked, as the csv module sees quotes only beside the right separator.
    lines = [line for line in re.sub(r'"[^"]*"', "q", start).split("\n") if line.strip()]

    def evenly_split(sep: str) -> int:
        counts = [line.strip(" ").count(sep) for line in lines]
        usual = _usual(counts)  # R's header has one fewer
        return sum(count > 0 and usual - 1 <= count <= usual for count in counts)

    best = max(_SEPARATORS, key=evenly_split)
    return best if evenly_split(best) else " " if evenly_split(" ") else ","


class Delimited:
    """The layout of a table in text. A column with no name has "" in `names`."""

    def __init__(self, text: str, sep: str | None, header: bool | None, skip: int) -> None:
        self.text, self.sep = text, sep or separator(text, skip)
        sample = _sample(text, self.sep, skip)
        if not sample:
            raise InputError("It has no rows.")
        if header is False:
            self.skip, self.sample = skip, sample
            width = max(i for _, cells in sample for i, cell in enumerate(cells) if cell) + 1
            self.names = [f"x{i}" for i in range(width)]
        else:
            at = _header_position([cells for _, cells in sample])
            (self.skip, names), self.sample = sample[at], sample[at + 1 :]
            if not self.sample:
                raise InputError("It has no rows below the header.")
            self.names = self._aligned(names)
            if header is None:
                self._refuse_data_as_header()
        self._refuse_ragged(self.sample)
        self.decimal = decimal_mark({cell for _, cells in self.sample for cell in cells})

    def _aligned(self, names: list[str]) -> list[str]:
        if names[0] == "#" and self.sep == " " and len(names) > len(self.sample[0][1]):
            names = names[1:]
        names = [names[0].removeprefix("# "), *names[1:]]  # as numpy.savetxt writes it
        ends_named = bool(names[-1])
        while len(names) > 1 and not names[-1]:
            names.pop()
        # R names no column for its row names, so every row has one cell more than the header.
        longer = [cells for _, cells in self.sample if len(cells) == len(names) + 1]
        if ends_named and 2 * len(longer) > len(self.sample) and any(row[-1] for row in longer):
            distinct = len({row[0] for row in longer}) == len(longer)
            return ["", *names] if distinct else names
        return names

    def _refuse_data_as_header(self) -> None:
        if len(self.names) > 2 and [*filter(None, self.names)] == [
            str(i) for i in range(sum(map(bool, self.names)))
        ]:
            return  # pandas's default names
        columns = zip(self.names, zip(*(cells for _, cells in self.sample)))
        above_numbers, repeats = [], []
        for name, cells in columns:
            if name not in MISSING:
                repeats.append(name in cells)
                if is_number(next((cell for cell in cells if cell not in MISSING), "")):
                    above_numbers.append(is_number(name))
        if (above_numbers and all(above_numbers)) or (repeats and all(repeats)):
            raise InputError(
                f"Line {self.skip} looks like data, not a header of column names. Add a header, or "
                "set header to false if there is none, or to true if these are the names."
            )

    def _refuse_ragged(self, rows: Iterable[Row]) -> None:
        width = len(self.names)
        for line, cells in rows:
            if len(cells) < width or any(cells[width:]):
                raise InputError(
                    f"Line {line} has {len(cells)} cell{'s' * (len(cells) != 1)} where {width} are "
                    f"expected, splitting at {self.sep!r}. Correct or delete the line, quote text "
                    "that holds the separator, or set sep (or skip, for lines above the header)."
                )

    def frame(
        self, decimal: str | None, missing: Collection[str], file: Path | None = None
    ) -> pd.DataFrame:
        """The cells under numbered columns, as numbers where a whole column is plainly so.

        `file` holds the same text as plain UTF-8; pandas reads files, not buffers, in parallel.
        """
        start = sum(map(len, islice(_lines(self.text), self.skip)))
        width, widest = len(self.names), max(len(cells) for _, cells in self.sample)
        # Past the first line, pandas and the csv module can count lines differently.
        direct = file is not None and self.skip <= 1

        def parse(in_chunks: bool) -> pd.DataFrame:
            return pd.read_csv(
                str(file) if direct else io.BytesIO(self.text[start:].encode()),
                skiprows=self.skip if direct else 0,
                compression=None,
                sep=r"\s+" if self.sep == " " else self.sep,
                names=range(widest),
                decimal=decimal or ".",
                na_values=list(missing),
                keep_default_na=False,
                skipinitialspace=self.text.find(" ", start) >= 0,  # slow, so only if needed
                low_memory=in_chunks,
            )

        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame = parse(in_chunks=True)
            # Chunks are typed one by one, so "01" may be text in one and the number 1 in another.
            objects = (frame[i] for i, dtype in enumerate(frame.dtypes) if dtype == "object")
            if any(infer_dtype(column) not in ("string", "boolean") for column in objects):
                frame = parse(in_chunks=False)
        except pd.errors.ParserError as error:
            self._refuse_ragged(rows(self.text, self.sep, self.skip))
            raise InputError(f"{str(error).strip()}. Is a quote left open?") from None
        # pandas fills short rows without a word. Counting separators mostly rules them out.
        suspect = frame[width - 1].hasnans and (
            self.sep == " " or self.text.count(self.sep, start) != len(frame) * (widest - 1)
        )
        if suspect or frame.iloc[:, width:].notna().any(axis=None):
            self._refuse_ragged(rows(self.text, self.sep, self.skip))
        return frame.iloc[:, :width]

    def refuse_ambiguous_points(self, positions: Iterable[int]) -> None:
        """Where semicolons separate cells, 1.234 is as likely to be a whole number."""
        for i in positions if self.sep == ";" else ():
            cells = [row[i] for _, row in self.sample if row[i] not in MISSING]
            if all(map(is_number, cells)) and not decimal_mark(cells):
                refuse_ambiguous((cell for cell in cells if "." in cell), partial(self.where, i))

    def where(self, position: int, cell: str) -> str:
        found = (n for n, row in rows(self.text, self.sep, self.skip) if row[position] == cell)
        line = next(found, None)
        return f"Column {self.names[position]!r}" + (f", line {line}," if line else "")


def _header_position(sample: list[list[str]]) -> int:
    """The first row that is not a title, a note or a comment."""
    filled = [sum(map(bool, row)) for row in sample]
    usual = _usual(filled)
    for at, row in enumerate(sample[:-1]):
        following = sample[at + 1]
        comment = row[0].startswith("#")
        if 2 * filled[at] <= usual or (comment and following[0].startswith("#")):
            continue
        later = {cell for cells in sample[at + 2 :] for cell in cells}
        names_follow = not any(cell in later or is_number(cell) for cell in filter(None, following))
        outdone = comment or filled[at] < filled[at + 1] or len(row) > _usual(map(len, sample)) + 1
        if not (later and names_follow and outdone):
            return at
    return len(sample) - 1
