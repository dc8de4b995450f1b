"""Tetrad's text format, which causal-learn also prints and reads."""

import re

from causalci.errors import InputError, unknown
from causalci.graph.formats.records import assemble, from_mark, refuse_names
from causalci.graph.graph import CausalGraph

_START = re.compile(r"^\s*Graph Nodes:(.*?)^\s*Graph Edges:", re.M | re.S | re.I)
_EDGE = re.compile(r"(?:\d+\.\s+)?(\S+)\s+([<o-]-[>o-])\s+(\S+)")


def write(graph: CausalGraph) -> str:
    refuse_names(
        graph, r"[\s;,\x00]|^$", "Tetrad names cannot be empty or hold spaces, commas or semicolons"
    )
    edges = [
        f"{number}. {a} {'-->' if directed else '---'} {b}"
        for number, (a, b, directed) in enumerate(graph.links(), 1)
    ]
    return "\n".join(["Graph Nodes:", ";".join(graph.nodes), "", "Graph Edges:", *edges, ""])


def read(text: str) -> CausalGraph:
    if not (start := _START.search(text)):
        raise InputError("It is not a Tetrad graph, which has 'Graph Nodes:' and 'Graph Edges:'.")
    listed, records = re.findall(r"[^\s;,]+", start[1]), []
    lines = map(str.strip, text[start.end() :].split("\n"))
    for number, line in enumerate(lines, text.count("\n", 0, start.end()) + 1):
        if edge := _EDGE.match(line):
            records.append(from_mark(edge[1], edge[2], edge[3], {}))
        elif line.endswith(":"):  # the next section, such as "Graph Attributes:"
            break
        elif line:
            raise InputError(f"Line {number} is not an edge such as '1. a --> b': {line!r}.")
    ends = {name for record in records for name in record[:2]}
    # Tetrad puts a latent node in parentheses in the list, but not in its edges.
    latent = {f"({name})": name for name in ends - set(listed)}
    nodes = [latent.get(name, name) for name in listed]
    if strangers := ends - set(nodes):
        raise unknown("node in an edge", sorted(strangers), nodes)
    return assemble(nodes, records, both_ways=False)
