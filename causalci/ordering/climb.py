"""Improve a causal order by moving one variable at a time. It sees scores, never data."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from causalci.ordering.rules import Rules

Score = Callable[[int, frozenset[int]], float]  # a variable and its earlier neighbours; low is good
RESTARTS = 3


def earlier_neighbours(
    order: Sequence[int], neighbours: Sequence[set[int]]
) -> list[frozenset[int]]:
    place = np.argsort(order).tolist()
    return [frozenset(u for u in near if place[u] < place[v]) for v, near in enumerate(neighbours)]


def best_order(
    score: Score, neighbours: Sequence[set[int]], rules: Rules, seed: int, start: Sequence[int] = ()
) -> list[int]:
    """Climb from `start` and from random orders, keeping the better parts of each result."""
    rng, size = np.random.default_rng(seed), len(neighbours)
    starts = [list(start)] * bool(start) + [rng.permutation(size).tolist() for _ in range(RESTARTS)]
    best, *rivals = (climb(score, neighbours, rules, rules.repaired(order)) for order in starts)
    for rival in rivals:
        best = _crossed(score, neighbours, rules, best, rival)
    return climb(score, neighbours, rules, best)


def climb(
    score: Score, neighbours: Sequence[set[int]], rules: Rules, order: list[int], gain: float = 1e-9
) -> list[int]:
    """Put each variable at its best place among its neighbours, until none gains by moving."""
    improved = True
    while improved:
        improved = False
        parents = earlier_neighbours(order, neighbours)
        for v in [v for v in order if neighbours[v]]:
            rest = [u for u in order if u != v]
            first = max((k + 1 for k in np.flatnonzero(rules.before[rest, v])), default=0)
            last = min(np.flatnonzero(rules.before[v, rest]), default=len(rest))
            passed = {u for u in rest[:first] if u in neighbours[v]}
            change, costs = 0.0, {first: score(v, frozenset(passed))}
            for k in range(first, last):
                if (u := rest[k]) in neighbours[v]:
                    passed.add(u)
                    change += score(u, parents[u] - {v}) - score(u, parents[u] | {v})
                    costs[k + 1] = change + score(v, frozenset(passed))
            now = max((k for k in costs if k <= order.index(v)), default=None)
            place = min(costs, key=costs.__getitem__)
            if first <= last and now is not None and costs[place] < costs[now] - gain:
                order, improved = [*rest[:place], v, *rest[place:]], True
                parents = earlier_neighbours(order, neighbours)
    return order


def _crossed(
    score: Score, neighbours: Sequence[set[int]], rules: Rules, best: list[int], rival: list[int]
) -> list[int]:
    """Adopt each connected group of the rival's reversals that scores better and adds no cycle."""
    ours, theirs = earlier_neighbours(best, neighbours), earlier_neighbours(rival, neighbours)
    differing = {v for v in best if ours[v] != theirs[v]}
    while differing:
        group, fresh = set(), {min(differing)}
        while fresh:
            group |= fresh
            fresh = {u for v in fresh for u in ours[v] ^ theirs[v]} - group
        differing -= group
        if sum(score(v, theirs[v]) - score(v, ours[v]) for v in sorted(group)) < -1e-9:
            mixed = [theirs[v] if v in group else ours[v] for v in range(len(ours))]
            before = rules.before.copy()
            for v, parents in enumerate(mixed):
                before[list(parents), v] = True
            order = replace(rules, before=before).repaired(best)
            if earlier_neighbours(order, neighbours) == mixed and rules.repaired(order) == order:
                best, ours = order, mixed
    return best
