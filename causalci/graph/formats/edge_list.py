"""A CSV file with one row an edge. A row with no target is an isolated node."""

import csv
import io
import re
from typing import Any

from causalci.errors import InputError
from causalci.graph.formats.records import assemble, flat_records, from_attributes, refuse_names
from causalci.graph.graph import CausalGraph
from causalci.table.cells import decimal_mark
from causalci.table.delimited import rows, separator

_ENDS = [("source", "target"), ("cause", "effect"), ("from", "to"), ("parent", "child")]
# What a spreadsheet would run as a formula, or strip of its zeros, goes behind an apostrophe.
_RISKY = r"'*([=+\-@]|0\d)"


def write(graph: CausalGraph) -> str:
    refuse_names(
        graph,
        r"^\s|\s$|^$|[\r\x00]",
        "Names in a CSV file cannot be empty, begin or end with a space, or hold a carriage return",
    )
    table = [
        {"source": a, "target": b, "directed": directed, **evidence}
        for a, b, directed, evidence in flat_records(graph)
    ]
    linked = {name for link in graph.links() for name in link[:2]}
    table += [{"source": name} for name in graph.nodes if name not in linked]
    header = list(dict.fromkeys(["source", "target", "directed", *(k for r in table for k in r)]))
    stream = io.StringIO()
    cells = [header, *([row.get(key, "") for key in header] for row in table)]
    csv.writer(stream, lineterminator="\n").writerows(map(_guarded, row) for row in cells)
    text = stream.getvalue()
    return text if text.isascii() else "\ufeff" + text  # without it, Excel garbles accents


def _guarded(cell: Any) -> Any:
    return "'" + cell if isinstance(cell, str) and re.match(_RISKY, cell) else cell


def read(text: str) -> CausalGraph:
    # Ours is known to use commas, though its rows may be full of other separators.
    lines = rows(text, "," if text.startswith("source,target") else separator(text))
    for _, header in lines:
        header = [name.lower() for name in header]
        if ends := next((pair for pair in _ENDS if {*pair} <= {*header}), None):
            break
    else:
        raise InputError(
            "An edge list needs a header with two of its columns named "
            f"{' or '.join(map(','.join, _ENDS))}."
        )
    nodes: dict[str, None] = {}
    records = []
    for line, cells in lines:
        cells = [cell[1:] if re.match("'" + _RISKY, cell) else cell for cell in cells]
        row = {key: cell for key, cell in zip(header, cells) if key and cell}
        a, b = (row.pop(end, "") for end in ends)
        if not a or len(cells) < 2 or any(cells[len(header) :]):
            raise InputError(f"Line {line} does not fit the header: {cells}.")
        if row.get("type", "").lower() in ("directed", "undirected"):  # as Gephi writes it
            row["directed"] = str(row.pop("type").lower() == "directed")
        for key, cell in row.items():
            if decimal_mark([cell]) == ",":
                row[key] = cell.replace(".", "").replace(",", ".")
        nodes |= dict.fromkeys(filter(None, (a, b)))
        if b:
            records.append(from_attributes(a, b, True, row))
    return assemble(nodes, records)
