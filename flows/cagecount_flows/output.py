"""Printing a command's result, for people or as JSON."""

import json
import logging
import sys
from contextlib import suppress
from itertools import groupby
from typing import Any

from cagecount_flows.commands import Result


class _StderrHandler(logging.Handler):
    """Looks stderr up for each line, so that lines appear above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a run goes on although its log is full or has no reader
            print(record.getMessage(), file=sys.stderr)


def log_to_stderr() -> None:
    logger = logging.getLogger("cagecount")
    if not any(isinstance(handler, _StderrHandler) for handler in logger.handlers):
        logger.addHandler(_StderrHandler())


def show(result: Result, as_json: bool) -> None:
    print(json.dumps(result.data, indent=2) if as_json else result.text or as_text(result.data))


def as_text(data: list[dict[str, Any]] | dict[str, Any]) -> str:
    if isinstance(data, list):
        return "\n\n".join(_table(list(rows)) for _, rows in groupby(data, key=list))
    width, lines = max(map(len, data)), []
    for key, value in data.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            lines.append("\n" + as_text(value))
        else:
            lines.append(f"{key:{width}}  {_cell(value)}")
    return "\n".join(lines)


def _table(rows: list[dict[str, Any]]) -> str:
    keys = sorted(rows[0], key=lambda key: key in ("reason", "decision"))  # sentences go last
    grid = [
        keys,
        *([_cell(len(row[key]) if isinstance(row[key], list) else row[key]) for key in keys] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return "\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in grid)


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_cell(each)}" for key, each in value.items()) or "none"
    if isinstance(value, list):
        return "; ".join(map(_cell, value)) or "none"
    return "-" if value is None else f"{round(value, 3):g}" if isinstance(value, float) else str(value)
