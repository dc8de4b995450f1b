"""What many refits have in common: frequencies, a consensus graph, and intervals for effects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from causalci import parameters
from causalci.errors import InputError, unknown
from causalci.graph.graph import CausalGraph
from causalci.graph.pdag import Pdag
from causalci.search.knowledge import Constraints

SHOWN = 30


@dataclass(frozen=True)
class Refit:
    """All that is kept of one fit. Everything is indexed by the position of the graph's nodes."""

    links: np.ndarray  # a row an edge: source, target, is it directed
    effects: np.ndarray | None  # [direct or total, cause, effect]
    notes: list[str]

    @classmethod
    def of(cls, model: Any) -> Self:
        graph = model.graph_
        index = {name: i for i, name in enumerate(graph.nodes)}
        links = [(index[a], index[b], directed) for a, b, directed in graph.links()]
        effects = None
        if getattr(model, "weights_", None) is not None:
            effects = np.array([model.weights_.to_numpy(), model.total_effects_.to_numpy()])
        return cls(np.array(links, dtype=int).reshape(-1, 3), effects, graph.info.get("notes", []))


class Stability:
    """The result of `bootstrap`. In each matrix the row causes the column.

    frequencies: the share of resamples with the edge, an undirected one counting both ways.
    direction_frequencies: the share with that arrow.
    edge_frequencies: the share that join the two in any way; symmetric.
    graph: the consensus. estimator: a copy of the estimator, fitted to all the rows.
    """

    def __init__(
        self,
        estimator: Any,
        refits: Sequence[Refit],
        fraction: float,
        constraints: Constraints,
        settings: dict[str, Any],
        notes: list[str],
    ) -> None:
        self.estimator, self.settings, self.notes = estimator, settings, notes
        self.n_resamples = len(refits)
        self._nodes: list[str] = estimator.graph_.nodes
        self._fraction = fraction
        self._whole = Refit.of(estimator).effects
        self._draws = None if self._whole is None else np.array([r.effects for r in refits])

        counts = np.zeros((2, len(self._nodes), len(self._nodes)), dtype=np.int32)
        a, b, directed = np.concatenate([refit.links for refit in refits]).T
        np.add.at(counts, (directed, a, b), 1)
        self._lines, self._arrows = counts[0] + counts[0].T, counts[1]
        self._joined = self._arrows + self._arrows.T + self._lines
        self.frequencies = self._shares(self._arrows + self._lines)
        self.direction_frequencies = self._shares(self._arrows)
        self.edge_frequencies = self._shares(self._joined)
        self.graph = self._consensus(constraints)

    @property
    def edges(self) -> pd.DataFrame:
        """Every pair that some resample joined, commonest first, split by direction."""
        pairs = self._pairs()
        a, b = np.array(pairs, dtype=int).reshape(-1, 2).T
        counts = {
            "frequency": self._joined[a, b],
            "forward": self._arrows[a, b],
            "backward": self._arrows[b, a],
            "undirected": self._lines[a, b],
        }
        names = np.array(self._nodes, dtype=object)
        shares = {key: count / self.n_resamples for key, count in counts.items()}
        return pd.DataFrame({"source": names[a], "target": names[b]} | shares)

    @property
    def has_effects(self) -> bool:
        """Whether the estimator gives effects, and so whether there are intervals."""
        return self._draws is not None

    def interval(
        self, cause: str, effect: str, kind: str = "total", level: float = 0.95
    ) -> tuple[float, float]:
        """A confidence interval for DirectLiNGAM's "total" or "direct" effect."""
        if strangers := [name for name in (cause, effect) if str(name) not in self._nodes]:
            raise unknown("column", strangers, self._nodes)
        a, b = self._nodes.index(str(cause)), self._nodes.index(str(effect))
        _, low, high = self._limits(self._effects(kind)[1][:, [a], [b]], level)
        return float(low[0]), float(high[0])

    def intervals(self, kind: str = "total", level: float = 0.95) -> pd.DataFrame:
        """Each effect that some fit found: its estimate on all the rows, and its interval."""
        whole, draws = self._effects(kind)
        found = (draws != 0).any(axis=0) | (whole != 0)
        np.fill_diagonal(found, False)
        a, b = np.nonzero(found)
        _, low, high = self._limits(draws[:, a, b], level)
        names = np.array(self._nodes, dtype=object)
        columns = {"cause": names[a], "effect": names[b], "estimate": whole[a, b]}
        shares = (draws[:, a, b] != 0).mean(axis=0)
        frame = pd.DataFrame(columns | {"low": low, "high": high, "frequency": shares})
        return frame.sort_values(["cause", "effect"], ignore_index=True)

    def _effects(self, kind: str) -> tuple[np.ndarray, np.ndarray]:
        parameters.one_of("kind", kind, ("direct", "total"))
        if self._whole is None or self._draws is None:
            raise InputError("Only DirectLiNGAM with the linear regressor estimates effects.")
        return self._whole[int(kind == "total")], self._draws[:, int(kind == "total")]

    def _limits(self, draws: np.ndarray, level: float) -> np.ndarray:
        """For each column of draws: the median of those that found an effect, and the interval."""
        parameters.between("level", level)
        found = draws != 0
        centre = np.ma.median(np.ma.masked_array(draws, ~found), axis=0).filled(0.0)
        # Fits to a share f of the rows scatter with (1 - f) / f of the whole fit's variance. A
        # zero is a verdict that there is no effect, not a noisy estimate, so it stays put.
        stretch = math.sqrt(self._fraction / (1 - self._fraction))
        spread = np.where(found, centre + stretch * (draws - centre), 0.0)
        tails = [(1 - level) / 2, (1 + level) / 2]
        return np.array([centre, *np.quantile(spread, tails, axis=0, method="weibull")])

    def _shares(self, counts: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(counts / self.n_resamples, index=self._nodes, columns=self._nodes)

    def _pairs(self) -> list[tuple[int, int]]:
        """Pairs ever joined, commonest first, each in its commoner direction. Names break ties."""
        names, arrows = self._nodes, self._arrows
        pairs = [
            (a, b)
            for a, b in np.argwhere(self._joined).tolist()
            if (arrows[a, b], names[b]) > (arrows[b, a], names[a])
        ]
        return sorted(pairs, key=lambda p: (-self._joined[p], names[p[0]], names[p[1]]))

    def _consensus(self, known: Constraints) -> CausalGraph:
        """Arrows that the knowledge fixes go in first, then the most frequent; none may cycle."""
        names, total = self._nodes, self.n_resamples
        pairs = [p for p in self._pairs() if self._joined[p] / total >= self.settings["threshold"]]
        pairs = [
            (b, a) if known.forbidden[a, b] or known.required[b, a] else (a, b) for a, b in pairs
        ]
        pairs.sort(key=lambda p: (~known.required[p], ~known.forbidden[p[::-1]], -self._arrows[p]))
        pdag, reasons = Pdag(len(names), pairs), {}
        for a, b in pairs:
            forced = known.required[a, b] or known.forbidden[b, a]
            votes = f"{self._arrows[a, b]} of the {self._joined[a, b]} resamples with the edge"
            if not forced and 2 * self._arrows[a, b] <= self._joined[a, b]:
                reasons[a, b] = f"the commoner direction is in only {votes}"
            elif not pdag.reaches(b, a):
                pdag.orient(a, b)
                reasons[a, b] = f"{votes} have this arrow"
            elif forced:
                pdag.remove(a, b)
            else:
                reasons[a, b] = "its commoner direction would close a cycle of stronger arrows"

        evidence: dict[tuple[int, int], dict[str, Any]] = {
            pair: {"frequency": float(self._joined[pair] / total), "reason": reason}
            for pair, reason in reasons.items()
        }
        arrows = pdag.arrows()
        for pair in arrows:
            evidence[pair]["direction_frequency"] = float(self._arrows[pair] / total)
            evidence[pair]["imposed"] = bool(known.required[pair])
        if self._draws is not None and arrows:
            causes, effects = np.transpose(arrows)
            limits = self._limits(self._draws[:, 0, causes, effects], 0.95)
            for pair, row in zip(arrows, limits.T.tolist()):
                evidence[pair] |= zip(("weight", "weight_low", "weight_high"), row)
        info = self.estimator.graph_.info
        info |= {"bootstrap": self.settings, "notes": info.get("notes", []) + self.notes}
        return CausalGraph(
            names,
            [(names[a], names[b]) for a, b in arrows],
            [(names[a], names[b]) for a, b in pdag.lines()],
            evidence={(names[a], names[b]): row for (a, b), row in evidence.items()},
            info=info,
        )

    def __repr__(self) -> str:
        links = [(self.graph.evidence(a, b), a, b, arrow) for a, b, arrow in self.graph.links()]
        links.sort(key=lambda link: -link[0]["frequency"])
        lines = [f"Consensus of {self.n_resamples} resamples: {len(links)} edges"]
        for row, a, b, arrow in links[:SHOWN]:
            pointed = f" ({row['direction_frequency']:.0%} with this arrow)" if arrow else ""
            lines.append(f"{row['frequency']:5.0%}  {a} {'->' if arrow else '--'} {b}{pointed}")
        if len(links) > SHOWN:
            lines.append(f"and {len(links) - SHOWN:,} more")
        return "\n".join(lines)
