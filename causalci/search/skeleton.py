"""PC-stable's search for adjacencies. It sees p-values, never data."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from causalci.numerics.jit import kernel
from causalci.oracle.agenda import Ask
from causalci.progress import Progress
from causalci.search.subsets import Neighbourhoods

MAX_BATCH = 1 << 20
ROUND = 2048  # tests enough to make a round's fixed cost small
NEARLY_DONE = 64  # sets a variable; sparse graphs leave fewer when patience ends, dense ones more
IN_TURN = 12  # a pair's first slots, whose sets often separate it, are tried one after another


@dataclass
class Clock:
    """Shows progress and enforces the time limit."""

    progress: Progress
    deadline: float = np.inf
    expired: bool = False

    def tick(self, tests: int) -> bool:
        self.progress.advance(tests)
        self.expired = time.monotonic() > self.deadline
        return not self.expired


@dataclass(frozen=True)
class Search:
    """`patience(depth)` fruitless tests end a depth; each removal forgives half as many."""

    alpha: float
    max_depth: int
    cheap: bool
    clock: Clock
    patience: Callable[[int], float] | None = None

    @property
    def exhaustive(self) -> bool:
        return self.patience is None


@dataclass
class Level:
    """For each pair searched at one depth, its largest p-value (-1 if none) and that set."""

    x: np.ndarray
    y: np.ndarray
    pvalue: np.ndarray
    given: np.ndarray


@dataclass
class Skeleton:
    adjacent: np.ndarray
    strength: np.ndarray
    pvalue: np.ndarray  # the largest so far of each pair x < y; -1 if none was answered
    depth: np.ndarray  # the size of the set behind `pvalue`
    levels: list[Level] = field(default_factory=list)
    unanswered: int = 0
    shortened: list[int] = field(default_factory=list)  # depths left before every set was tried

    def deciding(self, pairs: list[tuple[int, int]]) -> list[tuple[float, list[int]] | None]:
        """Each pair's largest p-value with its set: what removed the edge, or came closest."""
        x, y = np.sort(np.array(pairs, dtype=int).reshape(-1, 2), axis=1).T
        pvalues, depths, size = self.pvalue[x, y], self.depth[x, y], len(self.adjacent)
        sets: list[list[int]] = [[] for _ in pairs]
        for depth, level in enumerate(self.levels[1:], 1):
            if (wanted := np.flatnonzero(depths == depth)).size:
                rows = np.searchsorted(level.x * size + level.y, x[wanted] * size + y[wanted])
                for i, given in zip(wanted.tolist(), level.given[rows].tolist()):
                    sets[i] = given
        return [None if p < 0 else (p, given) for p, given in zip(pvalues.tolist(), sets)]


def find_skeleton(ask: Ask, possible: np.ndarray, required: np.ndarray, search: Search) -> Skeleton:
    """Remove each `possible` edge that some set separates. `required` ones are tested but stay."""
    shape, alpha, clock = possible.shape, search.alpha, search.clock
    skeleton = Skeleton(
        possible.copy(), np.zeros(shape, np.float32), np.full(shape, -1.0), np.zeros(shape, np.int8)
    )
    x, y = (part.astype(np.int32) for part in np.nonzero(np.triu(possible, 1)))
    # Knowledge may have cut a path that the data still follow.
    on_paths = not search.exhaustive and 2 * len(x) == shape[0] * (shape[0] - 1)
    for depth in range(search.max_depth + 1):
        level = Level(x, y, np.full(len(x), -1.0), np.empty((len(x), depth), dtype=np.int32))
        if depth == 0:
            clock.progress.stage("Depth 0", len(x))
            statistics, pvalues = ask(x, y, level.given)
            _record_strength(x, y, statistics, pvalues, skeleton.strength)
            level.pvalue = np.nan_to_num(pvalues, nan=-1.0)
            skeleton.unanswered += int((level.pvalue < 0).sum())
        elif not _search_level(ask, skeleton, level, search, on_paths):
            break
        skeleton.levels.append(level)
        matrices = skeleton.adjacent, skeleton.pvalue, skeleton.depth
        _close_level(x, y, level.pvalue, depth, alpha, required, *matrices)
        if clock.expired or (level.pvalue < 0).all():
            break
        x, y = x[level.pvalue <= alpha], y[level.pvalue <= alpha]
        if skeleton.shortened[-2:] == [depth - 1, depth] and len(x) == len(skeleton.levels[-2].x):
            break  # two depths in a row were given up without removing an edge
    return skeleton


def find_skeleton_despite(
    sensors: np.ndarray, ask: Ask, possible: np.ndarray, required: np.ndarray, search: Search
) -> tuple[Skeleton, Ask]:
    """`find_skeleton`, where a sensor may separate two variables only if it is tied to both.

    Otherwise it merely stands in for its cause, and would hide that cause's edges. A first search
    without sensors in any set finds the ties. Also returns `ask` with the restriction.
    """
    if not sensors.any():
        return find_skeleton(ask, possible, required, search), ask

    def restricted(tied: np.ndarray) -> Ask:
        def ask_some(
            x: np.ndarray, y: np.ndarray, given: np.ndarray, enough: float | None = None
        ) -> tuple[Any, Any]:
            between = tied[x[:, None], given] & tied[y[:, None], given]
            fair = (between | ~sensors[given] | (given < 0)).all(axis=1)
            answers = np.full((2, len(x)), np.nan)
            answers[:, fair] = ask(x[fair], y[fair], given[fair], enough)
            return answers[0], answers[1]

        return ask_some

    tied = find_skeleton(restricted(np.zeros_like(possible)), possible, required, search).adjacent
    return find_skeleton(restricted(tied), possible, required, search), restricted(tied)


def _search_level(
    ask: Ask, skeleton: Skeleton, level: Level, search: Search, on_paths: bool
) -> bool:
    """Test every pair's sets in rounds, dropping pairs as they separate; False if none has any.

    The rounds do not depend on timing or workers, so neither does the set recorded for a pair.
    """
    depth, alpha, clock = level.given.shape[1], search.alpha, search.clock
    frozen = Neighbourhoods(skeleton.adjacent, skeleton.strength)
    counts = frozen.counts(level.x, level.y, depth)
    live, first = np.flatnonzero(counts[0] | counts[1]), 0
    if not live.size:
        return False
    clock.progress.stage(f"Depth {depth}, {len(live):,} edges", counts.sum(dtype=float))
    fruitless = 0.0
    if on_paths:
        block, members = frozen.blocks(level.x, level.y)
    while live.size and not clock.expired:
        if search.patience and fruitless > search.patience(depth):
            left = np.maximum(counts[:, live] - first // 2, 0).sum(dtype=float)
            if skeleton.shortened or left > NEARLY_DONE * len(skeleton.adjacent):
                skeleton.shortened.append(depth)
                break
        stop = first + _width(search, depth, first, len(live))
        in_turn = first < IN_TURN and not search.cheap
        listing = frozen.sets_in_order if in_turn else frozen.sets
        owner, given = listing(level.x[live], level.y[live], depth, first, stop)
        pairs = live[owner]
        if on_paths:
            useful = members[block[pairs, None], given].all(axis=1)
            pairs, given = pairs[useful], given[useful]
            clock.progress.advance(len(useful) - len(pairs))
        pvalues = ask(level.x[pairs], level.y[pairs], given, alpha if in_turn else None)[1]
        skeleton.unanswered += _keep_best(pairs, given, pvalues, alpha, level.pvalue, level.given)
        if search.patience:
            fruitless += np.count_nonzero(pvalues >= 0)
            fruitless = max(
                0, fruitless - np.count_nonzero(pvalues > alpha) * search.patience(depth) / 2
            )
        kept, spared = _drop_finished(live, level.pvalue, counts, alpha, stop)
        clock.progress.advance(spared)
        live, first = live[:kept], stop
    return True


def _width(search: Search, depth: int, first: int, pairs: int) -> int:
    """A round's slots. Wide rounds need few hand-overs, but past `IN_TURN` they waste tests."""
    if search.cheap:
        width = max(3 * first, ROUND // pairs)
    else:
        tests = min(ROUND, search.patience(depth) / 4) if search.patience else ROUND
        width = max(first // 4, min(IN_TURN - first, int(tests / pairs)))
    return max(1, min(width, MAX_BATCH // pairs))


@kernel
def _record_strength(
    x: np.ndarray, y: np.ndarray, statistics: np.ndarray, pvalues: np.ndarray, out: np.ndarray
) -> None:
    for q in range(len(x)):
        if pvalues[q] < 0.5:
            strength = -np.log(max(pvalues[q], 1e-300))
            if abs(statistics[q]) < np.inf:  # ranks pairs whose p-values tie at their floor
                strength += np.log1p(abs(statistics[q]))
            out[x[q], y[q]] = out[y[q], x[q]] = strength


@kernel
def _keep_best(
    pairs: np.ndarray,
    given: np.ndarray,
    pvalues: np.ndarray,
    alpha: float,
    best: np.ndarray,
    best_given: np.ndarray,
) -> int:
    unanswered = 0
    for q in range(len(pairs)):
        if best[pairs[q]] > alpha:
            continue
        unanswered += pvalues[q] != pvalues[q]
        if pvalues[q] > best[pairs[q]]:
            best[pairs[q]] = pvalues[q]
            for j in range(given.shape[1]):
                best_given[pairs[q], j] = given[q, j]
    return unanswered


@kernel
def _drop_finished(
    live: np.ndarray, best: np.ndarray, counts: np.ndarray, alpha: float, stop: int
) -> tuple[int, float]:
    """Move the pairs with work left to the front; counts them, and the tests that were spared."""
    kept, spared = 0, 0.0
    for pair in live:
        if best[pair] > alpha:
            spared += max(counts[0, pair] - stop // 2, 0) + max(counts[1, pair] - stop // 2, 0)
        elif 2 * max(counts[0, pair], counts[1, pair]) > stop:
            live[kept] = pair
            kept += 1
    return kept, spared


@kernel
def _close_level(
    x: np.ndarray,
    y: np.ndarray,
    best: np.ndarray,
    depth: int,
    alpha: float,
    required: np.ndarray,
    adjacent: np.ndarray,
    pvalue: np.ndarray,
    depths: np.ndarray,
) -> None:
    for q in range(len(x)):
        a, b = x[q], y[q]
        if best[q] > pvalue[a, b]:
            pvalue[a, b], depths[a, b] = best[q], depth
        if best[q] > alpha and not required[a, b]:
            adjacent[a, b] = adjacent[b, a] = False
