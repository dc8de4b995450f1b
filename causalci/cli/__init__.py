"""The command line. Commands import the library only when they run, so that help is instant."""

import click

from causalci import __version__
from causalci.cli.check import check
from causalci.cli.discover import discover
from causalci.cli.independence import test, tests
from causalci.cli.messages import Program


@click.group(
    cls=Program,
    commands=[discover, test, check, tests],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(
    __version__, "--version", prog_name="causalci", message="%(prog)s %(version)s"
)
def main() -> None:
    """Learn a causal graph from a table, and test conditional independence.

    Try it: causalci discover --example diabetes -o graph.svg
    """
