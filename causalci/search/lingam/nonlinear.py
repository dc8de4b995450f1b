"""The nonlinear additive-noise model: candidate edges, the best order, then tests of parents."""

from functools import cache
from typing import Any

import numpy as np

from causalci.ordering.climb import best_order, climb, earlier_neighbours
from causalci.ordering.measures import Entropy
from causalci.ordering.mechanisms import SEARCH_ROWS, VERDICT_ROWS, Mechanisms
from causalci.ordering.parents import ParentTests
from causalci.ordering.sensors import find_sensors
from causalci.search.limits import patience_for
from causalci.search.lingam.structure import Problem, Structure
from causalci.search.residual_arrows import judge_edges
from causalci.search.skeleton import Clock, Search, find_skeleton_despite

DEPTH = 2  # deeper sets cost much, and the tests of parents remove what they would
SENSOR_DEPTH = 5  # only all of their causes together separate two sensors
ROUNDS = 3


def fit_nonlinear(problem: Problem, regressor: Any) -> Structure:
    table, rules, alpha = problem.table, problem.rules, problem.alpha
    search = Mechanisms(table, regressor, problem.seed, SEARCH_ROWS)
    sensors = find_sensors(table, rules)
    possible = ~(rules.forbidden & rules.forbidden.T) & ~np.eye(len(sensors), dtype=bool)
    required = rules.required | rules.required.T

    depth = SENSOR_DEPTH if sensors.any() else DEPTH

    def allowed(node: int, earlier: frozenset[int]) -> frozenset[int]:
        return frozenset(rules.possible(node, list(earlier)))

    @cache
    def entropy(node: int, earlier: frozenset[int]) -> float:
        problem.progress.advance()
        return search.score(node, allowed(node, earlier))

    @cache
    def dependence(node: int, earlier: frozenset[int]) -> float:
        parents = sorted(allowed(node, earlier))
        residuals = search.residuals(node, parents)
        if not parents or residuals.std() < 1e-5:
            return 0.0
        causes = search.table.values[parents]
        causes = (causes - causes.mean(axis=1, keepdims=True)) / (
            causes.std(axis=1)[:, None] + 1e-300
        )
        return float(problem.measure.dependence(residuals / residuals.std(), causes).sum())

    with problem.asking() as ask:
        clock = Clock(problem.progress)
        settings = Search(alpha, depth, problem.oracle.cheap, clock, patience_for(table))
        skeleton, _ = find_skeleton_despite(sensors, ask, possible, required, settings)
        neighbours = [set(np.flatnonzero(row).tolist()) for row in skeleton.adjacent]
        problem.progress.stage("Ordering", 0)
        tests = ParentTests(ask, rules, alpha, sensors)
        order: list[int] = []
        for _ in range(ROUNDS):
            order = best_order(entropy, neighbours, rules, problem.seed, order)
            if not isinstance(problem.measure, Entropy):
                order = climb(dependence, neighbours, rules, order)
            earlier = earlier_neighbours(order, neighbours)
            parents = [set(allowed(v, near)) for v, near in enumerate(earlier)]
            tests.revise(order, parents)
            # An edge found only now was given whichever direction the order happened to have.
            fresh = [(a, b) for b in order for a in parents[b] - neighbours[b]]
            for a, b in fresh:
                neighbours[a].add(b)
                neighbours[b].add(a)
            if not fresh:
                break

    whole = Mechanisms(table, regressor, problem.seed, table.n_rows)
    found = Structure(order, parents, whole.residuals, tests.pvalues)
    found.overruled = [(a, b) for b in order for a in earlier[b] if rules.forbidden[a, b]]
    mechanisms = Mechanisms(table, regressor, problem.seed, VERDICT_ROWS)
    families = [frozenset(family) for family in parents]
    for (a, b), verdict in judge_edges(mechanisms, families, found.edges, problem.progress):
        found.reasons[a, b] = verdict.reason(table.names[a], table.names[b])
        if not verdict.decided:
            found.open.add((a, b))
    found.settle(rules, table.names, by_colliders=True)
    return found
