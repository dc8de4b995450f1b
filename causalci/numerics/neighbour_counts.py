"""The nearest-neighbour estimate of conditional mutual information, for many shuffles of y at once.

Coordinates are integers, and the shuffles lie side by side in memory, so that one step compares
a pair of rows under 32 of them. Memory is linear in the rows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from causalci.numerics.jit import leaf_kernel
from causalci.numerics.lanes import LANES, gap, larger, like, load, smaller, store
from causalci.workers import Workers


class Points(NamedTuple):
    """(k, n) coordinates in [0, far). Rows that differ on a `categorical` one are `far` apart."""

    coordinates: np.ndarray
    categorical: np.ndarray


class _Ring(NamedTuple):
    """Rows by distance from one row: distance >> shift is e for order[ends[e] : ends[e + 1]]."""

    distance: np.ndarray
    order: np.ndarray
    ends: np.ndarray
    shift: int


def conditional_information(
    x: Points, y: Points, z: Points, far: int, k: float, donors: np.ndarray, workers: Workers
) -> np.ndarray:
    """Frenzel and Pompe's (2007) estimate in nats, with y taken from each row of `donors`.

    A `k` below 1 is a share of the rows that agree on every categorical coordinate.
    """
    (count, n), small = donors.shape, y.coordinates.dtype
    shuffled = np.empty((-(-count // LANES), len(y.coordinates), n, LANES), small)
    _interleave(y.coordinates, donors, shuffled)
    mixed = any(side.categorical.any() for side in (x, y, z))
    psi = digamma(np.arange(n + 1).clip(1))
    step = -(-n // (2 + 2 * int(n * n * shuffled.shape[0] / 3e6)))  # tasks of a few milliseconds

    shift = int(np.log2(far / n)) + 1 if far > n else 0

    def ring() -> _Ring:
        return _Ring(np.empty(n, small), np.empty(n, np.uint32), np.empty(n + 3, np.uint32), shift)

    def part(_: None, start: int) -> np.ndarray:
        scratch, steps = np.empty((n + 6, LANES), small), np.empty((n + 3, LANES), np.int8)
        total, room = np.zeros((len(shuffled), LANES)), (ring(), ring(), scratch, steps)
        problem = *x, shuffled, y.categorical, *z, far, float(k), mixed, psi
        _add_rows(*problem, start, min(start + step, n), *room, total)
        return total

    return np.sum(workers.map(part, range(0, n, step)), axis=0).ravel()[:count] / n


@leaf_kernel
def _interleave(y: np.ndarray, donors: np.ndarray, out: np.ndarray) -> None:
    for strip in range(len(out)):
        for c in range(len(y)):
            for b in range(LANES):
                rows = donors[min(strip * LANES + b, len(donors) - 1)]
                for j in range(len(rows)):
                    out[strip, c, j, b] = y[c, rows[j]]


@leaf_kernel
def _widen(points: np.ndarray, categorical: np.ndarray, i: int, far: int, ring: _Ring) -> None:
    """Raise each row's distance from row i to its largest gap on these coordinates, and sort."""
    distance, order, ends, shift = ring
    small = distance.dtype.type
    for c in range(len(points)):
        values, centre = points[c], points[c, i]
        floor = small(far if categorical[c] else 0)
        for j in range(len(distance)):
            apart = small(abs(small(values[j] - centre)))
            distance[j] = max(distance[j], max(apart, floor) if apart else apart)
    for e in range(len(ends)):
        ends[e] = 0
    for j in range(len(distance)):
        ends[np.uint32((distance[j] >> shift) + 2)] += 1
    total = 0
    for e in range(len(ends)):
        total += ends[e]
        ends[e] = total
    for j in range(len(distance)):
        bucket = np.uint32((distance[j] >> shift) + 1)
        order[ends[bucket]] = j
        ends[bucket] += 1


@leaf_kernel
def _gaps(y: np.ndarray, categorical: np.ndarray, i: int, far: int, out: np.ndarray) -> None:
    """Distances from row i in a y that is not just one number."""
    for c in range(len(y)):
        values, zero = y[c], like(out, 0)
        centre, floor = load(values, i), like(out, far if categorical[c] else 0)
        for j in range(len(out)):
            apart = gap(load(values, j), centre)
            apart = larger(apart, (apart > zero) & floor)
            store(out, j, larger(apart, load(out, j)) if c else apart)


@leaf_kernel
def _within(ring: _Ring, radius: int) -> int:
    distance, order, ends, shift = ring
    total = ends[(radius >> shift) + 1]
    if shift:
        for position in range(ends[radius >> shift], total):
            total -= distance[order[position]] > radius
    return total


@leaf_kernel
def _rows_in_reach(ring: _Ring, radius: np.ndarray, margin: int, far: int) -> int:
    widest = radius[0]
    for b in range(LANES):
        widest = max(widest, radius[b])
    return ring.ends[(min(widest + margin, far - 1) >> ring.shift) + 1]


@leaf_kernel
def _count(ring: _Ring, y: np.ndarray, i: int, radius: np.ndarray, far: int, out: Any) -> None:
    """For each shuffle, the rows within its radius of row i, both on the ring and in y."""
    distance, order, rows = ring.distance, ring.order, _rows_in_reach(ring, radius, 0, far)
    centre, most, total = load(y, i), load(radius, 0), like(y, rows)
    for p in range(rows):
        j = order[p]
        total += larger(gap(load(y, j), centre), like(y, distance[j])) > most
    store(out, 0, total)


@leaf_kernel
def _search_near(
    ring: _Ring,
    y: np.ndarray,
    i: int,
    guess: np.ndarray,
    reach: int,
    far: int,
    wanted: np.ndarray,
    steps: np.ndarray,
) -> Any:
    """The neighbour's distance less the guess, cut to [-reach, reach). Such steps fit in bytes."""
    distance, order, rows = ring.distance, ring.order, _rows_in_reach(ring, guess, reach, far)
    centre, origin, least, most = load(y, i), load(guess, 0), like(y, -128), like(y, 127)
    for p in range(rows):
        j = order[p]
        step = larger(gap(load(y, j), centre), like(y, distance[j])) - origin
        store(steps, p, like(steps, smaller(larger(step, least), most)))
    for p in range(rows, rows + 3):
        store(steps, p, like(steps, 127))
    rows = (rows + 3) & -4
    chosen, spare = like(y, -reach), like(y, rows - 1) - load(wanted, 0)
    while reach:
        trial, beyond = like(steps, chosen + like(y, reach - 1)), like(y, 0)
        for start in range(0, rows, 252):  # a byte counts no further
            total = like(steps, 0)
            for p in range(start, min(start + 252, rows), 4):
                total -= (load(steps, p) > trial) + (load(steps, p + 1) > trial)
                total -= (load(steps, p + 2) > trial) + (load(steps, p + 3) > trial)
            beyond += like(y, total)
        chosen += (beyond > spare) & like(y, reach)
        reach >>= 1
    return chosen


@leaf_kernel
def _guess(ring: _Ring, far: int, wanted: int, size: int) -> tuple[int, float]:
    """Where the neighbour would be if y were uniform noise, and how that moves with the count."""
    ends, shift = ring.ends, ring.shift

    def expected(radius: int) -> float:
        share = 1.0
        for _ in range(size):
            share *= 1 - (1 - radius / far) ** 2
        return ends[(radius >> shift) + 1] * share

    low, high = 0, far - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if expected(middle) > wanted else (middle + 1, high)
    inner, outer = expected(low * 7 // 8), expected(min(low * 9 // 8, far - 1))
    return low, (outer + inner) / max(8 * (outer - inner), outer + inner + 1e-9)


@leaf_kernel
def _neighbour_distances(
    ring: _Ring,
    y: np.ndarray,
    i: int,
    far: int,
    size: int,
    wanted: np.ndarray,
    scratch: np.ndarray,
    steps: np.ndarray,
    high: np.ndarray,
) -> None:
    """Correct a guess by counting, search near it, and bisect wherever that missed."""
    n, low, radius, found = len(y), scratch[0], scratch[1], scratch[2]
    guess, elasticity = _guess(ring, far, wanted[0], size)
    store(radius, 0, like(y, guess))
    span = far - 1
    store(high, 0, like(y, span))
    store(low, 0, like(y, 0))
    reach = 16 if n < 400 else 32 if n < 1100 else 64 if n < 2500 else 128
    for _ in range(0 if ring.shift else 3):
        _count(ring, y, i, radius, far, found)
        for b in range(LANES):
            change = elasticity * (wanted[b] + 1 - found[b]) / (wanted[b] + 1 + found[b])
            radius[b] = min(radius[b] * (1 + change) / max(1 - change, 0.25), high[b])
        store(found, 0, _search_near(ring, y, i, radius, reach, far, wanted, steps))
        span = 0
        for b in range(LANES):
            radius[b] = min(max(radius[b] + found[b], low[b]), high[b])
            low[b] = radius[b] if found[b] > -reach else low[b]
            high[b] = radius[b] if found[b] < reach - 1 else high[b]
            span = max(span, high[b] - low[b])
        if not span:
            break
    while span:
        span >>= 1
        for b in range(LANES):
            radius[b] = (low[b] + high[b]) >> 1
        _count(ring, y, i, radius, far, found)
        for b in range(LANES):
            enough = found[b] > wanted[b]
            high[b], low[b] = radius[b] if enough else high[b], low[b] if enough else radius[b] + 1


@leaf_kernel
def _add_rows(
    x: np.ndarray,
    x_categorical: np.ndarray,
    y: np.ndarray,
    y_categorical: np.ndarray,
    z: np.ndarray,
    z_categorical: np.ndarray,
    far: int,
    k: float,
    mixed: bool,
    psi: np.ndarray,
    start: int,
    stop: int,
    in_z: _Ring,
    in_xz: _Ring,
    scratch: np.ndarray,
    steps: np.ndarray,
    total: np.ndarray,
) -> None:
    strips, size, n, _ = y.shape
    gaps, numbers = scratch[6:], 0
    for flag in y_categorical:
        numbers += not flag
    radius, found, wanted, reached, joint = (
        scratch[1],
        scratch[2],
        scratch[3],
        scratch[4],
        scratch[5],
    )
    for i in range(start, stop):
        for j in range(n):
            in_z.distance[j] = 0
        _widen(z, z_categorical, i, far, in_z)
        for j in range(n):
            in_xz.distance[j] = in_z.distance[j]
        _widen(x, x_categorical, i, far, in_xz)
        for strip in range(strips):
            values = y[strip, 0]
            if size > 1 or not numbers:
                _gaps(y[strip], y_categorical, i, far, gaps)
                values = gaps
            store(radius, 0, like(y, far - 1))
            store(found, 0, like(y, n))
            if mixed:
                _count(in_xz, values, i, radius, far, found)
            for b in range(LANES):
                wanted[b] = min(max(1, int(k * found[b] if k < 1 else k)), found[b] - 1)
            _neighbour_distances(in_xz, values, i, far, numbers, wanted, scratch, steps, reached)
            # Rows strictly nearer count; where the neighbour coincides with the row, the ties do.
            coincides = False
            for b in range(LANES):
                radius[b] = max(reached[b] - 1, 0)
                coincides |= reached[b] == 0
            if coincides:
                _count(in_xz, values, i, radius, far, joint)
            _count(in_z, values, i, radius, far, found)
            for b in range(LANES):
                total[strip, b] += (
                    psi[wanted[b] if reached[b] else joint[b]]
                    + psi[_within(in_z, radius[b])]
                    - psi[_within(in_xz, radius[b])]
                    - psi[found[b]]
                )
