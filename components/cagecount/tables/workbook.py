"""The sheets of an xlsx workbook as text, within limits."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from cagecount.errors import TableError
from cagecount.tables.text import MAX_BYTES, ZIP_METHODS

Grid = Iterator[list[str]]

MAX_SHEET_ROWS, MAX_SHEET_CELLS = 2**20, 10**7


@contextmanager
def _as_workbook(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
        SyntaxError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise TableError(f"{path.name} is damaged, or is not an xlsx workbook. Save it as xlsx or CSV.") from error


def sheets(path: Path) -> list[tuple[str, Grid]]:
    from openpyxl import load_workbook

    content = io.BytesIO(path.read_bytes())
    with _as_workbook(path):
        parts = ZipFile(content).infolist()
        if sum(part.file_size for part in parts) > MAX_BYTES:
            raise TableError(f"{path.name} unpacks to over the limit of {MAX_BYTES // 10**6} MB. Save it as CSV.")
        if any(part.compress_type not in ZIP_METHODS for part in parts):
            raise BadZipFile
        books = (load_workbook(content, read_only=True, data_only=saved, keep_links=False) for saved in (True, False))
        return [
            (results.title, _sheet(path, results, formulas))
            for results, formulas in zip(*books, strict=True)
            if results.sheet_state == "visible"
        ]


def _sheet(path: Path, results: Any, formulas: Any) -> Grid:
    results.reset_dimensions()  # the declared ones may hide rows, or be vast
    formulas.reset_dimensions()
    cells = 0
    with _as_workbook(path):
        for line, (row, typed) in enumerate(zip(results.rows, formulas.values, strict=True), 1):
            if line > MAX_SHEET_ROWS or (cells := cells + len(row)) > MAX_SHEET_CELLS:
                raise TableError(
                    f"{path.name} has a sheet past the limit of {MAX_SHEET_ROWS:,} rows or {MAX_SHEET_CELLS:,} cells."
                    " Copy the table to a new workbook."
                )
            yield ["" if entry is None else _cell_text(cell) for cell, entry in zip(row, typed, strict=True)]


def _cell_text(cell: Any) -> str:
    if (value := cell.value) is None:
        return "" if cell.data_type == "str" else "(a formula without a saved result)"
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return f"{value:.9f}" if isinstance(value, float) else str(value)
