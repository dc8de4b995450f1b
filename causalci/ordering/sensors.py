"""Sensors: variables that their causes determine almost without noise."""

import math

import numpy as np

from causalci.ordering.rules import Rules
from causalci.progress import Progress
from causalci.table.table import Table

NOISE_SHARE = 0.05
MOST_COLUMNS = 40
MOST_ROWS = 5_000


def find_sensors(table: Table, rules: Rules) -> np.ndarray:
    """Which columns are sensors. The sparsest linear model tells them from their causes."""
    sensors = np.zeros(len(table.names), dtype=bool)
    numeric = np.flatnonzero(~table.constant & (table.levels == 0))
    spaced = table.values[numeric, :: math.ceil(table.n_rows / 1000)]
    numeric = numeric[np.array([len(np.unique(row)) > 4 for row in spaced], dtype=bool)]
    if len(numeric) < 3 or table.n_rows < 5 * len(numeric):
        return sensors
    complete = np.flatnonzero(
        ~np.isnan(table.values[numeric[table.incomplete[numeric]]]).any(axis=0)
    )
    if len(complete) < table.n_rows:
        if len(complete) < 5 * len(numeric):
            return sensors
        table = table.take(complete)
        numeric = numeric[~table.constant[numeric]]
    correlation = table.correlation[np.ix_(numeric, numeric)]
    tight = np.linalg.inv(correlation + 1e-9 * np.eye(len(numeric))).diagonal() > 1 / NOISE_SHARE
    if not 0 < tight.sum() <= MOST_COLUMNS:
        return sensors

    from causalci.ordering.climb import climb
    from causalci.ordering.linear import LinearModel
    from causalci.ordering.measures import Entropy

    closeness = tight + np.abs(correlation[tight]).max(axis=0)
    nodes = np.sort(numeric[np.argsort(-closeness, kind="stable")[:MOST_COLUMNS]])
    values = table.values[nodes, :: math.ceil(table.n_rows / MOST_ROWS)]
    nodes, values = (part[np.ptp(values, axis=1) > 0] for part in (nodes, values))
    model = LinearModel(values, rules.among(nodes))
    order = model.find_order(Entropy(), Progress(False))
    tight = np.isin(nodes, numeric[tight])
    near = [set(np.flatnonzero(tight | tight[v]).tolist()) - {v} for v in range(len(nodes))]
    order = climb(model.bic, near, model.rules, order, gain=math.log(model.n) / 2)
    sensors[nodes] = model.sensors(order)
    return sensors
