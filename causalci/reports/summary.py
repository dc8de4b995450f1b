"""The report's opening, for a reader without statistics."""

from collections import Counter

from causalci.reports.findings import LIKELY, SOLID, Finding, Findings
from causalci.reports.markup import Html, bullets, counted, join, tag, variable

HEADLINES = 5


def summary(findings: Findings) -> Html:
    headlines = [join(sentence(edge), " ", badge(edge)) for edge in findings.edges[:HEADLINES]]
    title = "The clearest findings" if findings.settings else "Some of the links"
    return tag(
        "section",
        tag("h2", "Summary"),
        findings.graph.unfinished
        and tag(
            "p.alert", "The search ran out of time. Some of these links are probably not real."
        ),
        tag("p.lead", _overview(findings)),
        _tiles(findings),
        tag(
            "div.columns",
            bool(headlines) and tag("div", tag("h3", title), bullets(headlines), _hubs(findings)),
            tag("div", tag("h3", "How far to trust this"), bullets(_cautions(findings))),
        ),
        id="summary",
    )


def badge(edge: Finding) -> Html | None:
    if edge.grade is None:
        return None
    caveat = edge.wavering and join(" ", tag("span.badge.likely", "direction less sure"))
    return join(tag(f"span.badge.{edge.grade}", edge.grade), caveat)


def sentence(edge: Finding) -> Html:
    a, b = variable(edge.source), variable(edge.target)
    if edge.grade == "assumed":
        return join(a, " is taken to influence ", b, ", as prior knowledge.")
    if not edge.pointed:
        return join(a, " and ", b, " are linked, but which drives which is unknown.")
    if weight := edge.number("weight"):
        change = f"{'raise' if weight > 0 else 'lower'} "
        return join(
            "One unit more of ", a, " appears to ", change, b, f" by {amount(abs(weight))}."
        )
    return join(a, " appears to influence ", b, ".")


def amount(value: float) -> str:
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.{2 + (abs(value) >= 1)}g}"
    return text.replace("-", "−", text.startswith("-"))


def _overview(findings: Findings) -> str:
    variables, total = counted(len(findings.graph.nodes), "variable"), len(findings.edges)
    links = counted(total, "direct link") if total else "no direct links"
    if not findings.settings:
        return f"This graph shows {links} among {variables}. It carries no record of an analysis."
    rows = f" in {counted(n, 'row')} of data" if (n := findings.info.get("rows")) else ""
    opening = f"This analysis looked for cause and effect among {variables}{rows}."
    if not total:
        return f"{opening} It found {links}: there may be none, or they are too weak to show."
    return (
        f"{opening} It found {links}. A direct link joins two variables that move together in a "
        "way that the other variables do not explain."
    )


def _tiles(findings: Findings) -> Html | None:
    if not findings.edges:
        return None
    pointed = sum(edge.pointed for edge in findings.edges)
    figures = {"with a direction": pointed, "direction unknown": len(findings.edges) - pointed}
    if "bootstrap" in findings.info:
        figures["solid on repeating"] = sum(edge.grade == "solid" for edge in findings.edges)
    figures = {f"direct link{'s' * (len(findings.edges) != 1)}": len(findings.edges)} | figures
    figures[f"variable{'s' * (len(findings.isolated) != 1)} with no link"] = len(findings.isolated)
    tiles = (tag("div", tag("b", f"{count:,}"), label) for label, count in figures.items())
    return tag("div.tiles", tiles)


def _hubs(findings: Findings) -> Html | None:
    effects = Counter(edge.source for edge in findings.edges if edge.pointed).most_common(2)
    if not effects or effects[0][1] <= max([1, *(count for _, count in effects[1:])]):
        return None
    name, count = effects[0]
    return tag("p", variable(name), f" has the widest direct influence, on {count} variables.")


def _cautions(findings: Findings) -> list[Html | str]:
    cautions: list[Html | str] = [_repeatability(findings)]
    if findings.notes:
        problems = counted(len(findings.notes), "warning")
        cautions.append(join(tag("a", problems, href="#data"), " about the data may limit this."))
    if findings.conflicts:
        places = tag("a", counted(len(findings.conflicts), "place"), href="#data")
        cautions.append(join("The evidence is contradictory in ", places, "."))
    if findings.settings.get("regressor") == "linear":
        cautions.append("Effects are assumed to follow straight lines.")
    return [
        *cautions,
        "Something that was not measured can make two variables look like cause and effect. "
        "Treat each link as a lead, and confirm it with a trial before a costly decision.",
        "A missing link means that none was detected, not that none exists.",
    ]


def _repeatability(findings: Findings) -> str:
    if "bootstrap" not in findings.info:
        return "Whether the same links would appear in another sample has not been checked."
    grades = Counter(edge.grade for edge in findings.edges)
    times = counted(findings.info["bootstrap"]["n_resamples"], "time")
    meanings = {
        "solid": f"found in at least {SOLID:.0%} of the repeats",
        "likely": f"found in {LIKELY:.0%} to {SOLID:.0%}",
        "fragile": f"found in under {LIKELY:.0%}",
    }
    outcome = "".join(
        f" {counted(count, 'link')} {'is' if count == 1 else 'are'} {grade}: {text}."
        for grade, text in meanings.items()
        if (count := grades[grade])
    )
    return f"The analysis was repeated {times} on random parts of the data.{outcome}"
