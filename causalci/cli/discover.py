"""`causalci discover`."""

import shlex
import sys
from typing import Any

import click

import causalci as cc
from causalci.cli.messages import note
from causalci.cli.options import (
    Command,
    given,
    reading_options,
    refuse,
    selection_options,
    test_options,
    work_options,
)

_SHARED = ("alpha", "knowledge", "cache")
_OWN = {
    "pc": ("test", "settings", "max_depth", "colliders", "orient", "time_limit", "exhaustive"),
    "lingam": ("measure", "regressor", "prune"),
}
CONFLICTS_SHOWN = 3


@click.command(cls=Command, short_help="Learn a causal graph from a table.")
@click.argument("file", required=False)
@click.option(
    "--example",
    metavar="NAME",
    help="Built-in data in place of FILE: diabetes, or a simulated family with a known graph, such "
    "as gaussian, non_gaussian, nonlinear or mixed.",
)
@click.option(
    "--output",
    "-o",
    "outputs",
    multiple=True,
    metavar="OUT",
    help="Write a drawing (.svg .png .pdf), a report (.html) or a graph file (.json .dot .csv .gml "
    ".graphml .dagitty .txt .mmd); can be repeated.",
)
@click.option("--method", type=click.Choice(list(_OWN)), default="pc", show_default=True)
@click.option("--alpha", type=float, metavar="A", help="The significance level.  [default: 0.01]")
@click.option("--knowledge", metavar="FILE", help="Tiers and edges, in Tetrad's knowledge format.")
@click.option(
    "--bootstrap",
    type=click.IntRange(1),
    metavar="N",
    help="Give the consensus of N resamples, with each edge's frequency.",
)
@click.option(
    "--explain",
    nargs=2,
    multiple=True,
    metavar="A B",
    help="Say why this edge is present, absent or points its way; can be repeated.",
)
@click.option(
    "--reference", metavar="GRAPH", help="Score against this graph, and mark the drawing."
)
@test_options
@click.option("--max-depth", type=int, metavar="N", help="PC: the largest conditioning set.")
@click.option(
    "--colliders", metavar="RULE", help="PC: majority (default), conservative, maxp or sepset."
)
@click.option(
    "--orient", metavar="HOW", help="PC: meek (default), or residuals to direct more edges."
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="PC: then give the graph so far.")
@click.option(
    "--exhaustive", is_flag=True, default=None, help="PC: try every set, however dense the graph."
)
@click.option(
    "--measure", metavar="NAME", help="LiNGAM: entropy (default), tanh, kernel or a test."
)
@click.option("--regressor", metavar="NAME", help="LiNGAM: linear (default) or adaptive.")
@click.option("--prune", metavar="HOW", help="LiNGAM: auto (default), lasso, oracle or a test.")
@work_options
@click.option("--quiet", "-q", is_flag=True, help="Show no progress bar.")
@selection_options
@reading_options
def discover(
    file: str | None,
    example: str | None,
    outputs: tuple[str, ...],
    method: str,
    bootstrap: int | None,
    explain: tuple[tuple[str, str], ...],
    reference: str | None,
    seed: int,
    jobs: int,
    scheduler: str | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Learn a causal graph from FILE: CSV or other delimited text, Excel or Parquet.

    Prints one edge a line: `a -> b`, or `a -- b` where the direction is open.
    """
    if (file is None) == (example is None):
        raise click.UsageError("Give either a FILE or --example NAME, such as --example diabetes.")
    search = {name: options.pop(name) for name in (*_SHARED, *_OWN[method])}
    for other in _OWN.keys() - {method}:
        refuse({name: options.pop(name) for name in _OWN[other]}, f"needs --method {other}")

    from causalci.cli.cluster import running_on
    from causalci.cli.inputs import make_test, read_example, read_file
    from causalci.cli.outputs import check_outputs
    from causalci.graph.files import FORMATS
    from causalci.table.sample import locate_query

    inputs = [file, reference, search["knowledge"], search["cache"]]
    formats = check_outputs(outputs, (*FORMATS, "html"), inputs)
    if file is None:
        table, truth = read_example(str(example), seed, options)
    else:
        table, truth = cc.Table(read_file(file, options)), None
    for a, b in explain:
        locate_query(table, [a], [b], ())
    if reference:
        truth = cc.CausalGraph.load(reference)
        cc.compare(cc.CausalGraph(table.nodes), truth)  # wrong names fail now, not after the search

    if method == "pc":
        search["test"] = make_test(search["test"], search.pop("settings"), table)
    search = given(search) | {"n_jobs": jobs, "random_state": seed, "progress": not quiet}
    for name in search.keys() & {"measure", "prune"}:
        if ":" in search[name]:
            search[name] = make_test(search[name], {}, table)
    estimator = cc.PC(**search) if method == "pc" else cc.DirectLiNGAM(**search)
    with running_on(scheduler, search.get("test")):
        graph, stability = estimator.fit(table).graph_, None
        if bootstrap:
            stability = cc.bootstrap(estimator, table, bootstrap, seed, jobs, progress=not quiet)
            graph = stability.graph

    try:
        drawing = {"reference": truth} if reference else {}
        _write(formats, graph, drawing, estimator, stability, source=file or example)
    finally:  # a failed drawing must not lose the result, nor a closed pipe the files
        if graph.links():
            click.echo(graph)
    for a, b in explain:
        click.echo(f"\n{estimator.explain(a, b)}")
    _comment(graph, bootstrap)
    if truth is not None:
        note(f"\nAgainst {reference or 'the true graph'}:\n{cc.compare(graph, truth)}")


def _write(
    formats: dict[str, str],
    graph: Any,
    drawing: dict[str, Any],
    estimator: Any,
    stability: Any,
    source: str | None,
) -> None:
    from causalci.graph.files import DRAWINGS

    for path, format in formats.items():
        if format == "html":
            command = shlex.join(["causalci", *sys.argv[1:]])
            cc.report(estimator, path, stability=stability, source=source, command=command)
        elif format in DRAWINGS:
            graph.draw(path, **drawing)
        else:
            graph.save(path)


def _comment(graph: Any, resamples: int | None) -> None:
    if not graph.links():
        note("No edges were found.")
    elif resamples:
        note(f"\nShare of the {resamples} resamples with each edge:")
        for a, b, directed in graph.links():
            note(
                f"  {graph.evidence(a, b)['frequency']:4.0%}  {a} {'->' if directed else '--'} {b}"
            )
    conflicts = graph.info.get("conflicts", [])
    for conflict in conflicts[:CONFLICTS_SHOWN]:
        note(f"Conflict: {conflict}.")
    if (hidden := len(conflicts) - CONFLICTS_SHOWN) > 0:
        note(f"And {hidden} more; a .json or .html output lists every conflict.")
