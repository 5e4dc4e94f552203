"""The command line. A command imports the library only when it runs, so that help is instant."""

import atexit
import gc
import os
import sys

import typer

from . import fit, predict, steps

app = typer.Typer(
    help="Find the groups in a table, explain them, and label the next table.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(fit.fit)
app.command()(predict.predict)
app.command()(steps.steps)


def main() -> None:
    """Run a command. A fault in the input ends it with one message and the status 1."""
    from .terminal import INTERRUPTED, say

    # Searching the imported modules for garbage, again and again and at exit, slows a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="mixtura")
    except (ValueError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: There is not enough memory. Use fewer rows, columns or clusters.")
        sys.exit(1)
    except SystemExit as end:
        if end.code == INTERRUPTED:
            say("Interrupted.")
            os._exit(INTERRUPTED)  # an ordinary exit would wait for the threads that are at work
        raise
