"""The linear model: DirectLiNGAM's order, sparse regressions, and what non-normality decides."""

import math
from dataclasses import replace

import numpy as np

from causalci.numerics.entropy import mixed_negentropy
from causalci.ordering.linear import TWINS, LinearModel
from causalci.ordering.parents import ParentTests, pvalues_of
from causalci.search.lingam.structure import Problem, Structure

# An edge has two ends, and the order was chosen to make residuals look non-normal.
NORMAL_ALPHA = 0.003


def fit_linear(problem: Problem, mind_sensors: bool) -> Structure:
    model = LinearModel(problem.table.values, problem.rules)
    found, normality = _search(problem, model, mind_sensors)
    # Where the order was arbitrary, a forbidden arrow is better turned round than dropped.
    turned = [
        (a, b)
        for a, b in found.overruled
        if not problem.rules.forbidden[b, a]
        and min(_normality(model.residuals(b, [a, *found.parents[b]])), normality[a]) > NORMAL_ALPHA
    ]
    if turned:
        before = problem.rules.before.copy()
        before[tuple(np.transpose(turned)[::-1])] = True
        model.rules = replace(problem.rules, before=before)
        found, normality = _search(problem, model, mind_sensors)

    found.effects, names = {}, problem.table.names
    for b in found.order:
        if parents := sorted(found.parents[b]):
            weights, errors = (part.tolist() for part in model.effects(b, parents))
            found.effects.update(zip([(a, b) for a in parents], zip(weights, errors)))
    for a, b in found.edges:
        witness = min(a, b, key=normality.__getitem__)
        if normality[witness] > NORMAL_ALPHA:
            reason = (
                f"the noise of both looks normal (p = {normality[a]:.2g} and {normality[b]:.2g}), "
                "and a linear model then fits either direction"
            )
        elif _interchangeable(model, found, a, b):
            reason = "the two are so nearly copies that the data cannot say which is the cause"
        else:
            found.reasons[a, b] = (
                f"the {problem.measure.label} measure puts {names[a]} before {names[b]}, and the "
                f"noise of {names[witness]} is not normal (p = {normality[witness]:.2g}), so the "
                "direction can be identified"
            )
            continue
        found.open.add((a, b))
        found.reasons[a, b] = reason
    # An arbitrary order adds edges and colliders of its own, so these prove nothing here.
    found.settle(problem.rules, names, by_colliders=False)
    return found


def _search(
    problem: Problem, model: LinearModel, mind_sensors: bool
) -> tuple[Structure, list[float]]:
    order = model.find_order(problem.measure, problem.progress)
    earlier = {node: order[:place] for place, node in enumerate(order)}
    parents = [set(model.parents(node, earlier[node])) for node in range(len(order))]
    found = Structure(order, parents, model.residuals)
    sensors = model.sensors(order)
    if mind_sensors:
        _unlink_sensors(problem, model, found, sensors)
    if problem.test is not None:
        with problem.asking() as ask:
            tests = ParentTests(ask, problem.rules, problem.alpha, sensors)
            tests.revise(order, parents)
        found.pvalues = tests.pvalues
    forbidden = problem.rules.forbidden
    for b in order:
        if forbidden[earlier[b], b].any():
            found.overruled += [(a, b) for a in model.lasso(b, earlier[b]) if forbidden[a, b]]
    return found, [_normality(found.residuals(node)) for node in range(len(order))]


def _unlink_sensors(
    problem: Problem, model: LinearModel, found: Structure, sensors: np.ndarray
) -> None:
    """Keep a sensor as a parent only where its causes cannot do as well.

    Sensors that share a slight bend have correlated linear residuals, though no link. So one stays
    another's parent only if a nonlinear test finds them dependent given their causes.
    """
    if not sensors.any():
        return
    earlier = {node: found.order[:place] for place, node in enumerate(found.order)}
    plain = {v: [u for u in earlier[v] if not sensors[u]] for v in earlier}
    level, required = problem.alpha / len(sensors), problem.rules.required
    with problem.asking() as ask:
        for b in [v for v in found.order if sensors[[v, *found.parents[v]]].any()]:
            candidates = earlier[b]
            if model.bic(b, plain[b]) < model.bic(b, candidates) + math.log(model.n):
                candidates = plain[b]
            while True:
                parents = found.parents[b] = set(model.trimmed_parents(b, candidates))
                questions = [
                    (a, b, sorted({*model.parents(a, plain[a]), *model.parents(b, plain[b])}))
                    for a in sorted(parents)
                    if sensors[a] and sensors[b] and not required[a, b]
                ]
                idle = [q[0] for q, p in zip(questions, pvalues_of(ask, questions)) if p > level]
                if not idle:
                    break
                candidates = [a for a in candidates if a not in idle]


def _normality(residuals: np.ndarray) -> float:
    spread = math.sqrt(residuals @ residuals / len(residuals))
    if spread < 1e-4:  # nothing but rounding is left
        return 1.0
    single = residuals.astype(np.float32)
    return max(math.exp(-len(single) * mixed_negentropy(single, single, 1 / spread, 0.0)), 1e-300)


def _interchangeable(model: LinearModel, found: Structure, a: int, b: int) -> bool:
    """Whether a and b are near-copies that fit as well with their parts exchanged."""
    shared, own = sorted(found.parents[a]), sorted(found.parents[b] - {a})
    if abs(model.correlation[a, b]) < TWINS or own not in ([], shared):
        return False
    ours, swapped = (
        model.fit(first, shared)[1] * model.fit(second, [first, *own])[1]
        for first, second in ((a, b), (b, a))
    )
    return model.n * math.log(swapped / ours) < 2 and model.lead(a, b, shared) < 1
