"""Whether a fitted model's residuals are what it assumes: independent, and not normal."""

import math

import numpy as np
import pandas as pd

from causalci.numerics.entropy import negentropy
from causalci.numerics.ranks import blurred
from causalci.oracle.oracle import Oracle
from causalci.search.lingam.structure import Structure
from causalci.table.table import Table

MOST_ROWS = 5_000


def diagnose(found: Structure, table: Table, n_jobs: int | None) -> pd.DataFrame:
    names, size = table.names, len(table.names)
    normality, kept = np.full(size, np.nan), {}
    for node in range(size):
        residuals = found.residuals(node)
        if (spread := residuals.std()) > 1e-4:
            normality[node] = math.exp(-len(residuals) * negentropy(residuals / spread))
            spaced = residuals[:: math.ceil(len(residuals) / MOST_ROWS)]
            kept[f"{node:05}"] = blurred(spaced, table.values[node], node)
    pvalues, nodes = np.ones((size, size)), np.array([int(key) for key in kept], dtype=int)
    if len(kept) > 1:
        x, y = np.triu_indices(len(kept), 1)
        with Oracle(pd.DataFrame(kept), "adaptive").batches(n_jobs) as ask:
            answers = np.nan_to_num(ask(x, y, np.empty((len(x), 0), dtype=int))[1], nan=1.0)
        pvalues[nodes[x], nodes[y]] = pvalues[nodes[y], nodes[x]] = answers
    worst = (pvalues + np.eye(size)).argmin(axis=1)
    loose = {node for edge in found.open for node in edge}
    columns = {
        "normality_pvalue": normality,
        "independence_pvalue": np.minimum(pvalues.min(axis=1) * (size - 1), 1.0),
        "most_dependent_on": np.take(names, worst),
        "identified": [node not in loose for node in range(size)],
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="variable")).iloc[found.order]
