"""Stratified two-way tables of category codes, and their χ² and G² statistics."""

import math
from typing import Any

import numpy as np

from causalci.numerics.jit import intrinsic, kernel

# Counting a cell by bit set reads n/64 words; past this many cells a scan of the rows is cheaper.
BIT_SET_CELLS = 112
BIT_SET_LEVELS = 12
# A scan numbers cells in 16 bits, with one spare for incomplete rows. Larger tables are mostly
# empty, and are counted one stratum at a time.
SCAN_CELLS = 65_535


@intrinsic
def _popcount(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, args: builder.ctpop(args[0])


class Codes:
    """Columns of category codes, -1 where missing, with one bit set for each category."""

    def __init__(self, codes: np.ndarray) -> None:
        self.codes = np.ascontiguousarray(codes, dtype=np.int8)
        self.levels = self.codes.max(axis=1).astype(np.int64) + 1
        self.gappy = self.codes.min(axis=1) < 0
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
        arrays = self.codes, self.levels, self.gappy, self.bits, self.first
        _tabulate(*arrays, x, y, given, likelihood_ratio, totals)
        return totals.T


@kernel
def _add_strata(
    counts: np.ndarray,
    n_strata: int | np.int64,
    rx: int,
    ry: int,
    ratio: bool,
    margins: np.ndarray,
    total: np.ndarray,
) -> None:
    statistic = 0.0
    for start in range(0, n_strata * rx * ry, max(rx * ry, 1)):
        size = rows = columns = 0
        for a in range(rx):
            margin = 0
            for b in range(ry):
                margin += counts[np.uint64(start + a * ry + b)]
            margins[a] = margin
            size += margin
            rows += margin > 0
        if size == 0:
            continue
        total[2] += size
        total[3] += 1
        if rows == 1:
            continue
        for b in range(ry):
            margin = 0
            for a in range(rx):
                margin += counts[np.uint64(start + a * ry + b)]
            columns += margin > 0
            share = margin / size
            for a in range(rx):
                seen, expected = counts[np.uint64(start + a * ry + b)], margins[a] * share
                if ratio and seen > 0:
                    statistic += 2 * seen * math.log(seen / expected)
                elif not ratio and expected > 0:
                    statistic += (seen - expected) ** 2 / expected
        total[1] += (rows - 1) * (columns - 1)
    total[0] += statistic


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
def _count_by_scan(
    codes: np.ndarray,
    levels: np.ndarray,
    gappy: np.ndarray,
    x: int,
    y: int,
    given: np.ndarray,
    cell: np.ndarray,
    counts: np.ndarray,
) -> int:
    n, n_strata = codes.shape[1], 1
    high, low, step = codes[x], codes[y], np.uint16(levels[y])
    for i in range(n):
        cell[i] = high[i] * step + low[i]
    for column in given:
        values, step = codes[column], np.uint16(n_strata * levels[x] * levels[y])
        for i in range(n):
            cell[i] += values[i] * step
        n_strata *= levels[column]
    for depth in range(len(given) + 2):
        column = given[depth] if depth < len(given) else x if depth == len(given) else y
        if gappy[column]:
            values = codes[column]
            for i in range(n):
                cell[i] |= values[i] >> 7  # all ones, the spare cell, where missing
    for c in range(n_strata * levels[x] * levels[y]):
        counts[c] = 0
    for i in range(n):
        counts[cell[i]] += 1
    return n_strata


@kernel
def _add_by_sorting(
    codes: np.ndarray,
    levels: np.ndarray,
    x: int,
    y: int,
    given: np.ndarray,
    ratio: bool,
    counts: np.ndarray,
    margins: np.ndarray,
    total: np.ndarray,
) -> None:
    """A radix sort brings each stratum's rows together, so that memory follows the rows."""
    order, spare = np.empty(codes.shape[1], np.int32), np.empty(codes.shape[1], np.int32)
    n, rx, ry = 0, levels[x], levels[y]
    for i in range(codes.shape[1]):
        sign = codes[x, i] | codes[y, i]
        for column in given:
            sign |= codes[column, i]
        order[n] = i
        n += sign >= 0
    for column in given:
        for level in range(levels[column] + 1):
            margins[level] = 0
        for i in range(n):
            margins[codes[column, order[i]] + 1] += 1
        for level in range(levels[column]):
            margins[level + 1] += margins[level]
        for i in range(n):
            level = codes[column, order[i]]
            spare[margins[level]] = order[i]
            margins[level] += 1
        order, spare = spare, order
    start = 0
    for stop in range(1, n + 1):
        same = stop < n
        for column in given:
            same = same and codes[column, order[stop]] == codes[column, order[start]]
        if same:
            continue
        if stop == start + 1:
            total[2] += 1
            total[3] += 1
        else:
            for c in range(rx * ry):
                counts[c] = 0
            for i in range(start, stop):
                counts[codes[x, order[i]] * ry + codes[y, order[i]]] += 1
            _add_strata(counts, np.int64(1), rx, ry, ratio, margins, total)
        start = stop


@kernel
def _tabulate(
    codes: np.ndarray,
    levels: np.ndarray,
    gappy: np.ndarray,
    bits: np.ndarray,
    first: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    given: np.ndarray,
    ratio: bool,
    totals: np.ndarray,
) -> None:
    n = codes.shape[1]
    strata = np.empty((2, BIT_SET_CELLS // 4 + 1, bits.shape[1]), dtype=np.uint64)
    cell = np.empty(n, dtype=np.uint16)
    counts, margins = np.empty(SCAN_CELLS + 1, dtype=np.int32), np.empty(128, dtype=np.int64)
    for q in range(len(x)):
        a, b, k = x[q], y[q], 0
        cells, widest = float(max(levels[a] * levels[b], 4)), max(levels[a], levels[b])
        while k < given.shape[1] and given[q, k] >= 0:
            cells *= max(levels[given[q, k]], 1)
            widest = max(widest, levels[given[q, k]])
            k += 1
        z = given[q, :k]
        if cells <= BIT_SET_CELLS and widest <= BIT_SET_LEVELS:
            n_strata = _count_by_bits(bits, levels, first, a, b, z, strata, counts)
        elif cells <= min(SCAN_CELLS, 32 * n):
            n_strata = _count_by_scan(codes, levels, gappy, a, b, z, cell, counts)
        else:
            _add_by_sorting(codes, levels, a, b, z, ratio, counts, margins, totals[q])
            continue
        _add_strata(counts, n_strata, levels[a], levels[b], ratio, margins, totals[q])
