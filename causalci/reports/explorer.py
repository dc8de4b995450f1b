"""The drawing, the evidence behind each edge, and the tables of edges."""

import re
from typing import Any

from causalci.errors import InputError
from causalci.graph.drawing import edge_id, node_id, to_svg
from causalci.reports.findings import Finding, Findings
from causalci.reports.markup import Html, counted, facts, join, row, table, tag, variable
from causalci.reports.summary import amount, badge, sentence

LABELLED_EDGES = 30  # with more, numbers on the edges hide the edges
LAYERED_NODES = 30  # more of them in layers make a strip too long for a screen
NEAR_MISS = 0.1
MOST_NEAR_MISSES = 200
_WORDED = {"reason", "imposed", "identified", "arbitrary", "given", "n", "pvalue", "stderr"}
_WORDED |= {"weight", "weight_low", "weight_high", "frequency", "direction_frequency"}


def drawing(findings: Findings) -> Html:
    nodes = sorted(findings.graph.nodes, key=str.casefold)
    picker = tag(
        "select",
        tag("option", "All variables", value=""),
        (tag("option", name, value=node_id(name)) for name in nodes),
        id="variable",
        aria_label="Show one variable's links",
    )
    buttons = {"out": ("−", "Zoom out"), "in": ("+", "Zoom in"), "fit": ("Fit", "Show everything")}
    zoom = (tag("button", text, id=f"zoom-{k}", title=hint) for k, (text, hint) in buttons.items())
    guide = tag(
        "div",
        tag("h3", "Reading the graph"),
        tag(
            "p", "An arrow runs from cause to effect. A plain line is a link of unknown direction."
        ),
        tag(
            "p", "Click a line for its evidence, or a variable for its links. Drag to move around."
        ),
        "bootstrap" in findings.info and tag("p", "Pale lines came back less often on repeating."),
        id="guide",
    )
    cards = (_card(edge, findings) for edge in findings.edges)
    return tag(
        "section",
        tag("h2", "The graph"),
        tag(
            "div.explorer",
            tag(
                "div.stage", tag("div.tools", picker, zoom), tag("div", _svg(findings), id="canvas")
            ),
            tag(
                "aside",
                guide,
                tag("div", id="neighbours"),
                cards,
                id="evidence",
                aria_live="polite",
            ),
        ),
        id="graph",
    )


def links(findings: Findings) -> Html | None:
    if not findings.edges:
        return None
    columns: dict[str, list[Any]] = {
        "Link": [tag("button.link", _name(edge)) for edge in findings.edges],
        "Effect": [_effect(edge) for edge in findings.edges],
        "95% interval": [_interval(edge) for edge in findings.edges],
        "Largest p-value": [_pvalue(edge) for edge in findings.edges],
        "Found in repeats": [_bar(edge.number("frequency")) for edge in findings.edges],
        "With this arrow": [_share(edge.number("direction_frequency")) for edge in findings.edges],
        "Verdict": [badge(edge) for edge in findings.edges],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    rows = (
        row(
            cells,
            data_edge=edge_id(edge.source, edge.target),
            data_grade=edge.grade,
            data_ends=f"{node_id(edge.source)} {node_id(edge.target)}",
        )
        for edge, cells in zip(findings.edges, zip(*columns.values()))
    )
    heading = tag("h2", f"All links ({len(findings.edges):,})")
    return tag("section", heading, table(list(columns), rows), id="links")


def stability(findings: Findings) -> Html | None:
    if (run := findings.info.get("bootstrap")) is None:
        return None
    shown = (
        f"The graph has the links found in at least {run['threshold']:.0%} of them."
        if findings.consensus
        else "The graph is the one found on all the rows."
    )
    method = (
        f"The search was repeated on {counted(run['n_resamples'], 'random subset')}, each with "
        f"{run['fraction']:.0%} of the rows. {shown} A link that recurs does not hang on a few "
        "rows, though a wrong assumption would mislead every repeat alike."
    )
    parts = tag("h2", "Stability"), tag("p", method), _near_misses(findings)
    return tag("section", parts, id="stability")


def _near_misses(findings: Findings) -> Html | None:
    if findings.stability is None:
        return None
    drawn = {frozenset((edge.source, edge.target)) for edge in findings.edges}
    pairs = findings.stability.edges.to_numpy()
    missed = [p for p in pairs if p[2] >= NEAR_MISS and frozenset(p[:2]) not in drawn]
    if not missed:
        return tag("p", f"No other link appeared in even {NEAR_MISS:.0%} of the repeats.")
    rows = (
        row([variable(a), variable(b), _bar(share), *map(_share, split)])
        for a, b, share, *split in missed[:MOST_NEAR_MISSES]
    )
    headings = ["A", "B", "Found in repeats", "A → B", "B → A", "No direction"]
    cut = f"the first {MOST_NEAR_MISSES} of " * (len(missed) > MOST_NEAR_MISSES)
    heading = f"Not in the graph, but found in some repeats ({cut}{len(missed):,})"
    return join(tag("h3", heading), table(headings, rows))


def _svg(findings: Findings) -> Html:
    roomy = len(findings.edges) <= LABELLED_EDGES
    layered = len(findings.graph.nodes) <= LAYERED_NODES or "tiers" in findings.info
    options = {"weights": roomy, "stability": roomy}
    try:
        svg = to_svg(findings.graph, layout="auto" if layered else "springs", **options)
    except InputError as error:
        return tag("p.alert", str(error))
    # Graphviz escapes the names. Its titles would show internal ids as tooltips.
    return Html(re.sub(r"<!--.*?-->\n?|<title>.*?</title>\n?", "", svg, flags=re.DOTALL))


def _card(edge: Finding, findings: Findings) -> Html:
    evidence, rows = edge.evidence, edge.number("n")
    given = evidence.get("given")
    if isinstance(given, list):
        given = ", ".join(map(str, given)) or "nothing"
    figures = {
        "Found in repeats": _share(edge.number("frequency")),
        "With this arrow": _share(edge.number("direction_frequency")),
        "Effect": _effect(edge),
        "95% interval": _interval(edge),
        "Largest p-value": _pvalue(edge),
        "Holding fixed": given,
        "Rows": f"{rows:,.0f}" if rows else None,
    }
    figures |= {str(key): str(value) for key, value in evidence.items() if key not in _WORDED}
    reasons = {}
    if (findings.consensus or findings.model is None) and evidence.get("reason"):
        reason = str(evidence["reason"])
        reasons["Direction"] = f"{reason.rstrip('.')}."
    if findings.model is not None:
        heading = "On all the rows" if findings.consensus else "Why"
        reasons[heading] = findings.model.explain(edge.source, edge.target)
    return tag(
        "div.card",
        tag("h3", _name(edge), " ", badge(edge)),
        tag("p", sentence(edge)),
        facts(figures),
        ((tag("h4", heading), tag("p.reason", text)) for heading, text in reasons.items()),
        not evidence and tag("p.reason", "No evidence is recorded for this link."),
        id=f"about-{edge_id(edge.source, edge.target)}",
        hidden="",
    )


def _name(edge: Finding) -> Html:
    return join(variable(edge.source), " → " if edge.directed else " — ", variable(edge.target))


def _effect(edge: Finding) -> str | None:
    weight, error = edge.number("weight"), edge.number("stderr")
    if weight is None or not edge.directed:
        return None
    return amount(weight) + (f" ± {amount(error)}" if error else "")


def _interval(edge: Finding) -> str | None:
    low, high = edge.number("weight_low"), edge.number("weight_high")
    return None if low is None or high is None else f"{amount(low)} to {amount(high)}"


def _pvalue(edge: Finding) -> str | None:
    pvalue = edge.number("pvalue")
    return None if pvalue is None else "< 1e-100" if pvalue < 1e-100 else f"{pvalue:.2g}"


def _share(share: float | None) -> str | None:
    return None if share is None else f"{share:.0%}"


def _bar(share: float | None) -> Html | None:
    if share is None:
        return None
    return join(tag("span.bar", tag("i", style=f"width:{share:.0%}")), _share(share))
