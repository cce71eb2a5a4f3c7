"""Progress bars on stderr, shown only on a terminal."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")

CONSOLE = Console(stderr=True)


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function that advances the bar by one."""
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=CONSOLE, transient=True, disable=not CONSOLE.is_terminal) as progress:
        task = progress.add_task(escape(description), total=total)
        yield lambda: progress.advance(task)


def track(items: Collection[Item], description: str) -> Iterator[Item]:
    with bar(description, len(items)) as advance:
        for item in items:
            yield item
            advance()
