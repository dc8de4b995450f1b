"""Regression trees on binned features, cheap enough to be grown a million times.

Arrays have a row for each feature or target. On class indicators the squared error is the Gini
impurity, so the same trees estimate probabilities.
"""

from typing import NamedTuple

import numpy as np

from causalci.numerics.jit import kernel

MAX_BINS = 256


class Growth(NamedTuple):
    """How a tree grows, with every setting as a count of rows, features or levels."""

    max_depth: int
    min_samples_split: int
    min_samples_leaf: int
    max_features: int
    bootstrap: bool
    focus: int  # the root, and one candidate at every other node, is among this many first features
    hurdle: float  # what a split outside the focus must gain beyond one in it, in noise variances
    shrinkage: float  # the share of its distance from the root's mean that a prediction keeps


def bin_features(features: np.ndarray, max_bins: int) -> np.ndarray:
    """Codes for bins of about equal counts; a bin for each value if there are few enough."""
    n = features.shape[1]
    codes = np.empty(features.shape, dtype=np.uint8)
    for row, (values, ordered) in enumerate(zip(features, np.sort(features))):
        edges = ordered[1:][ordered[1:] > ordered[:-1]]
        if len(edges) >= max_bins:
            quantiles = ordered[np.arange(1, max_bins) * n // max_bins]
            # A heavily tied smallest value is parted from the rest, as a tied largest one is.
            edges = np.unique(np.maximum(quantiles, edges[0]))
        _count_edges(values, edges, codes[row])
    return codes


@kernel
def _count_edges(values: np.ndarray, edges: np.ndarray, codes: np.ndarray) -> None:
    for i in range(len(values)):
        codes[i] = 0
    for edge in edges:  # vectorises, and so beats a binary search
        for i in range(len(values)):
            codes[i] += values[i] >= edge


@kernel
def forest_predictions(
    versions: np.ndarray,
    targets: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    n_trees: int,
    growth: Growth,
    seed: int,
    out: np.ndarray,
) -> None:
    """For each split, grow `n_trees` on its training rows and predict its test rows.

    `versions` is (versions, features, rows) of bin codes: trees grow on the first and predict from
    each. `train` and `test` are (splits, rows); `out` is (versions, splits, targets, test rows).
    """
    size = train.shape[1]
    room = 2 * (size // growth.min_samples_leaf) + 1
    nodes, means = np.empty((room, 6), dtype=np.uint32), np.empty((room, len(targets)))
    rows, spare = np.empty(size, dtype=np.uint32), np.empty(size, dtype=np.uint32)
    leaves = np.empty(test.shape[1], dtype=np.uint32)
    state = np.empty(1, dtype=np.uint64)
    for split in range(len(train)):
        for tree in range(n_trees):
            # A stream for each tree: a change in one tree's shape leaves the others' draws alone.
            state[0] = seed + ((split * n_trees + tree) << 32)
            for i in range(size):
                rows[i] = train[split, _below(state, size) if growth.bootstrap else i]
            depth = _grow(versions[0], targets, rows, spare, growth, state, nodes, means)
            for version in range(len(versions)):
                _descend(versions[version], test[split], nodes, depth, leaves)
                for k in range(len(targets)):
                    total, share = out[version, split, k], growth.shrinkage / n_trees
                    base = means[0, k] * (1 - growth.shrinkage) / n_trees
                    for i in range(len(leaves)):
                        total[i] += base + share * means[leaves[i], k]


_FEATURE, _CUT, _LEFT, _START, _STOP, _DEPTH = range(6)


@kernel
def _below(state: np.ndarray, bound: int) -> int:
    """A random whole number under `bound`, by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    mixed = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (np.int64(mixed >> np.uint64(32)) * bound) >> 32  # type: ignore[return-value]


@kernel
def _grow(
    codes: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    spare: np.ndarray,
    growth: Growth,
    state: np.ndarray,
    nodes: np.ndarray,
    means: np.ndarray,
) -> int:
    """Fill `nodes` and `means` breadth first; returns the depth. A leaf is its own left child."""
    width, focus, least = len(targets), growth.focus, growth.min_samples_leaf
    counts, sums = np.zeros(MAX_BINS), np.zeros((width, MAX_BINS))
    used = np.empty(MAX_BINS, dtype=np.uint8)
    left, best_left, pool = np.empty(width), np.empty(width), np.empty(len(codes), dtype=np.int64)
    for feature in range(len(pool)):
        pool[feature] = feature
    variance = 0.0
    for k in range(width):
        total = square = 0.0
        for row in rows:
            total += targets[k, row]
            square += np.float64(targets[k, row]) ** 2
        means[0, k] = total / len(rows)
        variance += (square / len(rows) - means[0, k] ** 2) / width
    nodes[0, _START], nodes[0, _STOP], nodes[0, _DEPTH] = 0, len(rows), 0
    node, count = -1, 1
    while (node := node + 1) < count:
        start, stop = np.int64(nodes[node, _START]), np.int64(nodes[node, _STOP])
        size, depth = stop - start, np.int64(nodes[node, _DEPTH])
        nodes[node, _FEATURE], nodes[node, _CUT], nodes[node, _LEFT] = 0, MAX_BINS, node
        if depth >= growth.max_depth or size < growth.min_samples_split:
            continue
        own, best_gain, best_size = rows[start:stop], 1e-12 * variance, 0
        # Left to noise, a cut drifts to one end, and the nodes below it cannot see an interaction.
        central = node == 0 and focus > 0 and _below(state, 2) == 0
        in_focus = min(focus, growth.max_features)
        beyond = min(len(pool) - focus, growth.max_features) if node or not focus else 0
        for turn in range(in_focus + beyond):
            place, end = (turn, focus) if turn < in_focus else (turn - in_focus + focus, len(pool))
            other = place + _below(state, end - place)
            pool[place], pool[other] = pool[other], pool[place]
            feature = pool[place]
            gain, cut, taken = _best_cut(
                codes[feature], targets, own, means[node], least, central, counts, sums, used, left
            )
            if focus and feature >= focus:
                gain -= growth.hurdle * variance
            if gain > best_gain:
                best_gain, best_size = gain, taken
                nodes[node, _FEATURE], nodes[node, _CUT] = feature, cut
                left, best_left = best_left, left
        if not best_size:
            continue
        if depth + 1 < growth.max_depth:
            _partition(codes[nodes[node, _FEATURE]], nodes[node, _CUT], own, spare)
        for k in range(width):
            means[count, k] = best_left[k] / best_size
            means[count + 1, k] = (means[node, k] * size - best_left[k]) / (size - best_size)
        nodes[node, _LEFT] = count
        nodes[count, _START], nodes[count + 1, _STOP] = start, stop
        nodes[count, _STOP] = nodes[count + 1, _START] = start + best_size
        nodes[count, _DEPTH] = nodes[count + 1, _DEPTH] = depth + 1
        count += 2
    return nodes[count - 1, _DEPTH]


@kernel
def _best_cut(
    codes: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    mean: np.ndarray,
    least: int,
    central: bool,
    counts: np.ndarray,
    sums: np.ndarray,
    used: np.ndarray,
    left: np.ndarray,
) -> tuple[float, int, int]:
    """The fall in squared error, the last code to go left, and how many rows do.

    Their sums are put in `left`. `central` discounts a gain the further its cut is from the median.
    The histograms `counts` and `sums` come, and are left, empty.
    """
    size, low, high = len(rows), MAX_BINS - 1, 0
    for row in rows:
        code = codes[row]
        counts[code] += 1.0
        sums[0, code] += targets[0, row]
        low, high = min(low, code), max(high, code)
    for k in range(1, len(targets)):
        for row in rows:
            sums[k, codes[row]] += targets[k, row]
    occupied = 0
    for code in range(low, high + 1):  # a small node leaves most bins empty
        used[occupied] = code
        occupied += counts[code] > 0
    best, cut, taken, through = 0.0, 0, 0.0, 0.0
    for i in range(occupied - 1):
        code, following, excess = used[i], used[i + 1], 0.0
        through += counts[code]
        for k in range(len(targets)):
            sums[k, following] += sums[k, code]
            excess += (sums[k, code] - through * mean[k]) ** 2
        gain = excess * size / (through * (size - through))
        if central:
            gain *= (4 * through * (size - through) / size**2) ** 4
        if gain > best and least <= through <= size - least:
            best, cut, taken = gain, (code + following - 1) // 2, through
            for k in range(len(targets)):
                left[k] = sums[k, code]
    for k in range(len(targets)):
        for i in range(occupied):
            counts[used[i]] = sums[k, used[i]] = 0.0
    return best, cut, int(taken)


@kernel
def _partition(codes: np.ndarray, cut: int, rows: np.ndarray, spare: np.ndarray) -> None:
    """Without a branch, which would be mispredicted for every other row."""
    kept = moved = np.uint64(0)
    for i in range(len(rows)):
        row = rows[i]
        right = np.uint64(codes[row] > cut)
        rows[kept] = spare[moved] = row
        kept, moved = kept + (np.uint64(1) - right), moved + right
    for j in range(moved):
        rows[kept + j] = spare[j]


@kernel
def _descend(
    codes: np.ndarray, rows: np.ndarray, nodes: np.ndarray, depth: int, leaves: np.ndarray
) -> None:
    """A level at a time for all rows, so that their look-ups overlap."""
    first, cut, left = codes[nodes[0, _FEATURE]], nodes[0, _CUT], nodes[0, _LEFT]
    for i in range(len(rows)):
        leaves[i] = left + (first[rows[i]] > cut)
    for _ in range(depth - 1):
        for i in range(len(rows)):
            node = leaves[i]
            right = codes[nodes[node, _FEATURE], rows[i]] > nodes[node, _CUT]
            leaves[i] = nodes[node, _LEFT] + right
