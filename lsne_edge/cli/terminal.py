"""Results go to standard output, everything else to standard error, and all of it as plain text."""

from __future__ import annotations

import io
import json
import logging
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsne_edge.sources.recording import Guidance

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def set_up() -> None:
    if sys.__stdout__ and sys.__stderr__ and sys.stdout is sys.__stdout__:
        # A Jetson's camera driver prints to descriptor 1, so results take a copy, and 1 leads to 2.
        sys.stdout = os.fdopen(os.dup(1), "w", encoding=sys.__stdout__.encoding)
        os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    logging.getLogger("lsne_edge").addHandler(_Messages())
    logging.getLogger("lsne_edge").setLevel(logging.INFO)


def plain(text: str) -> str:
    """A file's name can hold escape sequences and line breaks, which a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(result: str) -> None:
    print(plain(result), flush=True)


def say_json(result: object) -> None:
    print(json.dumps(result), flush=True)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say(
            "  ".join(
                cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
            ).rstrip()
        )


def tell(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


@contextmanager
def guiding() -> Iterator[Callable[[Guidance], None]]:
    """Prints each new instruction of a recording, above a progress bar if there is a terminal."""
    said, bar = "", None

    def guide(guidance: Guidance) -> None:
        nonlocal said, bar
        if bar is None and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import BarColumn, Progress

            bar = stack.enter_context(Progress(BarColumn(), console=Console(stderr=True), transient=True))
            bar.add_task("", total=1)
        if guidance.message != said:
            tell(said := guidance.message)
        if bar:
            bar.update(bar.task_ids[0], completed=guidance.progress)

    with ExitStack() as stack:
        yield guide


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:  # `serve` keeps a log of its own
            tell(record.getMessage())
