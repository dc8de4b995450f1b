"""Choosing a format by extension, and reading and writing graph files safely."""

import os
import shutil
import uuid
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from causalci.errors import InputError, unknown
from causalci.graph.graph import CausalGraph
from causalci.table.text import AnyPath, about_file, read_text

DRAWINGS = ("svg", "png", "pdf")
# Each format's module under `formats`, which has write(graph) -> text and read(text) -> graph.
_MODULES = {
    "json": "native",
    "dot": "dot",
    "gml": "gml",
    "graphml": "graphml",
    "dagitty": "dagitty",
    "tetrad": "tetrad",
    "csv": "edge_list",
    "mermaid": "mermaid",
}
_ALIASES = {"gv": "dot", "txt": "tetrad", "mmd": "mermaid"}
FORMATS = (*DRAWINGS, "html", *_MODULES)


def check_output(
    path: AnyPath, format: str | None = None, formats: tuple[str, ...] = FORMATS
) -> str:
    """The format that `path` would get; raises if that is not in `formats` or cannot be written."""
    with about_file(path, "write") as file:
        format = _format(file, format, formats)
        folder = file.resolve().parent
        if file.is_dir():
            raise InputError("It is a folder.")
        if not folder.is_dir():
            raise InputError(f"The folder {str(file.parent)!r} does not exist.")
        if not os.access(folder, os.W_OK) or (file.exists() and not os.access(file, os.W_OK)):
            raise InputError("Permission denied.")
    return format


def save(graph: CausalGraph, path: AnyPath, format: str | None = None) -> None:
    format = check_output(path, format)
    if format in DRAWINGS:
        return draw(graph, path, format)
    if format == "html":  # reports build on graphs, so this layer can only hand over by name
        return import_module("causalci.reports.page").report(graph, path)
    with about_file(path, "write"):
        text = _module(format).write(graph)
    write_file(path, text.encode())


def draw(graph: CausalGraph, path: AnyPath, format: str | None = None, **options: Any) -> None:
    from causalci.graph.drawing import picture

    format = check_output(path, format, (*DRAWINGS, "dot"))
    write_file(path, picture(graph, format, **options))


def load(path: AnyPath, format: str | None = None, encoding: str | None = None) -> CausalGraph:
    with about_file(path, "read") as file:
        format = _format(file, format, tuple(name for name in _MODULES if name != "mermaid"))
        return _module(format).read(read_text(file, encoding))


def write_file(path: AnyPath, content: bytes) -> None:
    """Replace a file in one step, so that a failure leaves the old one as it was."""
    with about_file(path, "write") as file:
        target = file.resolve()
        draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            draft.write_bytes(content)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _format(file: Path, format: str | None, formats: tuple[str, ...]) -> str:
    asked = (format or file.suffix).lower().removeprefix(".")
    if (name := _ALIASES.get(asked, asked)) in formats:
        return name
    if format:
        raise unknown("format", [format], formats)
    known = [name for name in formats if name not in ("tetrad", "mermaid")]
    known += [alias for alias, name in _ALIASES.items() if name in formats]
    raise InputError(f"Its extension must be one of .{', .'.join(known)}.")


def _module(format: str) -> ModuleType:
    return import_module(f"causalci.graph.formats.{_MODULES[format]}")
