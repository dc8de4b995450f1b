"""A growing pool of spline terms, and least squares on the few that earn their place."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from causalci.numerics.jit import summing_kernel
from causalci.regression.dictionary import MAX_KNOTS, Axis

_LINE = np.array([[0.0, 1.0]])
_NONE = np.empty(0, dtype=np.int64)
MAX_TERMS = 200

# A curve's knots are evenly spaced in t / sqrt(t² + _SQUASH), out to ±_EDGE.
_SQUASH, _EDGE = 2.5, 0.94
_GRID = np.linspace(-_EDGE, _EDGE, 21)
_KNOTS = _GRID * np.sqrt(_SQUASH / (1 - _GRID**2))
_CURVE = np.vstack(
    [
        [_KNOTS, _KNOTS**2, _KNOTS**3, abs(_KNOTS), (_KNOTS - 1).clip(0), (-_KNOTS - 1).clip(0)],
        np.cos(np.outer(np.arange(1, 11), np.linspace(0, np.pi, len(_KNOTS)))),
    ]
)


class Design:
    """Terms are centred and scaled to unit length as they are added.

    After a fit, `chosen` has its terms and `squares` each target's residual sum of squares.
    """

    def __init__(self, n: int, axes: Sequence[Axis]) -> None:
        self.n, self.n_axes, self.n_terms = n, 0, 0
        room, terms = 8 * len(axes) + 2, sum(len(axis.terms) + 48 for axis in axes)
        self._cells = np.empty((room, n), dtype=np.uint8)
        self._places = np.empty((room, n), dtype=np.float32)
        self._layout = np.empty((room, 3), dtype=np.int64)  # first term, last + 1, knots
        self._totals = np.empty((room, MAX_KNOTS, 3))  # each cell's sums of 1, place and place²
        self._terms = np.empty((terms, MAX_KNOTS))
        self._gram = np.empty((terms, terms))
        self.chosen = self._always = _NONE
        for axis in axes:
            self.add(axis)

    def add(self, axis: Axis) -> None:
        row = self._reserve(len(axis.terms))
        self._cells[row], self._places[row] = axis.cell, axis.place
        self._enter(axis.terms)

    def add_line(self, values: np.ndarray) -> None:
        """One term with these values."""
        row = self._reserve(1)
        self._cells[row], self._places[row] = 0, values
        self._enter(_LINE)

    def add_curve(self, values: np.ndarray) -> None:
        """Smooth functions of these values."""
        row = self._reserve(len(_CURVE))
        if _place_curve(values, _KNOTS, self._cells[row], self._places[row]):
            self._enter(_CURVE)

    def insist(self, axes: Sequence[int]) -> None:
        """Put the first term of these axes in every fit, except those that the others span."""
        terms = self._layout[list(axes), 0]
        if len(terms) > 1:
            _, pivots, rank, _ = lapack.dpstrf(self._gram[terms[:, None], terms], tol=1e-6)
            terms = terms[pivots[:rank] - 1]
        self._always = terms

    def fit(self, targets: np.ndarray, split: int, hurdle: float, keep: bool = False) -> np.ndarray:
        """Select terms for all rows of `targets` together, and return the residuals.

        A term enters while its best gain for the targets before `split`, plus its best for the
        rest, exceeds `hurdle` residual variances. With `keep`, the last fit's terms enter first.
        """
        kept = self.chosen if keep else self._always
        residuals, self.chosen, self._slopes, self.squares = self.trial(
            targets, split, hurdle, kept
        )
        return residuals

    def trial(
        self, targets: np.ndarray, split: int, hurdle: float, kept: np.ndarray = _NONE
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """A fit that leaves no trace: residuals, terms, slopes and residual sums of squares."""
        arrays = self._cells, self._places, self._layout[: self.n_axes], self._terms
        return _fit(*arrays, self._gram, targets, split, hurdle, kept)

    def component(self, axis: int) -> np.ndarray:
        """What one axis adds to each target in the last fit."""
        part, one = np.zeros((self._slopes.shape[1], self.n)), slice(axis, axis + 1)
        arrays = self._cells[one], self._places[one], self._layout[one], self._terms
        _subtract(*arrays, self.chosen, -self._slopes, part)
        return part

    def _enter(self, terms: np.ndarray) -> None:
        self.n_axes += 1
        self.n_terms += len(terms)
        layout = self._layout[: self.n_axes]
        _extend_gram(
            self._cells, self._places, layout, self._totals, terms, self._terms, self._gram
        )

    def _reserve(self, terms: int) -> int:
        if self.n_axes == len(self._layout):
            self._cells, self._places, self._layout, self._totals = (
                _grown(array, self.n_axes, 2 * len(array), array.shape[1])
                for array in (self._cells, self._places, self._layout, self._totals)
            )
        if (wanted := self.n_terms + terms) > len(self._gram):
            self._terms = _grown(self._terms, self.n_terms, 2 * wanted, MAX_KNOTS)
            self._gram = _grown(self._gram, self.n_terms, 2 * wanted, 2 * wanted)
        return self.n_axes


def _grown(array: np.ndarray, used: int, rows: int, columns: int) -> np.ndarray:
    larger = np.empty((rows, columns, *array.shape[2:]), dtype=array.dtype)
    larger[:used, : array.shape[1]] = array[:used]
    return larger


@summing_kernel
def _place_curve(
    values: np.ndarray, knots: np.ndarray, cell: np.ndarray, place: np.ndarray
) -> bool:
    """Locate the standardised values among the knots; False if they do not vary."""
    n, cells = len(values), len(knots) - 1
    mean = square = 0.0
    for i in range(n):
        mean += values[i]
    mean /= n
    for i in range(n):
        square += (values[i] - mean) ** 2
    if square < 1e-12 * n:
        return False
    scale, per_unit = math.sqrt(n / square), 1 / (knots[1:] - knots[:-1])
    for i in range(n):
        t = np.float32((values[i] - mean) * scale)
        s = t / np.sqrt(t * t + np.float32(_SQUASH))
        position = (s * np.float32(0.5 / _EDGE) + np.float32(0.5)) * np.float32(cells)
        cell[i], place[i] = min(max(np.int32(position), 0), cells - 1), t
    for i in range(n):  # beyond the outer knots the end cells' lines go on
        place[i] = (place[i] - knots[cell[i]]) * per_unit[cell[i]]
    return True


@summing_kernel
def _extend_gram(
    cells: np.ndarray,
    places: np.ndarray,
    layout: np.ndarray,
    totals: np.ndarray,
    raw: np.ndarray,
    terms: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Enter the last axis: normalise its terms, and multiply them with all earlier ones."""
    a, n = len(layout) - 1, cells.shape[1]
    first, size, knots = layout[a - 1, 1] if a else 0, raw.shape[0], raw.shape[1]
    layout[a, 0], layout[a, 1], layout[a, 2] = first, first + size, knots
    own, cell_a, place_a = totals[a], cells[a], places[a]
    for c in range(knots):
        own[c, 0] = own[c, 1] = own[c, 2] = 0.0
    if knots == 2:
        total = square = 0.0
        for i in range(n):
            total += np.float64(place_a[i])
            square += np.float64(place_a[i]) ** 2
        own[0, 0], own[0, 1], own[0, 2] = n, total, square
    else:
        for i in range(n):
            c, f = cell_a[i], np.float64(place_a[i])
            own[c, 0] += 1.0
            own[c, 1] += f
            own[c, 2] += f * f
    # Work with each cell's height and rise, so a row's value is height + place * rise.
    shape = np.empty((2 * knots - 2, size))
    for t in range(size):
        mean = square = 0.0
        for c in range(knots - 1):
            mean += (own[c, 0] * raw[t, c] + own[c, 1] * (raw[t, c + 1] - raw[t, c])) / n
        for c in range(knots - 1):
            height, rise = raw[t, c] - mean, raw[t, c + 1] - raw[t, c]
            square += height * (own[c, 0] * height + 2 * own[c, 1] * rise) + own[c, 2] * rise**2
        scale = 1 / math.sqrt(square) if square > 1e-12 * n else 0.0
        for c in range(knots):
            terms[first + t, c] = (raw[t, c] - mean) * scale
        for c in range(knots - 1):
            shape[2 * c, t] = terms[first + t, c]
            shape[2 * c + 1, t] = terms[first + t, c + 1] - terms[first + t, c]

    for b in range(a + 1):
        width, cell_b, place_b = layout[b, 2], cells[b], places[b]
        sums = np.zeros((width - 1, 2, knots - 1, 2))
        if b == a:
            for c in range(knots - 1):
                sums[c, 0, c, 0], sums[c, 1, c, 1] = own[c, 0], own[c, 2]
                sums[c, 0, c, 1] = sums[c, 1, c, 0] = own[c, 1]
        elif knots == 2 and width == 2:  # one cell each, so the sums vectorise
            total = cross = 0.0
            for i in range(n):
                total += np.float64(place_b[i])
                cross += np.float64(place_b[i]) * place_a[i]
            sums[0, 0, 0, 0], sums[0, 0, 0, 1], sums[0, 1, 0, 0], sums[0, 1, 0, 1] = (
                n,
                own[0, 1],
                total,
                cross,
            )
        elif knots == 2:  # b's own totals are known, which halves the work
            for e in range(width - 1):
                sums[e, 0, 0, 0], sums[e, 1, 0, 0] = totals[b, e, 0], totals[b, e, 1]
            for i in range(n):
                e, f = cell_b[i], np.float64(place_a[i])
                sums[e, 0, 0, 1] += f
                sums[e, 1, 0, 1] += f * place_b[i]
        elif width == 2:
            for c in range(knots - 1):
                sums[0, 0, c, 0], sums[0, 0, c, 1] = own[c, 0], own[c, 1]
            for i in range(n):
                c, g = cell_a[i], np.float64(place_b[i])
                sums[0, 1, c, 0] += g
                sums[0, 1, c, 1] += g * place_a[i]
        else:
            for i in range(n):
                c, e = cell_a[i], cell_b[i]
                f, g = np.float64(place_a[i]), np.float64(place_b[i])
                sums[e, 0, c, 0] += 1.0
                sums[e, 0, c, 1] += f
                sums[e, 1, c, 0] += g
                sums[e, 1, c, 1] += f * g
        # Two small matrix products carry the sums from cells to terms.
        other = np.empty((layout[b, 1] - layout[b, 0], 2 * width - 2))
        for u in range(len(other)):
            knot = terms[layout[b, 0] + u]
            for e in range(width - 1):
                other[u, 2 * e], other[u, 2 * e + 1] = knot[e], knot[e + 1] - knot[e]
        block = np.dot(other, np.dot(sums.reshape(2 * width - 2, 2 * knots - 2), shape))
        for u in range(len(block)):
            for t in range(size):
                gram[layout[b, 0] + u, first + t] = gram[first + t, layout[b, 0] + u] = block[u, t]


@summing_kernel
def _fit(
    cells: np.ndarray,
    places: np.ndarray,
    layout: np.ndarray,
    terms: np.ndarray,
    gram: np.ndarray,
    targets: np.ndarray,
    split: int,
    hurdle: float,
    kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    residuals = np.empty(targets.shape)
    products, squares = _project(cells, places, layout, terms, targets, residuals)
    chosen, slopes = _select(gram, products, squares, targets.shape[1], split, hurdle, kept)
    _subtract(cells, places, layout, terms, chosen, slopes, residuals)
    return residuals, chosen, slopes, squares


@summing_kernel
def _project(
    cells: np.ndarray,
    places: np.ndarray,
    layout: np.ndarray,
    terms: np.ndarray,
    targets: np.ndarray,
    centred: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Centre the targets; return their products with every term, and their sums of squares."""
    count, n = targets.shape
    products = np.empty((count, layout[-1, 1]))
    squares, sums, hats = np.empty(count), np.empty((terms.shape[1], 2)), np.empty(terms.shape[1])
    for r in range(count):
        mean, square, y = 0.0, 0.0, centred[r]
        for i in range(n):
            mean += targets[r, i]
        mean /= n
        for i in range(n):
            y[i] = targets[r, i] - mean
            square += y[i] * y[i]
        squares[r] = square + 1e-200
        for a in range(len(layout)):
            knots, cell, place = layout[a, 2], cells[a], places[a]
            for c in range(knots):
                sums[c, 0] = sums[c, 1] = 0.0
            if knots == 2:
                total = 0.0
                for i in range(n):
                    total += y[i] * place[i]
                sums[0, 1] = total
            else:
                for i in range(n):
                    c, value = cell[i], y[i]
                    sums[c, 0] += value
                    sums[c, 1] += value * place[i]
            for k in range(knots):
                hats[k] = sums[k, 0] - sums[k, 1] + (sums[k - 1, 1] if k else 0.0)
            for t in range(layout[a, 0], layout[a, 1]):
                total = 0.0
                for k in range(knots):
                    total += terms[t, k] * hats[k]
                products[r, t] = total
    return products, squares


@summing_kernel
def _select(
    gram: np.ndarray,
    products: np.ndarray,
    squares: np.ndarray,
    n: int,
    split: int,
    hurdle: float,
    kept: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Forward selection with Cholesky updates; leaves the residual sums in `squares`."""
    count, size = products.shape
    most = min(MAX_TERMS, n // 3, size)
    factor, slopes = np.empty((most, size)), np.empty((most, count))
    chosen, left, gains = np.empty(most, dtype=np.int64), np.empty(size), np.empty((2, size))
    floor = np.empty(count)
    for r in range(count):
        floor[r] = 1e-12 * squares[r]
    for t in range(size):
        left[t] = gram[t, t]
    m = 0
    while m < most:
        best, top = -1, hurdle
        if m < len(kept):
            best = kept[m]
        else:
            for t in range(size):
                gains[0, t] = gains[1, t] = 0.0
            for r in range(count):
                precision, side = (n - m - 1) / squares[r], gains[int(r >= split)]
                for t in range(size):
                    gain = products[r, t] ** 2 * precision
                    side[t] = gain if gain > side[t] else side[t]
            for t in range(size):
                if gains[0, t] + gains[1, t] > top * left[t] and left[t] > 1e-7:
                    best, top = t, (gains[0, t] + gains[1, t]) / left[t]
        if best < 0:
            break
        row, scale = factor[m], 1 / math.sqrt(left[best])
        for t in range(size):
            row[t] = gram[best, t]
        for j in range(m):
            earlier, weight = factor[j], factor[j, best]
            for t in range(size):
                row[t] -= weight * earlier[t]
        for t in range(size):
            row[t] *= scale
            left[t] -= row[t] ** 2
        for r in range(count):
            step = slopes[m, r] = products[r, best] * scale
            squares[r] = max(squares[r] - step * step, floor[r])
            for t in range(size):
                products[r, t] -= step * row[t]
        chosen[m] = best
        m += 1
    for j in range(m - 1, -1, -1):
        for r in range(count):
            for later in range(j + 1, m):
                slopes[j, r] -= factor[j, chosen[later]] * slopes[later, r]
            slopes[j, r] /= factor[j, chosen[j]]
    return chosen[:m], slopes[:m]


@summing_kernel
def _subtract(
    cells: np.ndarray,
    places: np.ndarray,
    layout: np.ndarray,
    terms: np.ndarray,
    chosen: np.ndarray,
    slopes: np.ndarray,
    residuals: np.ndarray,
) -> None:
    height, rise = np.empty(terms.shape[1]), np.empty(terms.shape[1])
    for r in range(len(residuals)):
        y = residuals[r]
        for a in range(len(layout)):
            knots, cell, place, used = layout[a, 2], cells[a], places[a], False
            for k in range(knots):
                height[k] = 0.0
            for j in range(len(chosen)):
                if layout[a, 0] <= chosen[j] < layout[a, 1]:
                    used = True
                    for k in range(knots):
                        height[k] += slopes[j, r] * terms[chosen[j], k]
            if used and knots == 2:
                for i in range(len(y)):
                    y[i] -= height[0] + (height[1] - height[0]) * place[i]
            elif used:
                for k in range(knots - 1):
                    rise[k] = height[k + 1] - height[k]
                for i in range(len(y)):
                    y[i] -= height[cell[i]] + rise[cell[i]] * place[i]
