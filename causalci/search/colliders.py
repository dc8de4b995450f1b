"""Which unshielded triples a - b - c are colliders."""

from dataclasses import dataclass

import numpy as np

from causalci.citests.base import Batch
from causalci.numerics.jit import kernel
from causalci.ordering.parents import pvalues_of
from causalci.search.skeleton import MAX_BATCH, Search, Skeleton
from causalci.search.subsets import Neighbourhoods

RULES = ("majority", "conservative", "maxp", "sepset")
# Sets are retested size by size while a pair's total stays within this. Their number doubles with
# each neighbour, and the large ones add little but weak tests.
RETESTS = 64


@dataclass
class Triples:
    """Unshielded triples, with the separating sets of a and c that lack b (0) and hold b (1)."""

    nodes: np.ndarray  # (triples, 3)
    votes: np.ndarray  # (triples, 2): how many sets separate
    best: np.ndarray  # (triples, 2): the largest p-value of any set
    rule: str

    @property
    def verdict(self) -> np.ndarray:
        """1 for a collider, -1 for a non-collider, 0 where the sets disagree or none is known."""
        lacking, holding = self.votes.T
        if self.rule == "conservative":
            return np.sign(lacking) - np.sign(holding)
        if self.rule == "maxp":
            return np.sign(self.best[:, 0] - self.best[:, 1]) * (lacking + holding > 0)
        return np.sign(lacking - holding)


def judge_triples(ask: Batch, skeleton: Skeleton, rule: str, search: Search) -> Triples:
    alpha, clock = search.alpha, search.clock
    graph = Neighbourhoods(skeleton.adjacent, skeleton.strength)
    nodes = np.empty((int((graph.degree * (graph.degree - 1) // 2).sum()), 3), dtype=np.int32)
    start = np.empty(len(nodes) + 1, dtype=np.int64)
    n_pairs = _list_triples(graph.adjacent, graph.start, graph.members, nodes, start)
    start, nodes = start[: n_pairs + 1], nodes[: start[n_pairs]]
    a, c = nodes[start[:-1], 0], nodes[start[:-1], 2]
    triples = Triples(nodes, np.zeros((len(nodes), 2), dtype=int), np.zeros((len(nodes), 2)), rule)
    separated = np.zeros(n_pairs, dtype=bool)

    def count(pairs: np.ndarray, given: np.ndarray, pvalues: np.ndarray) -> None:
        _tally(pairs, given, pvalues, alpha, start, nodes, triples.votes, triples.best)
        separated[pairs[pvalues > alpha]] = True

    # A pair that knowledge kept apart has no recorded set, so one must be searched for.
    recorded = skeleton.pvalue[a, c] > alpha
    brief = rule == "majority" and not search.exhaustive
    spent = np.full(n_pairs, RETESTS if rule == "sepset" or brief else 0)
    live = np.arange(n_pairs)
    for size in range(search.max_depth + 1):
        counts = graph.counts(a[live], c[live], size).sum(axis=0)
        spent[live] += counts
        wanted = (counts > 0) & ((spent[live] <= RETESTS) | ~(recorded | separated)[live])
        live, counts = live[wanted], counts[wanted]
        if not live.size or clock.expired:
            break
        clock.progress.stage(f"Colliders, depth {size}", counts.sum(dtype=float))
        todo, first = live, 0
        while todo.size and not clock.expired:
            stop = first + max(2 * RETESTS, min(first, MAX_BATCH // len(todo)))
            owner, given = graph.sets(a[todo], c[todo], size, first, stop)
            count(todo[owner], given, ask(a[todo[owner]], c[todo[owner]], given)[1])
            more = 2 * graph.counts(a[todo], c[todo], size).max(axis=0) > stop
            todo, first = todo[more & ~separated[todo]], stop

    fallback = np.flatnonzero(recorded & ~separated)
    found = skeleton.deciding(list(zip(a[fallback].tolist(), c[fallback].tolist())))
    given = np.full((len(fallback), len(skeleton.levels)), -1, dtype=np.int32)
    for row, test in zip(given, found):
        assert test is not None
        row[: len(test[1])] = test[1]
    count(fallback, given, skeleton.pvalue[a[fallback], c[fallback]])
    if brief:
        _add_middles(ask, triples, start, fallback, given, search)
    return triples


def _add_middles(
    ask: Batch,
    triples: Triples,
    start: np.ndarray,
    pairs: np.ndarray,
    sets: np.ndarray,
    search: Search,
) -> None:
    """In place of all retests: does the recorded set still separate once the middle is added?"""
    questions = {}
    for pair, row in zip(pairs.tolist(), sets):
        given = row[row >= 0].tolist()
        for t in range(start[pair], start[pair + 1]):
            a, b, c = triples.nodes[t].tolist()
            if b not in given and len(given) < search.max_depth:
                questions[t] = a, c, [*given, b]
    search.clock.progress.stage("Colliders", len(questions))
    pvalues = np.array(pvalues_of(ask, list(questions.values()), untestable=0.0))
    rows = np.array(list(questions), dtype=int)[pvalues > search.alpha]
    triples.votes[rows, 1] += 1
    triples.best[rows, 1] = pvalues[pvalues > search.alpha]


@kernel
def _list_triples(
    adjacent: np.ndarray, first: np.ndarray, members: np.ndarray, out: np.ndarray, start: np.ndarray
) -> int:
    """List the triples grouped by their ends; `start` marks where each pair's group begins."""
    used = n_pairs = 0
    seen = np.full(len(adjacent), -1)
    for a in range(len(adjacent)):
        for middle in members[first[a] : first[a + 1]]:
            for c in members[first[middle] : first[middle + 1]]:
                if c > a and not adjacent[a, c] and seen[c] != a:
                    seen[c], start[n_pairs] = a, used
                    n_pairs += 1
                    for b in members[first[a] : first[a + 1]]:
                        if adjacent[c, b]:
                            out[used, 0], out[used, 1], out[used, 2] = a, b, c
                            used += 1
    start[n_pairs] = used
    return n_pairs


@kernel
def _tally(
    pairs: np.ndarray,
    given: np.ndarray,
    pvalues: np.ndarray,
    alpha: float,
    start: np.ndarray,
    nodes: np.ndarray,
    votes: np.ndarray,
    best: np.ndarray,
) -> None:
    for q in range(len(pairs)):
        if pvalues[q] > alpha:
            for t in range(start[pairs[q]], start[pairs[q] + 1]):
                holds = 0
                for j in range(given.shape[1]):
                    holds |= given[q, j] == nodes[t, 1]
                votes[t, holds] += 1
                best[t, holds] = max(best[t, holds], pvalues[q])
