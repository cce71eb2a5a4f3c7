"""Progress: a bar on a terminal, and otherwise a line in the log now and then."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")

CONSOLE = Console(stderr=True)
LINE_EVERY_S = 30


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that advances the bar by one."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=CONSOLE, transient=True, disable=not CONSOLE.is_terminal) as progress:
        task = progress.add_task(escape(description), total=total)
        told_at = time.monotonic()

        def advance() -> None:
            nonlocal told_at
            progress.advance(task)
            if not CONSOLE.is_terminal and time.monotonic() > told_at + LINE_EVERY_S:
                told_at = time.monotonic()
                logging.getLogger("cagecount").info("%s: %d of %d", description, progress.tasks[0].completed, total)

        yield advance


def track(items: Collection[Item], description: str) -> Iterator[Item]:
    with bar(description, len(items)) as advance:
        for item in items:
            yield item
            advance()
