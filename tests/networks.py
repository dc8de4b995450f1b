"""Random networks with known parameters, for tests and benchmarks."""

import networkx as nx
import numpy as np
import pandas as pd

import causalci as cc


def categorical_network(n, d, seed, concentration=1.0):
    """Data and its graph. A low `concentration` makes rare categories, and so thin tables."""
    rng = np.random.default_rng([seed, n, d])
    graph = cc.simulate("gaussian", 2, d, random_state=seed).graph
    dag, codes = graph.to_networkx(), {}
    for node in nx.topological_sort(dag):
        stratum = np.zeros(n, dtype=int)
        for parent in dag.predecessors(node):
            stratum = pd.factorize(4 * stratum + codes[parent])[0]
        chances = rng.dirichlet([concentration] * rng.integers(2, 5), stratum.max() + 1)
        codes[node] = (chances.cumsum(axis=1)[stratum, :-1] < rng.random((n, 1))).sum(axis=1)
    return pd.DataFrame(codes).astype("category"), graph


def linear_model(n, d, seed):
    """An array with non-Gaussian noise, and its [cause, effect] weights."""
    rng = np.random.default_rng([seed, n, d])
    weights = rng.uniform(0.3, 1.0, (d, d)) * rng.choice([-1, 1], (d, d))
    weights = np.triu(weights * (rng.random((d, d)) < 2 / (d - 1)), 1)
    order = rng.permutation(d)
    weights = weights[np.ix_(order, order)]
    kinds = rng.uniform, rng.laplace, rng.exponential
    noise = np.column_stack([kinds[rng.integers(3)](size=n) for _ in range(d)])
    return noise / noise.std(axis=0) @ (np.eye(d) + total_effects(weights)), weights


def total_effects(weights):
    return sum(np.linalg.matrix_power(weights, k) for k in range(1, len(weights)))
