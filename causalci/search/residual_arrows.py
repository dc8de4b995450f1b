"""Arrows for PC's skeleton from the independence of regression residuals."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import takewhile

import numpy as np

from causalci.graph.pdag import Pair, Pdag
from causalci.oracle.oracle import Oracle
from causalci.ordering.climb import best_order, earlier_neighbours
from causalci.ordering.mechanisms import SEARCH_ROWS, VERDICT_ROWS, Mechanisms, Verdict
from causalci.ordering.rules import Rules
from causalci.progress import Progress
from causalci.search.colliders import Triples
from causalci.search.orientation import Orientation
from causalci.search.skeleton import Clock
from causalci.workers import single_threaded_blas


def orient_by_residuals(
    arrows: Orientation, triples: Triples, oracle: Oracle, clock: Clock
) -> Orientation:
    """Direct what the residuals decide; colliders and Meek's rules then take the rest.

    If the time runs out, `arrows` comes back as it was.
    """
    untouched, arrows = arrows, deepcopy(arrows)
    table, names, pdag = oracle.table, arrows.names, arrows.pdag
    categorical = set(np.flatnonzero(table.levels).tolist())
    fixed = _keep_categorical_edges(arrows, triples, categorical)
    neighbours = [
        set()
        if v in categorical
        else (pdag.open[v] | pdag.parents[v] | pdag.children[v]) - categorical
        for v in range(len(names))
    ]
    directed = np.zeros_like(arrows.constraints.required)
    for edge in pdag.arrows():
        directed[edge] = True
    rules = Rules(directed, arrows.constraints.forbidden, directed)

    search = Mechanisms(table, "adaptive", oracle.random_state, SEARCH_ROWS)

    def score(node: int, parents: frozenset[int]) -> float:
        return search.score(node, parents | fixed[node]) if clock.tick(1) else 0.0

    with single_threaded_blas():
        clock.progress.stage("Ordering by residuals", 0)
        order = best_order(score, neighbours, rules, oracle.random_state)
        parents = [near | fixed[v] for v, near in enumerate(earlier_neighbours(order, neighbours))]
        edges = [(a, b) for b in order for a in sorted(parents[b] & pdag.open[b] - categorical)]
        mechanisms = Mechanisms(table, "adaptive", oracle.random_state, VERDICT_ROWS)
        judged = judge_edges(mechanisms, parents, edges, clock.progress)
        verdicts = dict(takewhile(lambda _: clock.tick(0), judged))
    if clock.expired:
        return untouched
    for (a, b), verdict in verdicts.items():
        if verdict.decided:
            arrows.direct(a, b, verdict.reason(names[a], names[b]))
        elif verdict.reversed.checks_decide:
            arrows.direct(b, a, verdict.reversed.reason(names[b], names[a]))
    arrows.apply_colliders(triples, _second_opinion(triples, parents, categorical, pdag))
    arrows.apply_meek_rules()
    for (a, b), verdict in verdicts.items():
        if b in pdag.open[a]:
            reason = f"no collider or rule decides it, and {verdict.reason(names[a], names[b])}"
            arrows.reasons.setdefault(frozenset((a, b)), reason)
    return arrows


def _second_opinion(
    triples: Triples, parents: Sequence[frozenset[int]], categorical: set[int], pdag: Pdag
) -> np.ndarray:
    """The tests' verdicts, made doubtful where the best-fitting order disagrees with them.

    The order settles a doubtful triple only next to an arrow, as elsewhere it may be arbitrary.
    """
    verdicts = triples.verdict.copy()
    for t, (a, b, c) in enumerate(triples.nodes.tolist()):
        if categorical.isdisjoint((a, b, c)) and (verdicts[t] or pdag.parents[b] & {a, c}):
            fitted = 1 if {a, c} <= parents[b] else -1
            verdicts[t] = np.sign(verdicts[t] + fitted)
    return verdicts


def judge_edges(
    mechanisms: Mechanisms, parents: Sequence[frozenset[int]], edges: list[Pair], progress: Progress
) -> Iterator[tuple[Pair, Verdict]]:
    """Each edge against its reverse, given the parents of both ends that are not downstream."""
    dag = Pdag(len(parents))
    for effect, causes in enumerate(parents):
        for cause in causes:
            dag.orient(cause, effect)
    progress.stage("Judging arrows", len(edges))
    for a, b in edges:
        others = {c for c in parents[b] - {a} if not dag.reaches(a, c)}
        yield (a, b), mechanisms.judge(a, b, parents[a] | others)
        progress.advance()


def _keep_categorical_edges(
    arrows: Orientation, triples: Triples, categorical: set[int]
) -> list[frozenset[int]]:
    """Give them plain PC's directions. Returns the categorical causes that each node may have."""
    if not categorical:
        return [frozenset()] * len(arrows.names)
    plain = deepcopy(arrows)
    plain.apply_colliders(triples)
    plain.apply_meek_rules()
    for a, b in plain.pdag.arrows():
        if {a, b} & categorical:
            arrows.direct(a, b, plain.reasons[frozenset((a, b))])
    for a, b in plain.pdag.lines():
        if {a, b} & categorical:
            arrows.leave_open(a, b, plain.reasons.get(frozenset((a, b))))
    pdag = arrows.pdag
    return [frozenset((up | loose) & categorical) for up, loose in zip(pdag.parents, pdag.open)]
