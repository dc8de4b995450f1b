"""HTML in which every string is text unless it was built here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any


class Html(str):
    """Markup that is already safe to put in a page."""


def join(*parts: Any) -> Html:
    """Text is escaped, lists are flattened, and None and False are left out."""

    def render(part: Any) -> str:
        if isinstance(part, Html):
            return part
        if isinstance(part, Iterable) and not isinstance(part, str):
            return join(*part)
        return "" if part is None or part is False else escape(str(part))

    return Html("".join(map(render, parts)))


def tag(name: str, /, *children: Any, **attributes: Any) -> Html:
    """`name` may carry classes, as in "div.card.wide"; `data_id=1` gives data-id="1"."""
    name, *classes = name.split(".")
    attributes = {"class": " ".join(classes) or None} | attributes
    pairs = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    closing = "" if name in ("meta", "input") else f"{join(*children)}</{name}>"
    return Html(f"<{name}{pairs}>{closing}")


def row(cells: Iterable[Any], **attributes: Any) -> Html:
    return tag("tr", (tag("td", cell) for cell in cells), **attributes)


def table(headings: Sequence[str], rows: Iterable[Html]) -> Html:
    head = tag("thead", tag("tr", (tag("th", text, scope="col") for text in headings)))
    return tag("div.scroll", tag("table", head, tag("tbody", rows)))


def facts(pairs: dict[str, Any]) -> Html:
    """A definition list, without the entries that are None."""
    items = ((tag("dt", k), tag("dd", v)) for k, v in pairs.items() if v is not None)
    return tag("dl", items)


def bullets(items: Iterable[Any]) -> Html:
    return tag("ul", (tag("li", item) for item in items if item))


def variable(name: str) -> Html:
    """Isolated, so that a right-to-left name cannot reorder the sentence around it."""
    return tag("bdi", name)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
