"""The conditioning sets of a pair, likeliest separators first.

The sets of one size are numbered in slots: even slots draw from x's neighbours and odd ones from
y's, each in colexicographic order. Any range of slots can be listed without keeping state.
"""

import numpy as np

from causalci.numerics.jit import kernel

RANKED = 8  # neighbours sorted by promise; sorting the rest would cost more than testing them


class Neighbourhoods:
    """A frozen graph. `strength` says how strongly each two variables depend on each other."""

    def __init__(self, adjacent: np.ndarray, strength: np.ndarray) -> None:
        self.adjacent, self.strength = adjacent.copy(), strength
        self.degree = adjacent.sum(axis=1)
        self.start = np.concatenate([[0], np.cumsum(self.degree)])
        self.members = (np.flatnonzero(adjacent) % len(adjacent)).astype(np.int32)

    def counts(self, x: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
        """(2, pairs): how many sets of this size each end's other neighbours have."""
        counts = np.empty((2, len(x)), dtype=np.int64)
        _count_sets(self.adjacent, self.degree, x, y, size, counts)
        return counts

    def blocks(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each edge's block, and each block's nodes: those on other paths between its two ends."""
        import networkx as nx

        found = list(nx.biconnected_components(nx.Graph(np.argwhere(self.adjacent).tolist())))
        members = np.zeros((len(found), len(self.adjacent)), dtype=bool)
        for row, nodes in zip(members, found):
            row[list(nodes)] = True
        return np.array([(members[:, a] & members[:, b]).argmax() for a, b in zip(x, y)]), members

    def sets(
        self, x: np.ndarray, y: np.ndarray, size: int, first: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The distinct sets in slots first..stop-1 of each pair, and the pair that owns each."""
        if size == 0:
            return np.arange(len(x), dtype=np.int32), np.empty((len(x), 0), dtype=np.int32)
        low, high = np.array([(first + 1) // 2, first // 2]), self.counts(x, y, size)
        room = _cut_off(low, high, stop)
        owner, given = np.empty(room, dtype=np.int32), np.empty((room, size), dtype=np.int32)
        graph = self.adjacent, self.strength, self.start, self.members
        used = _list_sets(*graph, x, y, low, high, owner, given)
        return owner[:used], given[:used]

    def sets_in_order(
        self, x: np.ndarray, y: np.ndarray, size: int, first: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same with each pair's sets slot by slot, where `sets` lists x's before y's."""
        slots = [self.sets(x, y, size, slot, slot + 1) for slot in range(first, stop)]
        owner, given = (np.concatenate(parts) for parts in zip(*slots))
        order = np.argsort(owner, kind="stable")
        return owner[order], given[order]


@kernel
def _choose(n: int, k: int) -> float:
    count = 1.0
    for i in range(k):
        count = count * (n - i) / (i + 1)
    return count


@kernel
def _count_sets(
    adjacent: np.ndarray,
    degree: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    size: int,
    out: np.ndarray,
) -> None:
    for q in range(len(x)):
        for side in range(2):
            others = degree[y[q] if side else x[q]] - adjacent[x[q], y[q]]
            out[side, q] = int(min(_choose(others, size), 1e15) + 0.5)


@kernel
def _cut_off(low: np.ndarray, high: np.ndarray, stop: int) -> int:
    """Lower each end's count to the slot `stop`; returns how many sets that leaves."""
    room = 0
    for side in range(2):
        for q in range(high.shape[1]):
            high[side, q] = min(high[side, q], (stop + 1 - side) // 2)
            room += max(high[side, q] - low[side], 0)
    return room


@kernel
def _list_sets(
    adjacent: np.ndarray,
    strength: np.ndarray,
    start: np.ndarray,
    members: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    owner: np.ndarray,
    given: np.ndarray,
) -> int:
    size, used = given.shape[1], 0
    pool, promise = np.empty(len(adjacent), np.int32), np.empty(len(adjacent), np.float32)
    picks = np.empty(size + 1, np.int64)
    for pair in range(len(x)):
        for side in range(2):
            if high[side, pair] <= low[side]:
                continue
            own, other = (y[pair], x[pair]) if side else (x[pair], y[pair])
            count = 0
            for m in range(start[own], start[own + 1]):
                pool[count] = members[m]
                promise[count] = min(strength[own, members[m]], strength[other, members[m]])
                count += members[m] != other
            for place in range(min(RANKED, count, size + high[side, pair] - 1)):
                best, top = place, promise[place]
                for m in range(place + 1, count):
                    if promise[m] > top:
                        best, top = m, promise[m]
                pool[place], pool[best] = pool[best], pool[place]
                promise[best] = promise[place]
            rank = float(low[side])
            for j in range(size - 1, -1, -1):
                picks[j] = j
                while _choose(picks[j] + 1, j + 1) <= rank:
                    picks[j] += 1
                rank -= _choose(picks[j], j + 1)
            picks[size] = count + 1
            for _ in range(low[side], high[side, pair]):
                repeats = side == 1
                for j in range(size):
                    node, place = pool[picks[j]], j
                    repeats = repeats and adjacent[other, node]
                    while place > 0 and given[used, place - 1] > node:
                        given[used, place] = given[used, place - 1]
                        place -= 1
                    given[used, place] = node
                owner[used] = pair
                used += not repeats
                j = 0
                while picks[j] + 1 == picks[j + 1]:
                    picks[j] = j
                    j += 1
                picks[j] += 1
    return used
