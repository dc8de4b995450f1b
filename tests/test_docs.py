"""The Python examples in the README and the docs run, and so do the notebooks.

A comment on the line before a block changes that: `<!-- not run -->` or `<!-- needs: module -->`.
"""

import re
import textwrap
from importlib.util import find_spec
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:<!-- *([^\n]*?) *-->\s*?)?^ *```python\n(.*?)^ *```", re.S | re.M)


def examples(text):
    """The blocks to run, each padded so that a traceback gives its line in the page."""
    for block in BLOCK.finditer(text):
        kind, _, modules = (block[1] or "").partition(":")
        needed = modules.replace(",", " ").split() if kind == "needs" else []
        if kind != "not run" and all(map(find_spec, needed)):
            yield "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])


def test_comments_choose_the_blocks():
    comments = ["", "<!-- not run -->", "<!-- needs: json -->\n", "<!-- needs: json, absent_ -->"]
    text = "".join(f"{comment}\n```python\n{i}\n```\n" for i, comment in enumerate(comments))
    assert [code.strip() for code in examples(text)] == ["0", "2"]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(examples(page.read_text(encoding="utf-8")))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {"__name__": "example"}
    for code in examples(page.read_text(encoding="utf-8")):
        exec(compile(code, page, "exec"), names)
    assert names.keys() > {"__name__", "__builtins__"}


@pytest.mark.parametrize("file", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda file: file.name)
def test_the_notebooks_run(file, tmp_path):
    nbclient, nbformat = map(pytest.importorskip, ["nbclient", "nbformat"])
    notebook = nbformat.read(file, as_version=4)
    resources = {"metadata": {"path": str(tmp_path)}}
    nbclient.NotebookClient(notebook, timeout=300, resources=resources).execute()
    assert any(cell.get("outputs") for cell in notebook.cells)
