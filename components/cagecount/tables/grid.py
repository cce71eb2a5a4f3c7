"""Finding the header and the rows in a CSV or xlsx file."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from cagecount.errors import TableError
from cagecount.tables.row import Row, column_of
from cagecount.tables.text import MAX_BYTES, read_text
from cagecount.tables.workbook import Grid, sheets

HEADER_SEARCH_ROWS = 50
SEPARATORS = (",", ";", "\t", "|")
TOTALS = {"total", "totals", "subtotal", "grandtotal", "sum", "合计", "总计", "小计"}


def read_table(path: Path, *forms: Sequence[str], headless: Sequence[str] = ()) -> tuple[Sequence[str], list[Row]]:
    """The first of the forms whose columns a header has, and the filled rows under that header.

    A table in the `headless` form may begin with its first row, if that ends in a number.
    """
    if not path.is_file():
        raise TableError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise TableError(f"{path.name} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    tables = {name: table for name, grid in _grids(path) if (table := _table(path, grid, forms, headless))}
    if not tables:
        wanted = " or ".join(f"`{','.join(form)}`" for form in forms)
        raise TableError(f"{path.name} has no header row with the columns {wanted}. Add one.")
    filled = [name for name, (_, rows) in tables.items() if rows]
    if not filled:
        raise TableError(f"{path.name} has no rows under its header.")
    if len(filled) > 1 and filled[0] not in SEPARATORS:
        raise TableError(f"{path.name} has tables in '{filled[0]}' and '{filled[1]}'. Join them, or keep one.")
    return tables[filled[0]]


def _grids(path: Path) -> Iterator[tuple[str, Grid]]:
    """Each visible sheet of a workbook, or a text split by each separator."""
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"\xd0\xcf\x11\xe0":
        raise TableError(f"{path.name} is an old .xls workbook, or has a password. Save it as xlsx without one.")
    if signature == b"PK\3\4":
        yield from sheets(path)
        return
    text = read_text(path)
    for separator in SEPARATORS:
        yield separator, _split(text, separator)


def _split(text: str, separator: str) -> Grid:
    lines, cells = chain(io.StringIO(text, newline=""), [""]), list[str]()
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield cells
    if cells:  # an open quote has swallowed the added empty line
        raise csv.Error


def _table(
    path: Path, grid: Grid, forms: Sequence[Sequence[str]], headless: Sequence[str]
) -> tuple[Sequence[str], list[Row]] | None:
    with suppress(csv.Error):  # split by the wrong separator
        for line, cells in enumerate(islice(grid, HEADER_SEARCH_ROWS), 1):
            header = [column_of(cell) for cell in cells]
            for form in forms:
                if set(map(column_of, form)) <= set(header):
                    return form, _rows(path, form, header, grid, line)
            if line == 1 and headless and len(cells) == len(headless) and cells[-1].strip().isdecimal():
                return headless, _rows(path, headless, list(map(column_of, headless)), chain([cells], grid), 0)
    return None


def _rows(path: Path, form: Sequence[str], header: list[str], grid: Grid, line: int) -> list[Row]:
    """Without empty rows, totals and repeats of the header, which is on that line."""
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise TableError(f"{path.name} has two columns for '{twice[0]}'. Keep one.")
    width, rows = max(index for index, name in enumerate(header, 1) if name), []
    headings = list(map(column_of, form))
    try:
        for cells in grid:
            line += 1
            if not any(cells := [cell.strip() for cell in cells]):
                continue
            row = Row(f"{path.name}, row {line}", dict(zip(header, cells, strict=False)))
            if any(cells[width:]):
                raise row.error("it has more cells than the header. Is a heading missing, or a comma inside a number?")
            words = [column_of(row.text(column)) for column in form[:2]]
            if words != headings[:2] and TOTALS.isdisjoint(words):
                rows.append(row)
    except csv.Error as error:
        raise TableError(f'{path.name} has a " that is never closed, near row {line}. Nothing was imported.') from error
    return rows
