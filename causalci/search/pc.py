"""The PC algorithm."""

import time
from os import PathLike
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from causalci import parameters
from causalci.citests.registry import BUILT_IN
from causalci.errors import InputError, listing
from causalci.graph.graph import CausalGraph
from causalci.oracle.oracle import Oracle
from causalci.ordering.sensors import find_sensors
from causalci.progress import Progress
from causalci.search.colliders import RULES, judge_triples
from causalci.search.knowledge import Knowledge, as_knowledge
from causalci.search.limits import MAX_DEPTH, check_size, patience_for
from causalci.search.orientation import Orientation
from causalci.search.reporting import describe_run, describe_test, warn
from causalci.search.skeleton import Clock, Search, find_skeleton_despite
from causalci.table.sample import locate_query
from causalci.workers import single_threaded_blas


class PC(BaseEstimator):
    """Learn a causal graph from conditional independence tests.

    Parameters
    ----------
    test: a name, a `CITest` or a function of (x, y, z). An `Oracle` given to `fit` brings its own
        test, cache and seed.
    alpha: an edge goes when some test of its two ends has a p-value above this.
    knowledge: a `Knowledge`, or the path of a Tetrad knowledge file.
    max_depth: the most variables that a test may condition on.
    colliders: "majority", "conservative", "maxp" or "sepset".
    orient: "meek", or "residuals" to read arrows from regression residuals too.
    cache: an SQLite file that keeps the tests' answers between runs.
    time_limit: seconds after which the graph so far is returned, marked as unfinished.
    sensors: whether to keep almost noise-free variables from hiding their causes' edges. "auto"
        does so with the adaptive test or with residual arrows.
    exhaustive: whether to try every conditioning set, even after a long run of tests that remove
        nothing. "auto" does so with Fisher z, χ², G², d-separation and the user's own tests.

    After `fit`: `graph_`, `oracle_`, `conflicts_` and `explain(a, b)`.
    """

    def __init__(
        self,
        test: Any = "auto",
        alpha: float = 0.01,
        knowledge: Knowledge | str | PathLike[str] | None = None,
        max_depth: int | None = None,
        colliders: str = "majority",
        orient: str = "meek",
        cache: str | PathLike[str] | None = None,
        n_jobs: int | None = -1,
        random_state: int | None = 0,
        time_limit: float | None = None,
        progress: bool = True,
        sensors: bool | str = "auto",
        exhaustive: bool | str = "auto",
    ) -> None:
        self.test = test
        self.alpha = alpha
        self.knowledge = knowledge
        self.max_depth = max_depth
        self.colliders = colliders
        self.orient = orient
        self.cache = cache
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.time_limit = time_limit
        self.progress = progress
        self.sensors = sensors
        self.exhaustive = exhaustive

    def fit(self, data: Any, y: None = None) -> Self:
        """Search a DataFrame, an array, a `Table` or an `Oracle`."""
        started = time.monotonic()
        rule = self._check_parameters()
        knowledge = as_knowledge(self.knowledge)
        if not isinstance(data, Oracle):
            data = Oracle(data, self.test, self.cache, self.random_state)
        oracle = data.resolving(self.alpha)
        table, names = oracle.table, oracle.table.names
        check_size(oracle)
        if self.orient == "residuals" and not oracle.ci_test.reads_data:
            raise InputError(f"orient='residuals' needs data, and {oracle.ci_test.label} has none.")
        constraints = knowledge.over(names)
        notes = oracle.notes
        warn(notes)
        sensors = np.zeros(len(names), dtype=bool)
        if self._minds_sensors(oracle):
            with single_threaded_blas():
                sensors = find_sensors(table, constraints.rules) & ~oracle.screening.involved

        possible = ~(constraints.forbidden & constraints.forbidden.T)
        np.fill_diagonal(possible, False)
        required = constraints.required | constraints.required.T
        depth = min(MAX_DEPTH, len(names) if self.max_depth is None else self.max_depth)
        alpha, costly = float(self.alpha), oracle.ci_test.name in BUILT_IN and not oracle.cheap
        exhaustive = not costly if self.exhaustive == "auto" else self.exhaustive
        patience = None if exhaustive else patience_for(table)
        with Progress(self.progress) as progress:
            clock = Clock(progress, started + (self.time_limit or np.inf))
            search = Search(alpha, depth, oracle.cheap, clock, patience)
            with oracle.batches(self.n_jobs, clock.tick) as ask:
                skeleton, ask = find_skeleton_despite(sensors, ask, possible, required, search)
                arrows = Orientation(skeleton, constraints, names)
                if not clock.expired:
                    triples = judge_triples(ask, skeleton, rule, search)
            # Half-finished tests would give arrows that look as sound as any other.
            if not clock.expired:
                if self.orient == "residuals":
                    from causalci.search.residual_arrows import orient_by_residuals

                    arrows = orient_by_residuals(arrows, triples, oracle, clock)
                else:
                    arrows.apply_colliders(triples)
                    arrows.apply_meek_rules()

        self.oracle_ = oracle
        self.n_features_in_ = len(names)
        self.feature_names_in_ = np.array(table.nodes, dtype=object)
        self._skeleton, self._arrows, self._possible = skeleton, arrows, possible
        self._alpha, self._unfinished = alpha, clock.expired
        late_notes = self._late_notes()
        warn(late_notes)
        used = {"test": oracle.ci_test, "random_state": oracle.random_state}
        info = describe_run(self, table, knowledge, notes + late_notes, **used)
        if sensors.any():
            info["sensors"] = np.compress(sensors, names).tolist()
        self.graph_ = self._graph(constraints.required, info)
        self.conflicts_ = arrows.conflicts
        return self

    def explain(self, a: str | int, b: str | int) -> str:
        """Why the edge between two variables is present or absent, and why it points as it does."""
        check_is_fitted(self)
        table, pdag = self.oracle_.table, self._arrows.pdag
        (i,), (j,), _ = locate_query(table, [a], [b], ())
        i, j = (j, i) if j in pdag.parents[i] else (i, j)
        a, b = table.names[i], table.names[j]
        (found,) = self._skeleton.deciding([(i, j)])
        if not self._possible[i, j]:
            return f"No edge between {a} and {b}: the knowledge rules it out, so it was not tested."
        if found is None:
            cause = "the time ran out" if self._unfinished else "too few rows have both"
            finding = f"{a} and {b} could not be tested ({cause})."
        else:
            given = [table.names[k] for k in found[1]]
            test = describe_test(
                found[0], given, self.oracle_.ci_test.label, self._rows(i, j, found[1])
            )
            finding = (
                f"{a} and {b} look independent {test}, as p is above alpha = {self._alpha:g}."
                if found[0] > self._alpha
                else f"No set tested makes {a} and {b} independent at alpha = {self._alpha:g}; "
                f"they come closest {test}."
            )
        reason = self._arrows.reasons.get(frozenset((i, j)))
        if not pdag.adjacent(i, j):
            return f"No edge between {a} and {b}. {finding}" + (f" {reason}." if reason else "")
        if j in pdag.children[i]:
            return f"{a} -> {b}. {finding} It points this way because {reason}."
        return f"{a} -- {b}. {finding} The direction is open: {reason or self._open_reason()}."

    def _check_parameters(self) -> str:
        parameters.between("alpha", self.alpha)
        rule = str(self.colliders).replace("-", "").replace("_", "")
        parameters.one_of("colliders", rule if rule in RULES else self.colliders, RULES)
        parameters.one_of("orient", self.orient, ("meek", "residuals"))
        for name in "sensors", "exhaustive":
            parameters.one_of(name, getattr(self, name), ("auto", True, False))
        if self.max_depth is not None:
            parameters.whole("max_depth", self.max_depth, 0)
        if self.time_limit is not None:
            parameters.positive("time_limit", self.time_limit)
        return rule

    def _minds_sensors(self, oracle: Oracle) -> bool:
        if self.sensors == "auto":
            wanted = oracle.ci_test.name == "adaptive" or self.orient == "residuals"
            return wanted and oracle.ci_test.reads_data
        return bool(self.sensors) and oracle.ci_test.reads_data

    def _open_reason(self) -> str:
        if self._unfinished:
            return "the search ran out of time"
        return "no collider, rule or knowledge decides it"

    def _rows(self, a: int, b: int, given: list[int]) -> int:
        table = self.oracle_.table
        return table.complete_rows([a, b, *given]) if self.oracle_.ci_test.reads_data else 0

    def _late_notes(self) -> list[str]:
        if self._unfinished:
            return [
                f"The search stopped at its time limit, at depth {len(self._skeleton.levels) - 1}. "
                "The graph is unfinished: it has extra edges, and arrows only from knowledge."
            ]
        names, skeleton, notes = self.oracle_.table.names, self._skeleton, []
        if skeleton.shortened:
            notes.append(
                f"The graph is dense, so from depth {skeleton.shortened[0]} on, PC tried only the "
                "likeliest conditioning sets. An exhaustive search may remove a few more edges."
            )
        if skeleton.unanswered and (
            untested := [
                (a, b) for a, b in np.argwhere(skeleton.adjacent & (skeleton.pvalue < 0)) if a < b
            ]
        ):
            pairs = listing(f"{names[a]} and {names[b]}" for a, b in untested)
            notes.append(f"Too few complete rows to test {pairs}; those edges are kept untested.")
        return notes

    def _graph(self, required: np.ndarray, info: dict[str, Any]) -> CausalGraph:
        names, arrows = self.oracle_.table.names, self._arrows
        directed, undirected = arrows.pdag.arrows(), arrows.pdag.lines()
        evidence = {}
        for (a, b), found in zip(
            directed + undirected, self._skeleton.deciding(directed + undirected)
        ):
            pvalue, given = found or (None, [])
            evidence[names[a], names[b]] = {
                "pvalue": pvalue,
                "given": [names[i] for i in given],
                "n": self._rows(a, b, given),
                "imposed": bool(required[a, b]),
                "reason": arrows.reasons.get(frozenset((a, b))) or self._open_reason(),
            }
            if pvalue is not None and pvalue > self._alpha:
                message = "The knowledge requires {0} -> {1}, but the two look independent"
                arrows.conflict("knowledge", (a, b), f"{message} (p = {pvalue:.3g})")
        return CausalGraph(
            self.oracle_.table.nodes,
            [(names[a], names[b]) for a, b in directed],
            [(names[a], names[b]) for a, b in undirected],
            evidence=evidence,
            info=info
            | {"conflicts": list(map(str, arrows.conflicts)), "unfinished": self._unfinished},
        )
