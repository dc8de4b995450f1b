"""Arrows for a skeleton, from knowledge, then colliders, then Meek's rules; never a cycle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from causalci.graph.pdag import Pair, Pdag
from causalci.search.colliders import Triples
from causalci.search.knowledge import Constraints
from causalci.search.skeleton import Skeleton

_MEEK = {
    1: "{c} -> {a}, and {a} is not a collider between {c} and {b}",
    2: "{a} -> {c} -> {b}, so the other direction would close a cycle",
    3: "{c} -> {b} <- {d}, and {a} is not a collider between {c} and {d}",
    4: "{c} -> {d} -> {b}, and {a} is not a collider between {c} and {b}",
}


@dataclass(frozen=True)
class Conflict:
    """A place where the tests disagree with each other or with the knowledge."""

    kind: str  # "knowledge", "residuals", "colliders", "cycle" or "rules"
    nodes: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message


class Orientation:
    """`reasons` has a sentence for each arrow, and for each edge left open by a conflict."""

    def __init__(self, skeleton: Skeleton, constraints: Constraints, names: Sequence[str]) -> None:
        self.names, self.constraints = names, constraints
        rows, columns = np.divmod(np.flatnonzero(skeleton.adjacent), len(names))
        self.pdag = Pdag(len(names), zip(rows.tolist(), columns.tolist()))
        self.reasons: dict[frozenset[int], str] = {}
        self.conflicts: list[Conflict] = []
        self._contested: set[frozenset[int]] = set()
        self._doubtful: set[tuple[int, ...]] = set()
        self._apply_knowledge(skeleton, rows, columns)

    def conflict(self, kind: str, nodes: Sequence[int], template: str) -> str:
        names = tuple(self.names[node] for node in nodes)
        self.conflicts.append(Conflict(kind, names, template.format(*names)))
        return self.conflicts[-1].message

    def direct(self, cause: int, effect: int, reason: str) -> bool:
        """Add the arrow unless it would close a cycle."""
        if self.pdag.reaches(effect, cause):
            return False
        self.pdag.orient(cause, effect)
        self.reasons.setdefault(frozenset((cause, effect)), reason)
        return True

    def _apply_knowledge(self, skeleton: Skeleton, rows: np.ndarray, columns: np.ndarray) -> None:
        required = self.constraints.required[rows, columns]
        for a, b in zip(rows[required].tolist(), columns[required].tolist()):
            self.direct(a, b, "the knowledge requires it")
        forced = self.constraints.forbidden[columns, rows] & ~required
        arrows = zip(rows[forced].tolist(), columns[forced].tolist())
        for a, b in sorted(arrows, key=lambda arrow: -skeleton.strength[arrow]):
            if not self.direct(a, b, self.constraints.why_not(b, a, self.names)):
                self.pdag.remove(a, b)
                skeleton.adjacent[a, b] = skeleton.adjacent[b, a] = False
                self.reasons[frozenset((a, b))] = self.conflict(
                    "knowledge",
                    (a, b),
                    "{0} and {1} are dependent, but the knowledge forbids {1} -> {0} and "
                    "{0} -> {1} would close a cycle, so the edge is dropped",
                )

    def apply_colliders(self, triples: Triples, verdict: np.ndarray | None = None) -> None:
        verdict = triples.verdict if verdict is None else verdict
        self._doubtful = set(zip(*triples.nodes[verdict >= 0].T.tolist()))
        chosen = np.flatnonzero(verdict > 0)
        chosen = chosen[
            np.argsort(triples.best[chosen, 1] - triples.best[chosen, 0], kind="stable")
        ]
        wanted: dict[Pair, tuple[list[int], list[int], float]] = {}
        for triple, votes, best in zip(
            triples.nodes[chosen].tolist(),
            triples.votes[chosen].tolist(),
            triples.best[chosen, 0].tolist(),
        ):
            a, b, c = triple
            if a in self.pdag.children[b] or c in self.pdag.children[b]:
                known = any(self.constraints.forbidden[end, b] for end in (a, c))
                known |= any(self.constraints.required[b, end] for end in (a, c))
                winner = "the knowledge overrides it" if known else "the residuals override it"
                message = "The data suggest the collider {0} -> {1} <- {2}; " + winner
                self.conflict("knowledge" if known else "residuals", triple, message)
            else:
                for end in a, c:
                    if frozenset((end, b)) not in self._contested:
                        wanted.setdefault((end, b), (triple, votes, best))
        for (cause, effect), (triple, (lacking, holding), best) in wanted.items():
            a, b, c = map(self.names.__getitem__, triple)
            if (effect, cause) in wanted:
                if cause < effect:
                    rival = wanted[effect, cause][0]
                    message = "The colliders {0} -> {1} <- {2} and {3} -> {4} <- {5} disagree"
                    hint = " about {1} -- {4}; the two may share a hidden cause"
                    self._contest(cause, effect, "colliders", triple + rival, message + hint)
            elif not self.direct(
                cause,
                effect,
                f"{a} -> {b} <- {c} is a collider: {b} is missing from {lacking} of the "
                f"{lacking + holding} sets found to separate {a} and {c} (largest p = {best:.3g})",
            ):
                message = "The collider {0} -> {1} <- {2} would close a cycle"
                self._contest(cause, effect, "cycle", triple, message)

    def apply_meek_rules(self) -> None:
        def doubtful(a: int, b: int, c: int) -> bool:
            return (min(a, c), b, max(a, c)) in self._doubtful

        while implied := {
            pair: rule
            for pair, rule in self.pdag.implied(doubtful).items()
            if frozenset(pair) not in self._contested
        }:
            for (a, b), (number, others) in implied.items():
                names = dict(zip("abcd", (self.names[node] for node in (a, b, *others))))
                if (b, a) in implied:
                    if a < b:
                        self._contest(
                            a, b, "rules", (a, b), "Meek's rules direct {0} -- {1} both ways"
                        )
                elif not self.direct(
                    a, b, f"{_MEEK[number].format(**names)} (Meek's rule {number})"
                ):
                    message = "Meek's rules ask for {0} -> {1}, which would close a cycle"
                    self._contest(a, b, "cycle", (a, b), message)

    def leave_open(self, a: int, b: int, reason: str | None) -> None:
        """Keep colliders and rules from directing this edge."""
        self._contested.add(frozenset((a, b)))
        if reason:
            self.reasons[frozenset((a, b))] = reason

    def _contest(self, a: int, b: int, kind: str, nodes: Sequence[int], template: str) -> None:
        self.leave_open(a, b, self.conflict(kind, nodes, template))
