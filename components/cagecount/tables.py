"""CSV and xlsx files as people save them: any separator, title rows, and their own spellings."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from functools import cache
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile

import charset_normalizer
from dateutil import parser as dateparser

from cagecount.errors import TableError

MAX_BYTES = 100_000_000
HEADER_SEARCH_ROWS = 50
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # among more, short UTF-8 is taken for something else
SYNONYMS = {
    **dict.fromkeys(["file", "filename", "recordingname"], "recording"),
    **dict.fromkeys(["knowncount", "fish", "fishcount", "quantity", "number"], "count"),
    **dict.fromkeys(["start", "fromdate", "startdate"], "from"),
    **dict.fromkeys(["end", "until", "todate", "enddate"], "to"),
    **dict.fromkeys(["type", "kind"], "event"),
    "day": "date",
    "meanlengthcm": "lengthcm",
    "meanweightg": "weightg",
}


@cache
def _column(heading: str) -> str:
    word = re.sub(r"[\W_]", "", heading.casefold())
    return SYNONYMS.get(word, word)


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]

    def error(self, cause: str) -> TableError:
        return TableError(f"{self.place}: {cause} Nothing was imported.")

    def text(self, column: str) -> str:
        return self.cells.get(_column(column), "")

    def number(self, column: str, may_be_thousands: bool = False) -> float:
        """With a decimal point or comma."""
        text = unicodedata.normalize("NFKC", self.text(column)).replace("−", "-")
        if may_be_thousands and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise self.error(f"{column} '{text}' may have a decimal or a thousands mark. Write it without.")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} '{text}' is not a number.")
        return value

    def whole(self, column: str) -> int:
        """From 0 up. `1,200` and `1.200` are both 1200, but `20.000` could be 20."""
        text = self.text(column)
        if re.fullmatch(r"[1-9]\d{0,2}([.,'’\s]\d{3})+", text) and not re.fullmatch(r"\d+[.,]000", text):
            return int(re.sub(r"\D", "", text))
        value = self.number(column, may_be_thousands=True)
        if not (0 <= value < 1e9 and value.is_integer()):
            raise self.error(f"{column} '{text}' is not a whole number from 0 up.")
        return int(value)


def read_text(path: Path) -> str:
    return str(charset_normalizer.from_path(path, cp_isolation=ENCODINGS).best() or "")


def read_table(path: Path, *forms: Sequence[str], headless: Sequence[str] = ()) -> tuple[Sequence[str], list[Row]]:
    """The first of the forms whose columns a header has, and the filled rows under that header.

    A table in the `headless` form may begin with its first row, if that ends in a number.
    """
    if not path.is_file():
        raise TableError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise TableError(f"{path.name} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    try:
        for grid in _grids(path):
            for line, cells in enumerate(grid, 1):
                header = [_column(cell) for cell in cells]
                for form in forms:
                    if set(map(_column, form)) <= set(header):
                        return form, _rows(path, header, grid, line)
                if line == 1 and headless and len(cells) == len(headless) and cells[-1].strip().isdecimal():
                    return headless, _rows(path, list(map(_column, headless)), chain([cells], grid), 0)
                if line == HEADER_SEARCH_ROWS:
                    break
    except (BadZipFile, KeyError, csv.Error) as error:
        raise TableError(f"{path.name} cannot be read as a table. Save it as CSV or xlsx.") from error
    wanted = " or ".join(f"`{','.join(form)}`" for form in forms)
    raise TableError(f"{path.name} has no header row with the columns {wanted}. Add one.")


def _grids(path: Path) -> Iterator[Iterator[list[str]]]:
    """Each sheet of a workbook, or a text split by each separator."""
    if path.suffix.lower() == ".xlsx":
        from openpyxl import load_workbook

        for sheet in load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True):
            yield ([_cell_text(cell) for cell in row] for row in sheet.values)
    else:
        text = read_text(path)
        for separator in ",;\t|":
            yield csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return "" if cell is None else f"{cell:.9f}" if isinstance(cell, float) else str(cell)


def _rows(path: Path, header: list[str], grid: Iterator[list[str]], header_line: int) -> list[Row]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise TableError(f"{path.name} has two columns for '{twice[0]}'. Keep one.")
    width, rows = max(index for index, name in enumerate(header, 1) if name), []
    for line, cells in enumerate(grid, header_line + 1):
        cells = [cell.strip() for cell in cells]
        row = Row(f"{path.name}, row {line}", dict(zip(header, cells, strict=False)))
        if any(cells[width:]):
            raise row.error("it has more cells than the header. Is there a comma inside a number?")
        if any(cells) and _column(cells[0]) + _column(cells[-1]) != header[0] + header[-1]:
            rows.append(row)
    if not rows:
        raise TableError(f"{path.name} has no rows under its header.")
    return rows


def read_times(rows: Sequence[Row], *columns: str) -> list[list[tuple[datetime, datetime]]]:
    """For each row and column, the first and last moment that the cell covers: a date is a whole day.

    Whether day or month comes first is settled by the file's other dates, and never guessed.
    """
    cells = [[_readings(row, column) for column in columns] for row in rows]
    orders = {True, False}.intersection(*(readings for row_cells in cells for readings in row_cells))
    for row, row_cells in zip(rows, cells, strict=True):
        for column, readings in zip(columns, row_cells, strict=True):
            if len({readings[order] for order in orders}) != 1:
                raise row.error(f"is the day or the month first in '{row.text(column)}'? Write YYYY-MM-DD.")
    return [[readings[min(orders)] for readings in row_cells] for row_cells in cells]


def _readings(row: Row, column: str) -> dict[bool, tuple[datetime, datetime]]:
    """What a cell means if the day comes first (True) and if the month does, where it can."""
    text, readings = re.sub("[年月]", "-", row.text(column)).replace("日", " "), {}
    numeric = re.match(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d", text)
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 2, 23, 59, 59)
    for day_first in (True, False):
        try:
            first, last = (
                dateparser.parse(text, default=day, dayfirst=bool(numeric) and day_first) for day in defaults
            )
        except (ValueError, OverflowError):
            continue
        as_written = not numeric or first.day == int(numeric[1 if day_first else 2])
        if as_written and first.date() == last.date() and not first.tzinfo:
            readings[day_first] = first, last
    if not readings:
        raise row.error(f"{column} '{row.text(column)}' is not a date. Write YYYY-MM-DD, in the site's time.")
    return readings
