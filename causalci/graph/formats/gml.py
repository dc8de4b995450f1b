"""GML, through networkx. An undirected edge is two arcs, as GML cannot mix the kinds."""

import networkx as nx

from causalci.errors import InputError
from causalci.graph.formats.records import assemble, attribute_graph, from_attributes
from causalci.graph.graph import CausalGraph


def write(graph: CausalGraph) -> str:
    try:
        return "\n".join(nx.generate_gml(attribute_graph(graph))) + "\n"
    except nx.NetworkXError as error:
        raise InputError(f"GML cannot hold this evidence: {error}. Save as .json.") from None


def read(text: str) -> CausalGraph:
    try:
        parsed = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, AttributeError, IndexError, TypeError) as error:
        raise InputError(f"It is not valid GML: {error}.") from None
    names = {key: str(n.get("label", n.get("name", key))) for key, n in parsed.nodes(data=True)}
    records = [
        from_attributes(names[a], names[b], parsed.is_directed(), attributes)
        for a, b, attributes in parsed.edges(data=True)
    ]
    return assemble(names.values(), records)
