"""The command line. A command imports the library only when it runs, so that help is instant."""

import atexit
import gc
import os
import signal
import sys

import typer

from mixtura import leftovers

from . import fit, predict, steps

INTERRUPTED, TERMINATED = 128 + signal.SIGINT, 128 + signal.SIGTERM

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
    from .terminal import say

    # Searching the imported modules for garbage, again and again and at exit, slows a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        app(prog_name="mixtura")
    except (ValueError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: There is not enough memory. Use fewer rows, columns or clusters.")
        sys.exit(1)
    except SystemExit as end:
        if end.code in (INTERRUPTED, TERMINATED):
            leftovers.remove()
            say("Interrupted.")
            os._exit(int(end.code))  # an ordinary exit would wait for the threads that are at work
        raise
    finally:
        signal.signal(signal.SIGTERM, before)
