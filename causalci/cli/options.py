"""Options that several commands share, and the parsing of lists and settings."""

import ast
import csv
import os
import re
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Any], Any]

_OPTION = re.compile(r"--|-[A-Za-z]")  # -999 is a value


class ListOption(click.Option):
    """Takes `a b c`, `a,b,c` or repeats. As in CSV, "double quotes" protect a comma."""

    def __init__(self, *args: Any, **settings: Any) -> None:
        settings["multiple"] = True
        super().__init__(*args, **settings)

    def type_cast_value(self, context: click.Context, value: Any) -> Any:
        rows = (csv.reader([words]) for words in super().type_cast_value(context, value) or ())
        return tuple(item.strip() for row in rows for item in next(row) if item.strip())


class Command(click.Command):
    """Repeats a `ListOption` before each of its words, as click takes only one."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        options = {name: p for p in self.params if isinstance(p, click.Option) for name in p.opts}
        owed = sum(isinstance(p, click.Argument) for p in self.params)
        spelled: list[str] = []
        open_list, values_left = None, 0
        for position, word in enumerate(args):
            if values_left:
                values_left -= 1
            elif word == "--":
                spelled += args[position:]
                break
            elif _OPTION.match(word):
                name, attached, _ = word.partition("=")
                option = options.get(name)
                open_list = name if isinstance(option, ListOption) else None
                values_left = option.nargs - len(attached) if option and not option.is_flag else 0
            elif open_list and not (owed and (os.path.isfile(word) or "~" in word)):
                spelled.append(open_list)
            else:
                open_list, owed = None, max(owed - 1, 0)
            spelled.append(word)
        return super().parse_args(context, spelled)


def literal(text: str) -> Any:
    """A number, true, false, none, a list, or else the text itself."""
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false", "none") else text)
    except (ValueError, SyntaxError):
        return text


def _settings(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    if malformed := [pair for pair in pairs if "=" not in pair]:
        raise click.BadParameter(f"write it as KEY=VALUE, not {malformed[0]!r}.")
    return {key: literal(value) for key, value in (pair.split("=", 1) for pair in pairs)}


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _list(name: str, help: str, metavar: str = "NAME...") -> Decorator:
    return click.option(name, cls=ListOption, metavar=metavar, help=help)


test_options = _together(
    click.option(
        "--test",
        metavar="NAME",
        help="A name from `causalci tests`, or module:function.  [default: auto]",
    ),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_settings,
        help="A parameter of the test; can be repeated.",
    ),
    click.option(
        "--seed", type=click.IntRange(0), default=0, metavar="N", help="Random seed.  [default: 0]"
    ),
)

work_options = _together(
    click.option("--cache", metavar="FILE", help="Keep the tests' answers here between runs."),
    click.option("--jobs", "-j", default=-1, metavar="N", help="Cores to use.  [default: all]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run the tests on this Dask cluster."),
)

selection_options = _together(
    _list("--columns", "Use only these columns."), _list("--drop", "Leave these columns out.")
)

reading_options = _together(
    _list("--categorical", "Treat these columns as categories."),
    _list("--continuous", "Treat these columns as numbers."),
    _list("--missing", "More markers of a missing value, such as -999.", "TEXT..."),
    click.option("--sep", metavar="CHAR", help="The separator: a character, tab or space."),
    click.option("--decimal", metavar="CHAR", help="The decimal mark: . or ,"),
    click.option("--encoding", metavar="NAME", help="The text encoding.  [default: utf-8]"),
    click.option("--header/--no-header", default=None, help="Whether a row of names comes first."),
    click.option("--skip", type=click.IntRange(0), metavar="N", help="Lines to skip first."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet."),
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that defaults stay the library's own."""
    return {name: value for name, value in options.items() if value not in (None, (), {})}


def refuse(options: dict[str, Any], reason: str) -> None:
    """An option that would have no effect is a mistake, not something to ignore."""
    for parameter in click.get_current_context().command.params:
        if parameter.name in given(options):
            raise click.UsageError(f"{parameter.opts[0]} {reason}.")
