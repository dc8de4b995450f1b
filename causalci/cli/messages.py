"""What goes to standard error: warnings, and one message in place of a traceback."""

import atexit
import gc
import os
import warnings
from typing import Any

import click

from causalci.errors import DataWarning, InputError
from causalci.graph.graphviz import GraphvizError


def note(text: object) -> None:
    click.echo(text, err=True)


class Program(click.Group):
    def invoke(self, context: click.Context) -> Any:
        # Imports make many objects that never die; collecting among them, as they load and
        # again at exit, would take a fifth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        seen: set[str] = set()

        def show(message: Warning | str, *_: Any, **__: Any) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                note(f"Warning: {message}")

        try:
            with warnings.catch_warnings(action="always", category=DataWarning):
                warnings.showwarning = show
                return super().invoke(context)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except GraphvizError as error:
            raise click.ClickException(f"Graphviz could not draw the graph: {error}") from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Use fewer rows or columns.") from error
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            raise click.ClickException(str(error)) from error
        except KeyboardInterrupt:
            note("\nInterrupted.")
            # The cache is written by now, and a normal exit would wait for tests still running.
            os._exit(130)
