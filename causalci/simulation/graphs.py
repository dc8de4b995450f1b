"""Data from a known causal graph."""

from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
import pandas as pd

from causalci import parameters
from causalci.graph.graph import CausalGraph
from causalci.simulation.shapes import SHAPES, pick, unit

FAMILIES = ("gaussian", "non_gaussian", "nonlinear", "mixed", "interacting", "rounded", "sensors")


class Simulation(NamedTuple):
    data: pd.DataFrame
    graph: CausalGraph


def simulate(
    family: str = "nonlinear",
    n: int = 1000,
    d: int = 10,
    degree: float = 2.0,
    random_state: int | None = 0,
    graph: CausalGraph | None = None,
) -> Simulation:
    """`n` rows from `graph`, or from a random DAG with `d` nodes and mean degree `degree`.

    gaussian, non_gaussian: linear effects, with normal or other noise.
    nonlinear: a sum of curves of the parents, plus normal noise.
    mixed: nonlinear, with about 40% of the variables categorical.
    interacting: nonlinear, with products of parents as well.
    rounded: nonlinear, and recorded to the nearest quarter of a standard deviation.
    sensors: non_gaussian, plus two almost noise-free sensors of each of the first d/4 variables.

    Columns are standardised and shuffled, so neither variance nor position shows the order.
    """
    parameters.one_of("family", family, FAMILIES)
    parameters.whole("n", n, 2)
    parameters.whole("d", d, 2)
    parameters.between("degree", degree, -1e-9, np.inf)
    d = d if graph is None else len(graph.nodes)
    rng = np.random.default_rng([FAMILIES.index(family), n, d, parameters.seed_from(random_state)])
    names = [f"v{i}" for i in rng.permutation(d)]
    known: dict[str, list[str]] = {}
    if graph is not None:
        arrows = sorted(graph.to_dag().directed_edges)
        known = {node: [a for a, b in arrows if b == node] for node in graph.nodes}
        names = list(TopologicalSorter(known).static_order())
    watched = d // 4 if family == "sensors" and graph is None else 0

    signal: dict[str, np.ndarray] = {}
    columns: dict[str, np.ndarray | pd.Categorical] = {}
    edges = []
    for position, name in enumerate(names):
        value = rng.normal(size=n)
        if family in ("non_gaussian", "sensors"):
            value = unit((rng.uniform, rng.laplace, rng.exponential)[rng.integers(3)](size=n))
        parents = [names[i] for i in np.flatnonzero(rng.random(position) < degree / (d - 1))]
        parents = known.get(name, parents)
        if position >= d - 2 * watched:
            parents, value = [names[(d - 1 - position) // 2]], 0.05 * value
        for parent in parents:
            effect = signal[parent]
            is_number = not isinstance(columns[parent], pd.Categorical)
            if is_number and family in ("nonlinear", "mixed", "interacting", "rounded"):
                effect = unit(pick(SHAPES, rng)(np.clip(effect, -3, 3)))
            value = value + rng.choice([-1, 1]) * rng.uniform(0.4, 1.0) * effect
            edges.append((parent, name))
        if family == "interacting" and len(parents) > 1:
            value = value + unit(np.tanh(signal[parents[0]]) * signal[parents[-1]])
        signal[name] = unit(value)
        columns[name] = np.round(4 * signal[name]) / 4 if family == "rounded" else signal[name]
        if family == "mixed" and rng.random() < 0.4:
            levels = rng.integers(2, 5)
            codes = pd.qcut(signal[name], levels, labels=False)
            columns[name] = pd.Categorical(rng.permutation(list("abcd"))[codes])
            signal[name] = unit(rng.permutation(levels)[codes].astype(float))
    nodes = [f"v{i}" for i in range(d)] if graph is None else graph.nodes
    return Simulation(
        pd.DataFrame({node: columns[node] for node in nodes}), CausalGraph(nodes, edges)
    )
