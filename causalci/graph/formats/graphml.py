"""GraphML. An undirected edge is written as two arcs, as networkx refuses mixed files."""

from typing import Any
from xml.etree import ElementTree

from causalci.errors import InputError, unknown
from causalci.graph.formats.records import (
    assemble,
    attribute_graph,
    flag,
    from_attributes,
    node_names,
    refuse_names,
)
from causalci.graph.graph import CausalGraph

_TYPES: dict[str | None, Any] = {"boolean": flag, "int": int, "long": int}
_TYPES |= {"float": float, "double": float}


def write(graph: CausalGraph) -> str:
    import networkx as nx

    refuse_names(graph, r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "XML cannot hold control characters")
    lines = nx.generate_graphml(attribute_graph(graph))
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *lines, ""])


def read(text: str) -> CausalGraph:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"It is not valid XML: {error}.") from None
    if len(graphs := root.findall("{*}graph")) != 1:
        raise InputError(f"Expected one GraphML <graph>, but found {len(graphs)}.")
    keys = {key.get("id"): key for key in root.iterfind("{*}key[@attr.name]")}

    def data(element: ElementTree.Element) -> dict[str, Any]:
        found = [(keys.get(item.get("key")), item.text) for item in element.iterfind("{*}data")]
        try:
            return {
                key.attrib["attr.name"]: _TYPES.get(key.get("attr.type"), str)(value)
                for key, value in found
                if key is not None and value
            }
        except ValueError as error:
            raise InputError(f"A value does not have its declared type: {error}") from None

    labels = {}
    for node in graphs[0].iterfind(".//{*}node[@id]"):
        key, row = node.attrib["id"], data(node)
        drawn = node.findtext(".//{*}NodeLabel", "").strip()  # where yEd keeps the name
        labels[key] = str(row.get("name") or row.get("label") or drawn or key)
    names, records = node_names(labels), []
    for edge in graphs[0].iterfind(".//{*}edge"):
        ends = [edge.get("source"), edge.get("target")]
        if strangers := [end for end in ends if end not in names]:
            raise unknown("node in an edge", strangers, names)
        a, b = (names[str(end)] for end in ends)
        directed = flag(edge.get("directed", graphs[0].get("edgedefault") != "undirected"))
        records.append(from_attributes(a, b, directed, data(edge)))
    return assemble(names.values(), records)
