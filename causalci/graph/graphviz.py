"""Graphviz, run in a child process.

Its C code prints to standard error, ignores Ctrl-C and can abort. In a child, all that is harmless.
This file is also that child's script, so it imports nothing from causalci.
"""

import json
import os
import subprocess
import sys
from typing import Any

Attributes = dict[str, Any]
LegendRow = tuple[str, Attributes | None]  # the text, and the style of a sample edge beside it


class GraphvizError(RuntimeError):
    """Graphviz failed; the message is its own."""


def render(source: str, engine: str, format: str, legend: list[LegendRow]) -> bytes:
    """Lay out DOT text and draw it, with the legend underneath.

    Nodes that share a `band` attribute are outlined together under that name.
    """
    return _call("render", source, engine, format, legend)


def parse(source: str) -> dict[str, Any]:
    """DOT text as `directed`, `nodes` (id, attributes) and `edges` (tail, head, attributes)."""
    return json.loads(_call("parse", source))


def _call(*request: Any) -> bytes:
    child = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps(request).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, sys.path)))},
    )
    if child.returncode:
        lines = child.stderr.decode(errors="replace").splitlines()
        own = [line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")]
        raise GraphvizError((own or lines or [f"exit status {child.returncode}"])[-1])
    return child.stdout


def _render(graph: Any, engine: str, format: str, legend: list[LegendRow]) -> bytes:
    bands: dict[str, list[Any]] = {}
    for node in graph.nodes():
        if band := node.attr["band"]:
            bands.setdefault(band, []).append(node)
    if not legend and not bands:
        return graph.draw(format=format, prog=engine)
    # Both are placed after the layout, so that they distort nothing and suit every engine.
    graph.layout(engine)
    box = [float(side) for side in graph.graph_attr["bb"].split(",")]
    for name, members in bands.items():
        _add_band(graph, box, name, members)
    _add_legend(graph, box, legend)
    graph.graph_attr.update(splines="line", overlap="true", pack="false", bb="", layout="nop2")
    return graph.draw(format=format, prog="nop2")


def _add_band(graph: Any, box: list[float], name: str, members: list[Any]) -> None:
    """An outline around nodes of neighbouring ranks, right across the drawing."""
    axis, size = (0, "width") if graph.graph_attr.get("rankdir") == "LR" else (1, "height")
    spans = [(float(n.attr["pos"].split(",")[axis]), 36 * float(n.attr[size]) + 7) for n in members]
    low, high = [box[0] - 44, box[1] - 6], [box[2] + 8, box[3] + 20]  # with room for the name
    low[axis], high[axis] = min(c - r for c, r in spans), max(c + r for c, r in spans)
    graph.add_node(
        f"\t{name}",
        id=name.replace(" ", "-"),
        label=name + r"\l",
        labelloc="t",
        pos=f"{(low[0] + high[0]) / 2},{(low[1] + high[1]) / 2}",
        width=(high[0] - low[0]) / 72,
        height=(high[1] - low[1]) / 72,
        fixedsize=True,
        style="rounded",
        color="#b4b9c1",
        fontcolor="#6a7079",
        fontsize=10,
        penwidth=0.6,
    )


def _add_legend(graph: Any, box: list[float], legend: list[LegendRow]) -> None:
    left, bottom, right, _ = box
    scale = max(1.0, (right - left) / 900)
    for row, (text, sample) in enumerate(legend):
        y = bottom - scale * (22 + 15 * row)
        start, end = f"\tlegend {row}", f"\tlegend {row} text"  # no name's id has a tab
        width = 5.2 * len(text) + 12
        common = {"shape": "plaintext", "style": "", "fixedsize": True, "height": 0.15 * scale}
        graph.add_node(
            end,
            label=text + r"\l",
            pos=f"{left + scale * (40 * bool(sample) + width / 2)},{y}",
            width=scale * width / 72,
            margin=f"{0.08 * scale},0",
            fontsize=9.5 * scale,
            id=f"legend-{row}",
            **common,
        )
        if sample:
            graph.add_node(
                start, label="", pos=f"{left},{y}", width=0.02, id=f"key-{row}", **common
            )
            sizes = {key: scale * sample[key] for key in ("penwidth", "arrowsize", "fontsize")}
            graph.add_edge(start, end, **sample | sizes, id=f"sample-{row}")


def _parse(graph: Any) -> bytes:
    def attributes(item: Any, defaults: Any) -> Attributes:
        return {key: value for key in defaults if (value := item.attr[key])}

    nodes = [(node, attributes(node, graph.node_attr)) for node in graph.nodes()]
    edges = [(*edge, attributes(edge, graph.edge_attr)) for edge in graph.edges()]
    return json.dumps({"directed": graph.directed, "nodes": nodes, "edges": edges}).encode()


if __name__ == "__main__":
    from pygraphviz import AGraph

    job, text, *arguments = json.load(sys.stdin)
    jobs: dict[str, Any] = {"render": _render, "parse": _parse}
    sys.stdout.buffer.write(jobs[job](AGraph().from_string(text), *arguments))
