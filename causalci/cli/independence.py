"""`causalci test` and `causalci tests`."""

from typing import Any

import click

from causalci.cli.options import Command, reading_options, test_options


@click.command(cls=Command, short_help="Test one conditional independence.")
@click.argument("file")
@click.argument("formula")
@test_options
@click.option("--plot", metavar="OUT", help="Draw the null distribution: .svg, .png or .pdf.")
@reading_options
def test(
    file: str,
    formula: str,
    test: str | None,
    settings: dict[str, Any],
    seed: int,
    plot: str | None,
    **reading: Any,
) -> None:
    """Test whether two columns of FILE are independent given others.

    FORMULA is "y ~ x | z1 + z2", in quotes. A small p-value is evidence of dependence.
    """
    from causalci.cli.inputs import make_test, read_file
    from causalci.cli.outputs import check_outputs
    from causalci.graph.files import DRAWINGS
    from causalci.table.formula import parse_formula
    from causalci.table.table import Table

    check_outputs([plot] if plot else [], DRAWINGS, [file])
    columns = tuple(name for part in parse_formula(formula) for name in part)
    table = Table(read_file(file, reading | {"columns": columns}))
    result = make_test(test, settings, table).test_formula(formula, table, seed)
    if plot:
        result.plot(plot)
    click.echo(result)


@click.command(short_help="List the tests, with what each assumes and costs.")
def tests() -> None:
    """List the tests that --test takes, with what each assumes and costs."""
    from causalci.citests.registry import available, resolve
    from causalci.errors import InputError

    click.echo("auto\n  chi2 when every column is categorical, and adaptive otherwise")
    for name in available():
        try:
            test = resolve(name)
        except InputError as error:
            facts = {"broken": str(error)}
        else:
            facts = {"accepts": test.accepts, "assumes": test.assumes, "cost": test.cost}
            if defaults := test.get_params(deep=False) if test.name else None:
                facts["--set"] = ", ".join(f"{key}={value}" for key, value in defaults.items())
        click.echo(f"\n{name}")
        for key, text in facts.items():
            if text:
                click.echo(click.wrap_text(text, 100, f"  {key:9}", " " * 11))
