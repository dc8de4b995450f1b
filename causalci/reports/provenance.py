"""What was noticed about the data, and everything needed to repeat the run."""

import os
import platform
import re
from importlib.metadata import version
from typing import Any

import causalci
from causalci.reports.findings import Findings
from causalci.reports.markup import Html, bullets, counted, facts, row, table, tag, variable

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba")


def data(findings: Findings) -> Html | None:
    if not (findings.settings or findings.notes or findings.conflicts):
        return None
    notes = bullets(findings.notes) if findings.notes else tag("p", "The checks raised no warning.")
    conflicts = tag("h3", "Where the evidence is contradictory"), bullets(findings.conflicts)
    return tag(
        "section",
        tag("h2", "The data"),
        tag("h3", "What was noticed"),
        notes,
        bool(findings.conflicts) and conflicts,
        _columns(findings),
        id="data",
    )


def settings(findings: Findings, source: str | None, command: str | None) -> Html:
    entries = {"data": source, "data digest": findings.info.get("digest")}
    entries |= {key: str(value) for key, value in findings.settings.items()}
    resampling = findings.info.get("bootstrap", {})
    entries |= {f"bootstrap {key}": str(value) for key, value in resampling.items()}
    if (oracle := getattr(findings.model, "oracle_", None)) is not None:
        entries["data digest"] = oracle.table.digest
    versions = [f"causalci {causalci.__version__}", f"Python {platform.python_version()}"]
    entries["report made with"] = ", ".join(versions + [f"{n} {version(n)}" for n in LIBRARIES])
    recipes = {"Command": command, "In Python": findings.settings and script(findings, source)}
    return tag(
        "section",
        tag("h2", "Repeating this run"),
        facts(entries),
        ((tag("h3", heading), tag("pre", code)) for heading, code in recipes.items() if code),
        id="settings",
    )


def script(findings: Findings, source: str | None) -> str:
    """Python that gives the same graph. The user's own tests and regressors go by their names."""
    options = dict(findings.settings)
    method = options.pop("method", "PC")
    arguments = "".join(f"    {k}={_code(k, v, findings.model)},\n" for k, v in options.items())
    if source and not os.path.splitext(source)[1] and not os.path.isfile(source):
        source = None  # it describes the data, and is no file to read
    lines = [
        "import causalci as cc\n",
        f"data = cc.read_table({source!r})" if source else "# data: the same DataFrame or array",
        f"columns = {findings.graph.nodes!r}",
        f"table = cc.Table(data[columns], categorical={findings.info.get('categorical', [])!r})",
        f"model = cc.{method}(\n{arguments}).fit(table)",
    ]
    if findings.graph.nodes == [f"x{i}" for i in range(len(findings.graph.nodes))] and not source:
        lines[2:4] = [lines[3].replace("data[columns]", "data", 1)]  # an array has no names
    if resampling := findings.info.get("bootstrap"):
        keywords = ", ".join(f"{key}={value!r}" for key, value in resampling.items())
        lines.append(f"stability = cc.bootstrap(model, table, {keywords})")
    return "\n".join(lines)


def _code(key: str, value: Any, model: Any) -> str:
    if key == "knowledge" and value:
        return f"cc.Knowledge({', '.join(f'{kind}={items!r}' for kind, items in value.items())})"
    if not isinstance(value, str):
        return repr(value)
    if call := re.match(r"(\w+)\(", value):
        return f"cc.{value}" if call[1] in causalci.__all__ else value
    return value if callable(getattr(model, key, None)) else repr(value)


def _columns(findings: Findings) -> Html:
    names, categorical = findings.graph.nodes, set(findings.info.get("categorical", []))
    degree = dict.fromkeys(names, 0)
    for edge in findings.edges:
        degree[edge.source] += 1
        degree[edge.target] += 1
    columns: dict[str, list[Any]] = {
        "Variable": list(map(variable, names)),
        "Treated as": ["category" if name in categorical else "number" for name in names],
        "Links": list(degree.values()),
    }
    if (oracle := getattr(findings.model, "oracle_", None)) is not None:
        present = (oracle.table.complete_rows([i]) for i in oracle.table.locate(names))
        columns["Missing values"] = [f"{oracle.table.n_rows - count:,}" for count in present]
    heading = f"{counted(len(names), 'variable')}, {len(categorical):,} of them categorical"
    body = table(list(columns), map(row, zip(*columns.values())))
    return tag("details", tag("summary", heading), body)
