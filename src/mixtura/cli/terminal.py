"""Results on standard output, and everything else on standard error. Text is never markup."""

import io
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from mixtura.workflow.summary import Sheet

Value = TypeVar("Value")

#: Progress appears after so many seconds, and in a log it repeats at most this often.
PATIENCE, LOG_INTERVAL = 1.5, 5.0

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NUMBER = re.compile(r"[<>]?[0-9][0-9,]*%?")


def printable(text: str) -> str:
    """With control characters spelled out, lest a cell drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def _console(stderr: bool = False) -> Console:
    if isinstance(stream := sys.stderr if stderr else sys.stdout, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 160
    return console


def say(text: str) -> None:
    _console(stderr=True).print(printable(text), soft_wrap=True)


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        say(f"Warning: {message}")


def say_written(path: Path, added: Mapping[str, str]) -> None:
    say(f"Wrote {path}, with the columns {', '.join(added.values())} added.")


def show(*sentences: str, bold: bool = False) -> None:
    for sentence in sentences:
        _console().print(printable(sentence), style="bold" if bold else None, soft_wrap=True)


def show_sheet(sheet: "Sheet", in_parts: bool = False) -> None:
    """`in_parts` lets a wide sheet go on below, with its first column repeated."""
    if not sheet.lines:
        return
    console = _console()
    lines = [list(map(printable, line)) for line in (sheet.header, *sheet.lines)]
    first, *rest = zip(*lines, strict=True)
    parts, room = [[first]], console.width - max(map(cell_len, first))
    for column in rest:
        widths = (max(map(cell_len, it)) + 3 for it in (*parts[-1][1:], column))
        if in_parts and len(parts[-1]) > 1 and sum(widths) > room:
            parts.append([first])
        parts[-1].append(column)
    show("", sheet.title, bold=True)
    for part in parts:
        table = Table(box=None, padding=(0, 3, 0, 0), pad_edge=False, header_style="dim")
        for name, *cells in part:
            numeric = all(map(_NUMBER.fullmatch, cells))
            table.add_column(name, justify="right" if numeric else "left", overflow="fold")
        for line in zip(*(column[1:] for column in part), strict=True):
            table.add_row(*line)
        console.print(table)


class Status:
    """Tells what long work is doing: on one line of a terminal, or now and then in a log."""

    def __init__(self) -> None:
        self._text, self._done = "Starting", threading.Event()
        self._console = _console(stderr=True)
        self._ticker = threading.Thread(target=self._tick, daemon=True)

    def __call__(self, stage: str, share: float | None = None) -> None:
        self._text = stage if share is None else f"{stage}, {share:.0%}"

    def __enter__(self) -> Self:
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._ticker.join()

    def run(self, work: Callable[[], Value]) -> Value:
        """On another thread, so that this one hears Ctrl-C even during a long kernel."""
        from numba.core import event

        console = self._console

        class Notice(event.Listener):  # type: ignore[misc]
            given = False

            def on_start(self, _: Any) -> None:
                if not self.given:
                    self.given = True
                    console.print("Compiling for this processor. Later runs start at once.")

            def on_end(self, _: Any) -> None: ...

        with event.install_listener("numba:compile", Notice()):
            future = ThreadPoolExecutor(1).submit(work)
            while not future.done():  # under Polars' handler, a signal does not end a wait
                wait([future], timeout=0.1)
            return future.result()

    def _tick(self) -> None:
        start = time.monotonic()

        def line() -> str:
            return f"{printable(self._text)} ({time.monotonic() - start:.0f} s)"

        if self._done.wait(PATIENCE):
            return
        if self._console.is_terminal:
            with self._console.status("") as spinner:
                while not self._done.wait(0.1):
                    spinner.update(Text(line()))
            return
        while not self._done.is_set():
            self._console.print(line(), soft_wrap=True)
            self._done.wait(LOG_INTERVAL)
