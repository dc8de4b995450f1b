"""causalci's own JSON, the one format that keeps everything."""

import json

from causalci.errors import InputError
from causalci.graph.formats.records import flag, plain
from causalci.graph.graph import CausalGraph

NAME, VERSION = "causalci-graph", 1


def write(graph: CausalGraph) -> str:
    edges = [
        {"source": a, "target": b, "directed": directed, "evidence": graph.evidence(a, b)}
        for a, b, directed in graph.links()
    ]
    document = {"format": NAME, "version": VERSION, "nodes": graph.nodes, "edges": edges}
    return json.dumps(plain(document | {"info": graph.info}), ensure_ascii=False, indent=1) + "\n"


def read(text: str) -> CausalGraph:
    try:
        document = json.loads(text)
    except ValueError as error:
        raise InputError(f"It is not valid JSON: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != NAME:
        raise InputError(f'It is not a causalci graph, which has "format": "{NAME}".')
    if (version := document.get("version")) != VERSION:
        raise InputError(
            f"It has format version {version!r}, and this causalci reads version {VERSION}. "
            "Upgrade causalci to read a newer file."
        )
    try:
        edges = {(edge["source"], edge["target"]): edge for edge in document["edges"]}
        return CausalGraph(
            document["nodes"],
            [ends for ends, edge in edges.items() if flag(edge["directed"])],
            [ends for ends, edge in edges.items() if not flag(edge["directed"])],
            evidence={ends: edge.get("evidence", {}) for ends, edge in edges.items()},
            info=document.get("info"),
        )
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"The field {error} is missing.") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"A field has the wrong type: {error}.") from None
