"""A partially directed graph under construction, on nodes 0..d-1, and Meek's rules."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations

Pair = tuple[int, int]
Rule = tuple[int, tuple[int, ...]]  # the rule's number, and the other nodes it rests on


class Pdag:
    def __init__(self, size: int, undirected: Iterable[Pair] = ()) -> None:
        self.parents: list[set[int]] = [set() for _ in range(size)]
        self.children: list[set[int]] = [set() for _ in range(size)]
        self.open: list[set[int]] = [set() for _ in range(size)]
        for a, b in undirected:
            self.open[a].add(b)
            self.open[b].add(a)

    def adjacent(self, a: int, b: int) -> bool:
        return b in self.open[a] or b in self.children[a] or b in self.parents[a]

    def remove(self, a: int, b: int) -> None:
        for one, other in (a, b), (b, a):
            for links in self.open, self.parents, self.children:
                links[one].discard(other)

    def orient(self, cause: int, effect: int) -> None:
        self.open[cause].discard(effect)
        self.open[effect].discard(cause)
        self.children[cause].add(effect)
        self.parents[effect].add(cause)

    def arrows(self) -> list[Pair]:
        return [(a, b) for a, children in enumerate(self.children) for b in sorted(children)]

    def lines(self) -> list[Pair]:
        return [(a, b) for a, others in enumerate(self.open) for b in sorted(others) if a < b]

    def reaches(self, start: int, goal: int) -> bool:
        """Whether a directed path leads from `start` to `goal`."""
        if not self.parents[goal]:
            return False
        seen, stack = {start}, [start]
        while stack:
            fresh = self.children[stack.pop()] - seen
            if goal in fresh:
                return True
            seen |= fresh
            stack.extend(fresh)
        return False

    def colliders(self) -> Iterator[tuple[int, int, int]]:
        """Every a -> b <- c whose ends are not adjacent."""
        for b, parents in enumerate(self.parents):
            for a, c in combinations(sorted(parents), 2):
                if not self.adjacent(a, c):
                    yield a, b, c

    def implied(self, doubtful: Callable[[int, int, int], bool] | None = None) -> dict[Pair, Rule]:
        """The arrows that one pass of Meek's (1995) four rules asks for, not yet applied.

        `doubtful(a, b, c)` marks unshielded triples that are not known to be non-colliders.
        """

        def passes(a: int, b: int, c: int) -> bool:
            return not self.adjacent(a, c) and not (doubtful and doubtful(a, b, c))

        def rule(a: int, b: int) -> Rule | None:
            if not self.parents[a] and not self.parents[b]:
                return None
            for c in sorted(self.parents[a]):
                if passes(c, a, b):
                    return 1, (c,)
            if between := self.children[a] & self.parents[b]:
                return 2, (min(between),)
            for c, d in combinations(sorted(self.open[a] & self.parents[b]), 2):
                if passes(c, a, d):
                    return 3, (c, d)
            for d in sorted(self.parents[b]):
                if self.adjacent(a, d):
                    for c in sorted(self.parents[d] & self.open[a]):
                        if passes(c, a, b):
                            return 4, (c, d)
            return None

        both_ways = (pair for a, b in self.lines() for pair in ((a, b), (b, a)))
        return {pair: found for pair in both_ways if (found := rule(*pair))}

    def extension(self) -> tuple[list[Pair], bool]:
        """Acyclic directions for the undirected edges, and whether they add no collider.

        Dor and Tarsi's (1992) method: peel off sinks whose open neighbours touch all the others.
        """
        left = set(range(len(self.open)))
        chosen: list[Pair] = []
        faithful = True

        def new_colliders(node: int) -> int:
            loose = self.open[node] & left
            others = loose | self.parents[node]
            return sum(a != b and not self.adjacent(a, b) for a in loose for b in others)

        while left:
            sinks = [v for v in sorted(left, reverse=True) if left.isdisjoint(self.children[v])]
            sink = next((v for v in sinks if not new_colliders(v)), None)
            if sink is None:
                faithful, sink = False, min(sinks, key=new_colliders)
            left.remove(sink)
            chosen += [(other, sink) for other in self.open[sink] & left]
        return chosen, faithful
