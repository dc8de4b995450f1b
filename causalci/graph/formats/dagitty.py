"""The model code of dagitty.net and its R package."""

import re
from collections import deque

from causalci.errors import InputError
from causalci.graph.formats.records import Record, assemble, from_mark, refuse_names
from causalci.graph.graph import CausalGraph

_MODEL = re.compile(r"\b(?:p?dag|mag|pag|(?:di)?graph)\b[^{}]*(\{.*\})", re.I | re.S)
_NAME = re.compile(r'"(?:\\"|[^"\n])*"|[\w.]+')
_MARK = re.compile(r"[<@]?-{1,2}[>@]?")
_TOKEN = re.compile(rf'{_NAME.pattern}|\[(?:"[^"]*"|[^]"])*\]|{_MARK.pattern}|[^\s;,]')


def write(graph: CausalGraph) -> str:
    refuse_names(
        graph,
        r"[\x00-\x1f\x7f]|\\$|^(graph)?$",
        "dagitty names cannot be empty or 'graph', hold a line break or end in a backslash",
    )
    ids = {
        name: name if re.fullmatch(r"[\w.]+", name, re.A) else '"' + name.replace('"', '\\"') + '"'
        for name in graph.nodes
    }
    edges = [f"{ids[a]} {'->' if arrow else '--'} {ids[b]}" for a, b, arrow in graph.links()]
    kind = "pdag" if graph.undirected_edges else "dag"
    return "\n".join([kind + " {", *ids.values(), *edges, "}", ""])


def read(text: str) -> CausalGraph:
    if not (model := _MODEL.search(text)):
        raise InputError("It is not dagitty code, which looks like: dag { a -> b }")
    tokens, records = deque(_TOKEN.findall(model[1])), list[Record]()
    try:
        nodes = _operand(tokens, records)
    except IndexError:
        raise InputError("A brace is left open.") from None
    if tokens:
        raise InputError(f"Found {tokens[0]!r} after the graph's closing brace.")
    return assemble(dict.fromkeys(nodes), records, both_ways=False)


def _operand(tokens: deque[str], records: list[Record]) -> list[str]:
    """Consume a name or a {group}, and return the nodes in it."""
    token = tokens.popleft()
    if _NAME.fullmatch(token):
        return [token[1:-1].replace('\\"', '"') if token[0] == '"' else token]
    if token != "{":
        raise InputError(f"Found {token!r} where a name is expected. Put odd names in quotes.")
    nodes: list[str] = []
    while tokens[0] != "}":
        nodes += _statement(tokens, records)
    tokens.popleft()
    return nodes


def _statement(tokens: deque[str], records: list[Record]) -> list[str]:
    """Consume an option, a node, or a chain of edges."""
    if tokens[1] == "=":
        for _ in range(3):
            tokens.popleft()
        return []
    left = _operand(tokens, records)
    nodes, edges = list(left), []
    while _MARK.fullmatch(tokens[0]):
        mark, right = tokens.popleft(), _operand(tokens, records)
        edges += [(a, mark, b) for a in left for b in right]
        nodes, left = nodes + right, right
    attributes = tokens.popleft() if tokens[0][0] == "[" and tokens[0] != "[" else ""
    beta = re.search(r'\bbeta\s*=\s*"?([-+.\deE]+)', attributes)
    records += [from_mark(*edge, {"weight": beta[1]} if beta else {}) for edge in edges]
    return [] if nodes == ["graph"] else nodes  # graph [...] holds options
