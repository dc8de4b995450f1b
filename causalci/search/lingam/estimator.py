"""The DirectLiNGAM estimator."""

from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from causalci import parameters
from causalci.citests.registry import available
from causalci.errors import InputError, listing, unknown
from causalci.graph.graph import CausalGraph
from causalci.oracle.oracle import Oracle
from causalci.ordering.measures import make_measure
from causalci.progress import Progress
from causalci.regression.estimators import check_regressor
from causalci.search.knowledge import Knowledge, as_knowledge
from causalci.search.limits import check_lingam_size
from causalci.search.lingam.linear import fit_linear
from causalci.search.lingam.structure import Problem
from causalci.search.reporting import describe_run, describe_test, warn
from causalci.table.sample import locate_query
from causalci.table.screening import Screening
from causalci.table.table import Table, as_table
from causalci.workers import Workers, single_threaded_blas

SPARE_ROWS = 10
_UNIDENTIFIED = (
    "The data cannot identify the direction of some edges, which are left undirected; the causal "
    "order is arbitrary there. If the noise is normal, PC is the better method."
)
_LAZY = ("weights_", "total_effects_", "diagnostics_")


class DirectLiNGAM(BaseEstimator):
    """Learn a causal order and graph from the independence of regression residuals.

    Parameters
    ----------
    measure: "entropy", "tanh", "kernel", or any test: a name, a `CITest` or a function.
    regressor: "linear"; or, for nonlinear effects, "adaptive" or a scikit-learn regressor.
    prune: "lasso", "oracle" (the adaptive test) or any test. "auto" is the lasso for a linear
        model, with links between sensors tested, and the oracle otherwise.
    knowledge: a `Knowledge`, or the path of a Tetrad knowledge file.
    alpha: the level of the tests that choose parents.
    cache: an SQLite file that keeps the tests' answers between runs.

    After `fit`: `graph_`, `causal_order_`, `weights_`, `total_effects_`, `total_effect(a, b)`,
    `diagnostics_` and `explain(a, b)`. An edge whose direction the data cannot identify is
    undirected in `graph_`.
    """

    def __init__(
        self,
        measure: Any = "entropy",
        regressor: Any = "linear",
        prune: Any = "auto",
        knowledge: Knowledge | str | PathLike[str] | None = None,
        n_jobs: int | None = -1,
        random_state: int | None = 0,
        alpha: float = 0.01,
        cache: str | PathLike[str] | None = None,
        progress: bool = True,
    ) -> None:
        self.measure = measure
        self.regressor = regressor
        self.prune = prune
        self.knowledge = knowledge
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.alpha = alpha
        self.cache = cache
        self.progress = progress

    def fit(self, data: Any, y: None = None) -> Self:
        """Search a DataFrame, an array or a `Table`. An `Oracle` lends its table and cache."""
        linear, test = self._check_parameters()
        seed, cache = parameters.seed_from(self.random_state), self.cache
        if isinstance(data, Oracle):
            test = data.ci_test if test == "adaptive" else test
            data, cache = data.table, cache or data.cache
        whole, knowledge = as_table(data), as_knowledge(self.knowledge)
        measure = make_measure(self.measure, cache, self.n_jobs, seed)
        rules = knowledge.over(whole.names).rules
        check_lingam_size(whole, linear and self.measure in ("entropy", "tanh"))
        with single_threaded_blas(), Progress(self.progress, "steps") as progress:
            table, notes = _usable(whole)
            warn(notes)
            kept = whole.locate(table.names)
            settings = measure, test, float(self.alpha), cache, self.n_jobs, seed, progress
            problem = Problem(table, rules.among(kept), *settings)
            if linear:
                found = fit_linear(problem, mind_sensors=self.prune == "auto")
            else:
                from causalci.search.lingam.nonlinear import fit_nonlinear

                found = fit_nonlinear(problem, self.regressor)

        for name in _LAZY:
            if name in vars(self):
                delattr(self, name)
        self.n_features_in_ = len(whole.names)
        self.feature_names_in_ = np.array(whole.nodes, dtype=object)
        self._whole, self._table, self._found, self._rules = whole, table, found, rules
        self._test = problem.oracle.ci_test.label if found.pvalues else ""
        self.causal_order_ = self._with_constants([table.names[i] for i in found.order])
        late_notes = [_UNIDENTIFIED] if found.open else []
        warn(late_notes)
        info = describe_run(self, table, knowledge, notes + late_notes, random_state=seed)
        self.graph_ = self._graph(info | {"causal_order": list(self.causal_order_)})
        return self

    @cached_property
    def weights_(self) -> pd.DataFrame | None:
        """Direct effects in the data's units, the row causing the column; None if nonlinear."""
        check_is_fitted(self)
        if self._found.effects is None:
            return None
        nodes, names = self._whole.nodes, self._table.names
        matrix, index = np.zeros((len(nodes),) * 2), {name: i for i, name in enumerate(nodes)}
        for (a, b), (weight, _) in self._found.effects.items():
            matrix[index[names[a]], index[names[b]]] = weight
        labels = pd.Index(nodes, dtype=object)
        return pd.DataFrame(matrix, labels, labels, copy=False)

    @cached_property
    def total_effects_(self) -> pd.DataFrame | None:
        """Each sum, over all directed paths, of the product of the weights; None if nonlinear."""
        if (weights := self.weights_) is None:
            return None
        direct = weights.to_numpy()
        totals = direct.copy()
        for node in map(self._whole.nodes.index, self.causal_order_):
            totals[:, node] += totals @ direct[:, node]
        return pd.DataFrame(totals, weights.index, weights.columns, copy=False)

    @cached_property
    def diagnostics_(self) -> pd.DataFrame:
        """For each variable's residual: is it normal, and is it independent of the others'?"""
        from causalci.search.lingam.diagnostics import diagnose

        check_is_fitted(self)
        with single_threaded_blas():
            return diagnose(self._found, self._table, self.n_jobs)

    def total_effect(self, cause: str | int, effect: str | int) -> float:
        """How much `effect` changes when `cause` is made one unit larger."""
        a, b = self._names(cause, effect)
        if (totals := self.total_effects_) is None:
            raise InputError("A nonlinear effect is not one number; use regressor='linear'.")
        names = self._table.names
        for edge in sorted(self._found.open):
            one, other = names[edge[0]], names[edge[1]]
            if a in (one, other) or (totals.at[a, one] and (other == b or totals.at[other, b])):
                warn(
                    [f"This effect rests on a direction for {one} -- {other}, which is not known."]
                )
                break
        return float(totals.at[a, b])

    def explain(self, a: str | int, b: str | int) -> str:
        """Why the edge between two variables is present or absent, and why it points as it does."""
        a, b = sorted(self._names(a, b), key=self.causal_order_.index)
        if (a, b) in self.graph_.directed_edges or {a, b} in self.graph_.undirected_edges:
            row = self.graph_.evidence(a, b)
            finding = ""
            if "weight" in row:
                finding = (
                    f" One more unit of {a} changes {b} by {row['weight']:.4g} "
                    f"± {row['stderr']:.2g}, other causes being equal."
                )
            if "pvalue" in row:
                test = describe_test(row["pvalue"], row["given"], self._test, row["n"])
                finding += f" The two were tested for independence {test}."
            if row["identified"]:
                return f"{a} -> {b}.{finding} It points this way because {row['reason']}."
            return f"{a} -- {b}.{finding} The direction is not identified: {row['reason']}."
        return f"No edge between {a} and {b}. {self._absence(a, b)}."

    def _absence(self, a: str, b: str) -> str:
        names, found = self._table.names, self._found
        if flat := [name for name in (a, b) if name not in names]:
            return f"{flat[0]} is constant"
        i, j = self._table.locate([a, b])
        if self._rules.forbidden[tuple(self._whole.locate([a, b]))]:
            despite = ", although the data suggest it" if (i, j) in found.overruled else ""
            return f"{a} comes first, and the knowledge rules out {a} -> {b}{despite}"
        given = [names[k] for k in sorted(found.parents[j])]
        if (i, j) in found.pvalues:
            test = describe_test(found.pvalues[i, j], given, self._test, self._table.n_rows)
            return f"{a} comes first, and no clear dependence shows {test}"
        beyond = f" beyond {', '.join(given)}" if given else ""
        return f"{a} comes first, and the adaptive lasso finds it adds nothing to {b}{beyond}"

    def _names(self, a: str | int, b: str | int) -> tuple[str, str]:
        check_is_fitted(self)
        (i,), (j,), _ = locate_query(self._whole, [a], [b], ())
        return self._whole.names[i], self._whole.names[j]

    def _check_parameters(self) -> tuple[bool, Any]:
        """Whether the model is linear, and the test that prunes; None for the lasso."""
        parameters.between("alpha", self.alpha)
        check_regressor(self.regressor)
        Workers(self.n_jobs, local=True)
        linear, prune = self.regressor == "linear", self.prune
        if prune == "lasso" and not linear:
            raise InputError("prune='lasso' needs regressor='linear'.")
        if prune == "lasso" or (prune == "auto" and linear):
            return linear, None
        if prune in ("auto", "oracle"):
            return linear, "adaptive"
        if not callable(prune) and not hasattr(prune, "compute") and prune not in available():
            raise unknown("prune", [prune], ["auto", "lasso", "oracle", *available()])
        return linear, prune

    def _with_constants(self, order: list[str]) -> list[str]:
        """Constant columns go first, unless the knowledge wants them later."""
        names = self._whole.names
        if len(order) == len(names):
            return order
        positions = self._whole.locate([name for name in names if name not in order] + order)
        chain = self._rules.before.copy()
        chain[positions[-len(order) : -1], positions[len(names) - len(order) + 1 :]] = True
        return [names[i] for i in replace(self._rules, before=chain).repaired(positions)]

    def _graph(self, info: dict[str, Any]) -> CausalGraph:
        names, found, evidence = self._table.names, self._found, {}
        for a, b in found.edges:
            row: dict[str, Any] = {"identified": (a, b) not in found.open}
            if found.effects and row["identified"]:
                row["weight"], row["stderr"] = found.effects[a, b]
            if (a, b) in found.pvalues:
                row["pvalue"] = found.pvalues[a, b]
                row["given"] = [names[k] for k in sorted(found.parents[b] - {a})]
            row |= {"n": self._table.n_rows, "imposed": False, "reason": found.reasons[a, b]}
            evidence[names[a], names[b]] = row
        for i, j in np.argwhere(self._rules.required).tolist():
            edge = self._whole.names[i], self._whole.names[j]
            default = {"identified": True, "reason": "the knowledge requires it"}
            evidence.setdefault(edge, default)["imposed"] = True
        conflicts = [
            f"The data suggest {names[a]} -> {names[b]}; the knowledge rules it out"
            for a, b in found.overruled
        ] + [
            f"The knowledge requires {a} -> {b}, but the data show no such effect"
            for (a, b), row in evidence.items()
            if row["imposed"] and _looks_absent(row, self.alpha)
        ]
        return CausalGraph(
            self._whole.nodes,
            [edge for edge, row in evidence.items() if row["identified"]],
            [edge for edge, row in evidence.items() if not row["identified"]],
            evidence=evidence,
            info=info | {"conflicts": conflicts},
        )


def _looks_absent(row: dict[str, Any], alpha: float) -> bool:
    if "pvalue" in row:
        return row["pvalue"] > alpha
    return abs(row.get("weight", 0.0)) <= 2.576 * row.get("stderr", 0.0)


def _usable(whole: Table) -> tuple[Table, list[str]]:
    """The complete rows of the columns that vary, and notes on what was left out or is odd."""
    if categorical := [name for name, levels in zip(whole.names, whole.levels) if levels > 1]:
        raise InputError(
            f"DirectLiNGAM takes numeric columns only, and these are categorical: "
            f"{listing(categorical)}. Use PC, which takes any columns, or leave them out."
        )
    table, notes = whole, []
    if (gappy := whole.incomplete & ~whole.constant).any():
        table = whole.take(np.flatnonzero(~np.isnan(whole.values[gappy]).any(axis=0)))
        notes.append(
            f"DirectLiNGAM uses only the {table.n_rows:,} complete rows of {whole.n_rows:,}."
        )
    columns = int((~whole.constant).sum())
    if table.n_rows < columns + SPARE_ROWS:
        raise InputError(
            f"Too few rows: DirectLiNGAM needs {columns + SPARE_ROWS:,} complete rows for "
            f"{columns:,} columns, and the data has {table.n_rows:,}. Use PC, which needs fewer."
        )
    if (~table.constant).sum() < 2:
        flat = listing(np.compress(table.constant, table.names).tolist())
        raise InputError(f"DirectLiNGAM needs two columns that vary, and {flat} do not.")
    notes += Screening(table).notes
    if table.constant.any():
        varying = np.flatnonzero(~table.constant)
        table = Table(pd.DataFrame(table.values[varying].T, columns=np.take(table.names, varying)))
    return table, notes
