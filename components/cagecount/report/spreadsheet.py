"""Estimates as CSV."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cagecount.population.estimate import COLUMNS


def write_csv(path: Path, rows: Sequence[dict[str, Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8-sig") as file:  # the mark tells Excel the encoding
        csv.writer(file).writerows([COLUMNS, *([_cell(row[key]) for key in COLUMNS] for row in rows)])


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    value = "; ".join(value) if isinstance(value, list) else value
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
