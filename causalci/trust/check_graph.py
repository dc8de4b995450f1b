"""Test the independences that a graph implies."""

from dataclasses import dataclass
from graphlib import TopologicalSorter
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from causalci import parameters
from causalci.citests.chisquared import ChiSquared
from causalci.errors import InputError, UntestableError, unknown
from causalci.graph.compare import structure
from causalci.graph.graph import CausalGraph
from causalci.oracle.oracle import Oracle
from causalci.progress import Progress
from causalci.search.reporting import warn
from causalci.table.table import Table, select
from causalci.trust.sparse_tables import MatchedGSquared

SUSPECT = 0.05  # a p-value up to this gets a second, finer look where the test needs one
SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class GraphCheck:
    """`pvalue` is for the whole graph. `tests` has every independence tested, worst first.

    Its `adjusted_pvalue` allows for the number of tests, and `violations` are the rows where
    that is at most `alpha`.
    """

    pvalue: float
    alpha: float
    test: str
    tests: pd.DataFrame
    notes: tuple[str, ...]

    @property
    def rejected(self) -> bool:
        return self.pvalue <= self.alpha

    @property
    def violations(self) -> pd.DataFrame:
        return self.tests[self.tests.adjusted_pvalue <= self.alpha].copy()

    def __repr__(self) -> str:
        if self.tests.empty:
            return "The graph joins every pair of variables, so no data can contradict it."
        violations, total = self.violations, len(self.tests)
        verdict = "contradict" if self.rejected else "do not contradict"
        lines = [
            f"The data {verdict} the graph (p = {self.pvalue:.3g}, alpha = {self.alpha:g}).",
            f"Implied independences violated: {len(violations):,} of {total:,} ({self.test}).",
        ]
        for row in violations.head(SHOWN).itertuples():
            given = f" given {', '.join(row.given)}" if row.given else ""
            lines.append(f"  {row.x} and {row.y} are dependent{given} (p = {row.pvalue:.3g})")
        if len(violations) > SHOWN:
            lines.append(f"  and {len(violations) - SHOWN:,} more")
        return "\n".join(lines)


def check_graph(
    graph: Any,
    data: Any,
    test: Any = "auto",
    alpha: float = 0.05,
    cache: str | PathLike[str] | None = None,
    n_jobs: int | None = -1,
    random_state: int | None = 0,
    progress: bool = True,
) -> GraphCheck:
    """Test each variable against each earlier one that is not its parent, given its parents.

    `graph` is a DAG or CPDAG: a `CausalGraph`, a networkx graph or a file. Columns that it lacks
    are ignored. An `Oracle` given as `data` brings its own test, cache and seed.
    """
    parameters.between("alpha", alpha)
    dag, notes = _as_dag(graph)
    if not isinstance(data, Oracle):
        data = data if isinstance(data, Table) else select(data, dag.nodes)
        data = Oracle(data, test, cache, random_state)
    table, names = data.table, np.array(data.table.names, dtype=object)
    if strangers := sorted(set(dag.nodes) - set(table.names)):
        raise unknown("column", strangers, table.nodes)
    x, y, parents = _implied(dag, table)
    statistics, pvalues = np.empty((2, 0))
    if len(x):
        with Progress(progress) as bar:
            statistics, pvalues = _test_all(data, x, y, parents, alpha, n_jobs, bar)
    notes = [*data.notes, *notes, *_doubts(pvalues, alpha)]
    warn(notes)

    order = np.lexsort((-np.abs(np.nan_to_num(statistics)), pvalues))
    order = order[~np.isnan(pvalues[order])]
    given = [tuple(names[row[row >= 0]]) for row in parents]
    adjusted = _holm_sidak(pvalues[order])
    tests = {
        "x": names[x[order]],
        "y": names[y[order]],
        "given": pd.Series([given[i] for i in y[order]], dtype=object),
        "statistic": statistics[order],
        "pvalue": pvalues[order],
        "adjusted_pvalue": adjusted,
    }
    whole = float(adjusted.min(initial=1.0))
    return GraphCheck(whole, alpha, data.ci_test.label, pd.DataFrame(tests), tuple(notes))


def _as_dag(graph: Any) -> tuple[CausalGraph, list[str]]:
    if isinstance(graph, str | PathLike):
        graph = CausalGraph.load(graph)
    nodes, links = structure(graph)
    arrows, lines = ([link[:2] for link in links if link[2] is kind] for kind in (True, False))
    graph = CausalGraph(nodes, arrows, lines)
    try:
        return graph.to_dag(), []
    except InputError:
        note = "The undirected edges cannot all be directed without a new collider, so the check"
        return graph.to_dag(strict=False), [f"{note} is of a DAG that has one."]


def _implied(dag: CausalGraph, table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of stored columns (earlier, later), and each column's parents padded with -1."""
    causes: dict[int, list[int]] = {i: [] for i in sorted(table.locate(dag.nodes))}
    for cause, effect in map(table.locate, sorted(dag.directed_edges)):
        causes[effect].append(cause)
    size = len(table.names)
    parents = np.full((size, max(map(len, causes.values()), default=0)), -1, dtype=np.int32)
    apart, earlier = np.zeros((size, size), dtype=bool), np.zeros(size, dtype=bool)
    for node in TopologicalSorter(causes).static_order():
        parents[node, : len(causes[node])] = causes[node]
        apart[node] = earlier
        apart[node, causes[node]] = False
        earlier[node] = True
    y, x = np.nonzero(apart)
    return x, y, parents


def _test_all(
    oracle: Oracle,
    x: np.ndarray,
    y: np.ndarray,
    parents: np.ndarray,
    alpha: float,
    n_jobs: int | None,
    bar: Progress,
) -> np.ndarray:
    """Statistics and p-values, accurate down to alpha divided by their number."""

    def tick(count: int) -> bool:
        bar.advance(count)
        return True

    def ask(whom: Oracle, label: str, which: Any) -> np.ndarray:
        bar.stage(label, len(x[which]))
        with whom.batches(n_jobs, tick) as batch:
            return np.array(batch(x[which], y[which], parents[y[which]]))

    suspect = max(SUSPECT, alpha)
    first = oracle.resolving(suspect)
    second = _second_opinion(first, alpha, len(x))
    answers = ask(first, "Implied independences", slice(None))
    if second is not first and (suspects := np.flatnonzero(answers[1] <= suspect)).size:
        answers[:, suspects] = ask(second, "A closer look", suspects)
    return answers


def _second_opinion(oracle: Oracle, alpha: float, count: int) -> Oracle:
    if isinstance(oracle.ci_test, ChiSquared):
        return Oracle(oracle.table, MatchedGSquared(), oracle.cache, oracle.random_state)
    try:
        # A floor well under the threshold keeps the level, and lets a clear violation look clear.
        return oracle.resolving(alpha / count / 3)
    except InputError:
        raise InputError(
            f"The graph implies {count:,} independences, and to judge so many at alpha = "
            f"{alpha:g}, {oracle.ci_test.label} would need too many permutations. "
            "Use the adaptive test."
        ) from None


def _doubts(pvalues: np.ndarray, alpha: float) -> list[str]:
    """What weakens the verdict."""
    answered = pvalues[~np.isnan(pvalues)]
    cause = "too few rows are complete, or a variable is determined by its parents"
    if len(pvalues) and not len(answered):
        raise UntestableError(f"None of the graph's independences could be tested: {cause}.")
    notes = []
    if lost := len(pvalues) - len(answered):
        notes.append(f"{lost:,} of {len(pvalues):,} independences could not be tested: {cause}.")
    least = answered.min(initial=1.0)
    if (answered == least).sum() > 1 and alpha / len(answered) < least <= SUSPECT:
        notes.append(
            f"The test's p-values seem to stop at {least:.3g}, and rejecting this graph takes one "
            f"under {alpha / len(answered):.3g}. Give the test more permutations."
        )
    return notes


def _holm_sidak(ascending: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        single = -np.expm1(np.arange(len(ascending), 0, -1) * np.log1p(-ascending))
    return np.maximum.accumulate(single)
