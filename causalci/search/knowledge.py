"""What the user knows about the graph before seeing the data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from causalci.errors import InputError, InputTypeError, listing, unknown
from causalci.graph.graph import Edge, name_pairs, refuse_cycle
from causalci.ordering.rules import Rules

_KINDS = ("required", "forbidden", "not_adjacent")


@dataclass(frozen=True)
class Constraints:
    """Knowledge as [cause, effect] matrices over one table's columns."""

    required: np.ndarray
    forbidden: np.ndarray  # includes what tiers and `not_adjacent` rule out
    tier: np.ndarray  # -1 outside the tiers

    @property
    def rules(self) -> Rules:
        earlier = (self.tier[:, None] < self.tier) & (self.tier[:, None] >= 0)
        return Rules(self.required, self.forbidden, self.required | earlier)

    def why_not(self, cause: int, effect: int, names: Sequence[str]) -> str:
        if self.tier[cause] > self.tier[effect] >= 0:
            return f"the knowledge puts {names[effect]} in an earlier tier than {names[cause]}"
        return f"the knowledge forbids {names[cause]} -> {names[effect]}"


@dataclass(frozen=True, init=False)
class Knowledge:
    """Edges that must or must not be there. Pairs are (cause, effect).

    `forbidden` rules out one direction and `not_adjacent` both. No arrow goes from a later tier
    to an earlier one. In files, a name may have `*` as a wildcard.
    """

    required: frozenset[Edge]
    forbidden: frozenset[Edge]
    not_adjacent: frozenset[Edge]
    tiers: tuple[tuple[str, ...], ...]

    def __init__(
        self,
        required: Iterable[Iterable[object]] = (),
        forbidden: Iterable[Iterable[object]] = (),
        not_adjacent: Iterable[Iterable[object]] = (),
        tiers: Iterable[Iterable[object]] = (),
    ) -> None:
        apart = ((min(pair), max(pair)) for pair in name_pairs(not_adjacent, "not_adjacent"))
        tiers = list(tiers)
        if any(isinstance(tier, str) or not isinstance(tier, Iterable) for tier in tiers):
            raise InputError(f"tiers takes a list of names for each tier, not {tiers!r}.")
        vars(self).update(
            required=frozenset(name_pairs(required, "required")),
            forbidden=frozenset(name_pairs(forbidden, "forbidden")),
            not_adjacent=frozenset(apart),
            tiers=tuple(tuple(sorted({str(name) for name in tier})) for tier in tiers),
        )
        self._check()
        # Numbered once, so that tens of thousands of pairs cost a fit nothing.
        number: dict[str, int] = {}
        for kind in _KINDS:
            flat = [number.setdefault(name, len(number)) for p in getattr(self, kind) for name in p]
            vars(self)[f"_{kind}"] = np.array(flat, dtype=int).reshape(-1, 2)
        vars(self)["_names"] = list(number)

    def _check(self) -> None:
        counts = Counter(name for tier in self.tiers for name in tier)
        if twice := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"The knowledge puts {listing(twice)} in more than one tier.")
        refuse_cycle(self.required, "The required edges")
        tier = {name: rank for rank, names in enumerate(self.tiers) for name in names}
        for a, b in sorted(self.required):
            if (a, b) in self.forbidden or (min(a, b), max(a, b)) in self.not_adjacent:
                raise InputError(f"The knowledge both requires and rules out {a} -> {b}.")
            if tier.get(a, -1) > tier.get(b, len(self.tiers)):
                raise InputError(f"The required edge {a} -> {b} points to an earlier tier.")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Knowledge:
        """Read a file in Tetrad's knowledge format."""
        try:
            return cls(**_parse(Path(path).read_text(encoding="utf-8-sig")))
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read the knowledge file {path}: {cause}") from None

    def over(self, names: Sequence[str]) -> Constraints:
        knowledge = self._expanded(names)
        state = vars(knowledge)
        index = {name: i for i, name in enumerate(names)}
        mentioned = {*state["_names"], *(name for tier in knowledge.tiers for name in tier)}
        if strangers := sorted(mentioned - index.keys()):
            raise unknown("column in the knowledge", strangers, names)
        position = np.array([index[name] for name in state["_names"]], dtype=int)
        required, forbidden, apart = np.zeros((3, len(names), len(names)), dtype=bool)
        for matrix, kind in zip((required, forbidden, apart), _KINDS):
            matrix[tuple(position[state[f"_{kind}"]].T)] = True
        tier = np.full(len(names), -1)
        for rank, members in enumerate(knowledge.tiers):
            tier[[index[name] for name in members]] = rank
        if knowledge.tiers:
            forbidden |= (tier[:, None] > tier) & (tier >= 0)
        if knowledge.not_adjacent:
            forbidden |= apart | apart.T
        return Constraints(required, forbidden, tier)

    def _expanded(self, names: Sequence[str]) -> Knowledge:
        """With each wildcard replaced by the columns it matches."""
        mentioned = {*vars(self)["_names"], *(name for tier in self.tiers for name in tier)}
        matches = {
            pattern: [
                name for name in names if fnmatchcase(name, re.sub(r"([\[?])", r"[\1]", pattern))
            ]
            for pattern in mentioned
            if "*" in pattern and pattern not in names
        }
        if not any(matches.values()):
            return self

        def each(pattern: str) -> list[str]:
            return matches.get(pattern) or [pattern]

        def pairs(kind: str) -> list[Edge]:
            return [
                (a, b) for x, y in getattr(self, kind) for a in each(x) for b in each(y) if a != b
            ]

        tiers = [[name for pattern in tier for name in each(pattern)] for tier in self.tiers]
        return Knowledge(pairs("required"), pairs("forbidden"), pairs("not_adjacent"), tiers)

    def as_dict(self) -> dict[str, list[list[str]]]:
        """The arguments that rebuild this knowledge, as plain lists."""
        pairs = {kind: [list(pair) for pair in sorted(getattr(self, kind))] for kind in _KINDS}
        everything = pairs | {"tiers": [list(tier) for tier in self.tiers]}
        return {kind: items for kind, items in everything.items() if items}

    def __repr__(self) -> str:
        return f"Knowledge({', '.join(f'{k}={v}' for k, v in self.as_dict().items())})"

    def __deepcopy__(self, _: object) -> Knowledge:
        return self


def as_knowledge(knowledge: Any) -> Knowledge:
    if isinstance(knowledge, str | PathLike):
        return Knowledge.load(knowledge)
    if not isinstance(knowledge, Knowledge | None):
        raise InputTypeError(f"knowledge must be a Knowledge or a file path, not {knowledge!r}.")
    return knowledge or Knowledge()


def _parse(text: str) -> dict[str, Any]:
    sections = {"addtemporal": "tiers", "forbiddirect": "forbidden", "requiredirect": "required"}
    found: dict[str, list[Sequence[str]]] = {kind: [] for kind in _KINDS}
    tiers: dict[int, list[str]] = {}
    closed, first_only = set(), set()
    section = None
    for number, line in enumerate(text.splitlines(), 1):
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|[^\s,]+', line)]
        if not words or words[0].startswith(("//", "#")) or words[0].lower() == "/knowledge":
            continue
        if len(words) == 1 and words[0].lower() in sections:
            section = sections[words[0].lower()]
        elif section == "tiers" and (label := re.fullmatch(r"(\d+)([*-]*)", words[0])):
            tiers.setdefault(int(label[1]), []).extend(words[1:])
            closed |= {int(label[1])} if "*" in label[2] else set()
            first_only |= {int(label[1])} if "-" in label[2] else set()
        elif section in ("forbidden", "required") and len(words) == 2:
            found[section].append(words)
        else:
            expected = {"tiers": "a tier's number, then names", None: " or ".join(sections)}
            raise ValueError(
                f"line {number} is {line.strip()!r}; expected "
                f"{expected.get(section, 'a cause and an effect')}."
            )
    if section is None:
        raise ValueError(f"it has no {' or '.join(sections)} section.")
    for rank in closed:
        found["not_adjacent"] += [(a, b) for a in tiers[rank] for b in tiers[rank] if a < b]
    for rank in first_only:  # Tetrad's "can cause only the next tier"
        beyond = [name for later, names in tiers.items() if later > rank + 1 for name in names]
        found["forbidden"] += [(a, b) for a in tiers[rank] for b in beyond]
    return found | {"tiers": [tiers[rank] for rank in sorted(tiers) if tiers[rank]]}
