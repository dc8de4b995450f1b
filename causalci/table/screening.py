"""Find constant, duplicated and exactly dependent columns before a search."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack, solve_triangular

from causalci.errors import listing
from causalci.table.table import Table

# A variable counts as determined when less than this share of its variance is left.
DETERMINED = 1e-10


class Screening:
    """`notes` say what was found; `determines` says which conditioning sets that spoils."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.notes = [
            f"Column {table.names[i]!r} is constant or empty, so it can have no edges."
            for i in np.flatnonzero(table.constant)
        ]
        self.involved = np.zeros(len(table.names), dtype=bool)
        self._twins: dict[int, set[int]] = {}
        self._find_constant_overlaps()
        self._find_twins()
        self._find_linear_relations(np.flatnonzero(~table.constant & (table.levels <= 2)))

    def determines(self, given: Sequence[int], target: int) -> bool:
        if not self.involved[target]:
            return False
        if not self._twins.get(target, set()).isdisjoint(given):
            return True
        given = [i for i in given if self.involved[i] and self._table.levels[i] <= 2]
        if not given or self._table.levels[target] > 2:
            return False
        block = self._correlation(np.array([*given, target]))
        slopes = np.linalg.lstsq(block[:-1, :-1], block[:-1, -1], rcond=DETERMINED)[0]
        return bool(1 - slopes @ block[:-1, -1] < DETERMINED)

    def _correlation(self, columns: np.ndarray) -> np.ndarray:
        table = self._table
        if table.incomplete[columns].any():
            complete = np.flatnonzero(~np.isnan(table.values[columns]).any(axis=0))
            if len(complete) > len(columns) + 10:
                table = table.take(complete)
        if len(columns) == len(table.names) and (np.diff(columns) > 0).all():
            return table.correlation
        return table.correlation[np.ix_(columns, columns)]

    def _find_constant_overlaps(self) -> None:
        table = self._table
        present = ~np.isnan(table.values[table.incomplete & ~table.constant])
        if not len(present):
            return
        others = np.array(table.names)[table.incomplete & ~table.constant]
        present = present.astype(np.float32)
        for i in np.flatnonzero(~table.constant):
            values, counts = np.unique(table.values[i], return_counts=True)
            counts[np.isnan(values)] = 0
            if counts.max() < 8:
                continue
            usual = table.values[i] == values[counts.argmax()]
            unusual = ~usual & ~np.isnan(table.values[i])
            if (flat := (present @ unusual == 0) & (present @ usual > 0)).any():
                self.notes.append(
                    f"Column {table.names[i]!r} is constant on the rows that have "
                    f"{listing(others[flat].tolist())}, so no edge can be found between them."
                )

    def _find_twins(self) -> None:
        """Categories are numbered by first appearance, so relabelled copies are equal too."""
        table = self._table
        groups: dict[bytes, list[int]] = {}
        for i in np.flatnonzero(~table.constant & ((table.levels > 2) | table.incomplete)):
            groups.setdefault(table.values[i].tobytes(), []).append(int(i))
        for group in groups.values():
            self._twins |= {i: set(group) for i in group if len(group) > 1}
            for copy in group[1:]:
                self._report(copy, [group[0]])

    def _find_linear_relations(self, columns: np.ndarray) -> None:
        columns = np.array([i for i in columns if i == min(self._twins.get(i, {i}))], dtype=int)
        if len(columns) < 2 or self._table.n_rows < 4:
            return
        correlation = self._correlation(columns)
        if len(columns) >= self._table.n_rows - 1:
            # So few rows make every column a combination of others; only copies mean anything.
            copies = np.tril(correlation**2 > 1 - DETERMINED, -1)
            for i in np.flatnonzero(copies.any(axis=1)):
                self._report(columns[i], [columns[copies[i].argmax()]])
            return
        try:
            if np.linalg.cholesky(correlation).diagonal().min() ** 2 > 1e3 * DETERMINED:
                return
        except np.linalg.LinAlgError:
            pass
        factor, pivots, rank, _ = lapack.dpstrf(correlation, tol=DETERMINED)
        ordered = columns[pivots - 1]
        slopes = solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
        for target, row in zip(ordered[rank:], slopes.T):
            if (sources := np.sort(ordered[:rank][np.abs(row) > 1e-4])).size:
                self._report(target, sources.tolist())

    def _report(self, target: int, sources: Sequence[int]) -> None:
        self.involved[[target, *sources]] = True
        names = listing(self._table.names[i] for i in sorted([target, *sources]))
        relation = "duplicate each other" if len(sources) == 1 else "have an exact linear relation"
        self.notes.append(
            f"Columns {names} {relation}, so the edges around them are uncertain. "
            "Consider dropping one."
        )
