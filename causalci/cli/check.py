"""`causalci check`."""

from typing import Any

import click

from causalci.cli.options import (
    Command,
    reading_options,
    selection_options,
    test_options,
    work_options,
)


@click.command(cls=Command, short_help="Check a graph against data.")
@click.argument("file")
@click.argument("graph")
@click.option("--alpha", default=0.05, metavar="A", help="The significance level.  [default: 0.05]")
@test_options
@work_options
@selection_options
@reading_options
def check(
    file: str,
    graph: str,
    alpha: float,
    test: str | None,
    settings: dict[str, Any],
    seed: int,
    cache: str | None,
    jobs: int,
    scheduler: str | None,
    **reading: Any,
) -> None:
    """Test the independences that GRAPH implies on the data in FILE.

    GRAPH is a .json, .dot, .gml, .graphml, .dagitty, Tetrad .txt or edge-list .csv file. Prints a
    p-value for the whole graph, then the independences that the data violate, worst first.
    """
    from causalci.cli.cluster import running_on
    from causalci.cli.inputs import make_test, read_file
    from causalci.graph.graph import CausalGraph
    from causalci.table.table import Table
    from causalci.trust.check_graph import check_graph

    claimed = CausalGraph.load(graph)
    columns = reading["columns"] or tuple(claimed.nodes)
    table = Table(read_file(file, reading | {"columns": columns}))
    chosen = make_test(test, settings, table)
    with running_on(scheduler, chosen):
        result = check_graph(
            claimed, table, chosen, alpha=alpha, cache=cache, n_jobs=jobs, random_state=seed
        )
    click.echo(result)
