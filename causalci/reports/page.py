"""One self-contained HTML page about a graph."""

import base64
import hashlib
import os
import shlex
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

from causalci.graph.files import check_output, write_file
from causalci.reports import explorer, provenance
from causalci.reports.findings import Findings
from causalci.reports.markup import Html, counted, tag
from causalci.reports.summary import summary
from causalci.table.text import AnyPath
from causalci.trust.stability import Stability


def report(
    fitted_or_graph: Any,
    path: AnyPath,
    stability: Stability | None = None,
    source: AnyPath | None = None,
    command: str | Sequence[str] | None = None,
    title: str | None = None,
) -> None:
    """Write a page about a fitted estimator, a `CausalGraph` or the result of `bootstrap`.

    `stability` adds a bootstrap's frequencies to the graph. `source` is the data file and
    `command` the command line; both are only recorded.
    """
    check_output(path, "html")
    page = render(fitted_or_graph, stability, source, command, title)
    write_file(path, page.encode(errors="replace"))


def render(
    subject: Any,
    stability: Stability | None = None,
    source: AnyPath | None = None,
    command: str | Sequence[str] | None = None,
    title: str | None = None,
) -> str:
    findings = Findings(subject, stability)
    file = None if source is None else str(source)
    line = command if isinstance(command, str | None) else shlex.join(command)
    title = title or (
        f"Cause and effect in {os.path.basename(file)}" if file else "Cause and effect"
    )
    sections = {
        ("summary", "Summary"): summary(findings),
        ("graph", "Graph"): explorer.drawing(findings),
        ("links", "Links"): explorer.links(findings),
        ("stability", "Stability"): explorer.stability(findings),
        ("data", "Data"): provenance.data(findings),
        ("settings", "Settings"): provenance.settings(findings, file, line),
    }
    menu = (tag("a", text, href=f"#{anchor}") for (anchor, text), it in sections.items() if it)
    header = tag("header", tag("h1", title), tag("p", _byline(findings)), tag("nav", menu))

    style, script = (
        files("causalci.reports").joinpath(name).read_text("utf-8")
        for name in ("page.css", "page.js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # The browser itself then refuses any request, and any script but this one.
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("title", title),
        tag("style", Html(style)),
    )
    body = tag("body", header, tag("main", sections.values()), tag("script", Html(script)))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _byline(findings: Findings) -> str:
    parts = [counted(len(findings.graph.nodes), "variable")]
    if rows := findings.info.get("rows"):
        parts.append(counted(rows, "row"))
    if method := findings.settings.get("method"):
        parts.append(f"{method} method")
    return " · ".join(parts)
