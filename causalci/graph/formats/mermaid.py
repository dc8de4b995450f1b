"""A Mermaid flowchart, for Markdown pages. It is only written."""

import re

from causalci.graph.graph import CausalGraph


def write(graph: CausalGraph) -> str:
    ids = {name: f"n{i}" for i, name in enumerate(graph.nodes)}
    nodes = [f'  {ids[name]}["{_label(name)}"]' for name in graph.nodes]
    edges = [f"  {ids[a]} {'-->' if arrow else '---'} {ids[b]}" for a, b, arrow in graph.links()]
    return "\n".join(["flowchart TD", *nodes, *edges, ""])


def _label(name: str) -> str:
    """Labels are read as Markdown and HTML, so punctuation goes in as entity codes."""
    # Any line with "direction LR" in it is read as that statement, even inside quotes.
    risky = r"[^\w \n]|\b_|_\b|(?<=direction) "
    escaped = re.sub(risky, lambda match: f"#{ord(match[0])};", name)
    return escaped.replace("\n", "<br>") or " "
