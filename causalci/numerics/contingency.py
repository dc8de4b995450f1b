"""Stratified two-way tables of category codes, and their χ² and G² statistics."""

import math
from typing import Any

import numpy as np
from numba import extending

from causalci.numerics.jit import kernel

# Counting a cell by bit set reads n/64 words; past this many cells a scan of the rows is cheaper.
BIT_SET_CELLS = 400
BIT_SET_LEVELS = 12


@extending.intrinsic
def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


class Codes:
    """Columns of category codes, -1 where missing, with one bit set for each category."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes = np.ascontiguousarray(codes, dtype=np.int8)
        self.levels = self.codes.max(axis=1).astype(np.int64) + 1
        stored = np.where(self.levels <= BIT_SET_LEVELS, self.levels, 0)
        self.first = np.cumsum(stored) - stored
        bits = np.zeros((stored.sum(), -(-codes.shape[1] // 64) * 8), dtype=np.uint8)
        for column, first, count in zip(self.codes, self.first, stored):
            packed = np.packbits(column == np.arange(count, dtype=np.int8)[:, None], axis=1)
            bits[first : first + count, : packed.shape[1]] = packed
        self.bits = bits.view(np.uint64)

    def tabulate(
        self, x: np.ndarray, y: np.ndarray, given: np.ndarray, likelihood_ratio: bool
    ) -> np.ndarray:
        """For each query: the statistic, degrees of freedom, rows, and non-empty strata."""
        totals = np.zeros((len(x), 4))
        arrays = self.codes, self.levels, self.bits, self.first
        _tabulate(*arrays, x, y, given, likelihood_ratio, totals)
        return totals.T


@kernel
def _add_stratum(
    counts: np.ndarray, rx: int, ry: int, ratio: bool, margins: np.ndarray, total: np.ndarray
) -> None:
    size = rows = columns = 0
    for j in range(rx + ry):
        margins[j] = 0
    for a in range(rx):
        for b in range(ry):
            margins[a] += counts[a * ry + b]
            margins[rx + b] += counts[a * ry + b]
        size += margins[a]
        rows += margins[a] > 0
    if size == 0:
        return
    for b in range(ry):
        columns += margins[rx + b] > 0
    total[1] += (rows - 1) * (columns - 1)
    total[2] += size
    total[3] += 1
    if rows > 1 and columns > 1:
        for a in range(rx):
            for b in range(ry):
                seen, expected = counts[a * ry + b], margins[a] * margins[rx + b] / size
                if ratio and seen > 0:
                    total[0] += 2 * seen * math.log(seen / expected)
                elif not ratio and expected > 0:
                    total[0] += (seen - expected) ** 2 / expected


@kernel
def _count_by_bits(
    bits: np.ndarray,
    levels: np.ndarray,
    first: np.ndarray,
    x: int,
    y: int,
    given: np.ndarray,
    strata: np.ndarray,
    counts: np.ndarray,
) -> int:
    words, n_strata = bits.shape[1], 1
    for w in range(words):
        strata[0, 0, w] = ~np.uint64(0)
    for depth in range(len(given)):
        old, new, kept = strata[depth % 2], strata[1 - depth % 2], 0
        for s in range(n_strata):
            for level in range(levels[given[depth]]):
                members, seen = bits[first[given[depth]] + level], np.uint64(0)
                for w in range(words):
                    new[kept, w] = old[s, w] & members[w]
                    seen |= new[kept, w]
                kept += seen != 0
        n_strata = kept
    final, cell = strata[len(given) % 2], 0
    for s in range(n_strata):
        for a in range(first[x], first[x] + levels[x]):
            for b in range(first[y], first[y] + levels[y]):
                count = np.uint64(0)
                for w in range(words):
                    count += _popcount(final[s, w] & bits[a, w] & bits[b, w])
                counts[cell] = count
                cell += 1
    return n_strata


@kernel
def _count_by_rows(
    codes: np.ndarray, levels: np.ndarray, x: int, y: int, given: np.ndarray
) -> tuple[np.ndarray, int]:
    n, n_strata = codes.shape[1], 1
    cell = np.zeros(n, dtype=np.int64)
    for depth in range(len(given) + 2):
        column = given[depth] if depth < len(given) else x if depth == len(given) else y
        values, count = codes[column], levels[column]
        for i in range(n):
            cell[i] = -1 if values[i] < 0 or cell[i] < 0 else cell[i] * count + values[i]
        if depth < len(given):
            n_strata *= count
            if n_strata > n // 4:  # renumber the strata that occur, so memory follows n
                number = np.zeros(n_strata, dtype=np.int64)
                n_strata = 0
                for i in range(n):
                    if cell[i] >= 0:
                        if number[cell[i]] == 0:
                            n_strata += 1
                            number[cell[i]] = n_strata
                        cell[i] = number[cell[i]] - 1
    counts = np.zeros(n_strata * levels[x] * levels[y], dtype=np.int32)
    for i in range(n):
        if cell[i] >= 0:
            counts[cell[i]] += 1
    return counts, n_strata


@kernel
def _tabulate(
    codes: np.ndarray,
    levels: np.ndarray,
    bits: np.ndarray,
    first: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
    ratio: bool,
    totals: np.ndarray,
) -> None:
    strata = np.empty((2, BIT_SET_CELLS // 4 + 1, bits.shape[1]), dtype=np.uint64)
    scratch, margins = np.empty(BIT_SET_CELLS, dtype=np.int32), np.empty(256, dtype=np.int64)
    for q in range(len(x)):
        rx, ry, k = levels[x[q]], levels[y[q]], 0
        cells, widest = float(max(rx * ry, 4)), max(rx, ry)
        while k < given.shape[1] and given[q, k] >= 0:
            cells *= max(levels[given[q, k]], 1)
            widest = max(widest, levels[given[q, k]])
            k += 1
        if cells <= BIT_SET_CELLS and widest <= BIT_SET_LEVELS:
            counts = scratch
            n_strata = _count_by_bits(bits, levels, first, x[q], y[q], given[q, :k], strata, counts)
        else:
            counts, n_strata = _count_by_rows(codes, levels, x[q], y[q], given[q, :k])
        for s in range(n_strata):
            _add_stratum(counts[s * rx * ry :], rx, ry, ratio, margins, totals[q])
