"""CSV and xlsx files as people save them: any separator, title rows, and their own spellings."""

import csv
import io
import math
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import charset_normalizer
from dateutil import parser as dateparser

from cagecount.errors import TableError

Grid = Iterator[list[str]]
Span = tuple[datetime, datetime]

MAX_BYTES = 100_000_000  # also of a workbook when unpacked
MAX_SHEET_ROWS, MAX_SHEET_CELLS = 2**20, 10**7
ZIP_METHODS = (ZIP_STORED, ZIP_DEFLATED)  # zipfile unpacks the others without bound
HEADER_SEARCH_ROWS = 50
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # among more, short UTF-8 is taken for something else
SYNONYMS = {
    **dict.fromkeys(["file", "filename", "recordingname"], "recording"),
    **dict.fromkeys(["knowncount", "fish", "fishcount", "quantity", "number"], "count"),
    **dict.fromkeys(["start", "fromdate", "startdate"], "from"),
    **dict.fromkeys(["end", "until", "todate", "enddate"], "to"),
    **dict.fromkeys(["type", "kind"], "event"),
    "day": "date",
    **{mean + size: size for mean in ("mean", "avg", "average") for size in ("lengthcm", "weightg")},
}
TOTALS = {"total", "totals", "subtotal", "grandtotal", "sum", "合计", "总计", "小计"}
DATE_ORDERS = ("dmy", "mdy", "ymd")


def fold(word: str) -> str:
    """One spelling for any letter case, width or way of writing accents."""
    return unicodedata.normalize("NFKC", word).strip().casefold()


@lru_cache(1024)
def _column(heading: str) -> str:
    word = re.sub(r"[\W_]", "", fold(heading))
    return SYNONYMS.get(word, word)


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]

    def error(self, cause: str) -> TableError:
        return TableError(f"{self.place}: {' '.join(cause.split())} Nothing was imported.")

    def text(self, column: str) -> str:
        return self.cells.get(_column(column), "")

    def filled(self, column: str) -> str:
        if not (text := self.text(column)):
            raise self.error(f"it has no {column}. Fill it in, or delete the row.")
        return text

    def number(self, column: str, may_be_thousands: bool = False) -> float:
        """With a decimal point or comma, and perhaps its column's unit."""
        text = fold(self.filled(column)).replace("−", "-")
        if column.endswith(("_m", "_cm", "_g", "_px")):
            text = text.removesuffix(column.rpartition("_")[2]).rstrip()
        if grouped := re.fullmatch(r"[1-9]\d{0,2}(?=[ '’]|.+[.,])([ '’.,])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text):
            text = text.replace(grouped[1], "")
        if may_be_thousands and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            raise self.error(f"{column} '{text}' may have a decimal or a thousands mark. Write it without.")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} '{self.text(column)}' is not a number.")
        return value

    def whole(self, column: str) -> int:
        """From 0 up. `1,200` and `1.200` are both 1200, but `20.000` could be 20."""
        text = fold(self.text(column))
        if re.fullmatch(r"[1-9]\d{0,2}[.,](?!000)\d{3}", text):
            return int(re.sub(r"\D", "", text))
        value = self.number(column, may_be_thousands=True)
        if not (0 <= value < 1e9 and value.is_integer()):
            raise self.error(f"{column} '{text}' is not a whole number from 0 up.")
        return int(value)


def decode(content: bytes, encodings: list[str] = ENCODINGS) -> str:
    """Empty if no encoding fits. By its letters alone, UTF-8 with a few accents can look more like GBK."""
    readings = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=math.inf)
    return str(min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=""))


def read_text(path: Path) -> str:
    text = decode(content := path.read_bytes())
    if "\0" in text or (not text and len(content) > 3):  # more than a byte-order mark
        raise TableError(f"{path.name} is damaged, or is not text. Save it again as UTF-8.")
    return text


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
    if len(filled) > 1:
        raise TableError(f"{path.name} has tables in '{filled[0]}' and '{filled[1]}'. Join them, or keep one.")
    return tables[filled[0]]


def _grids(path: Path) -> Iterator[tuple[str, Grid]]:
    """Each visible sheet of a workbook, or a text split by each separator."""
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"\xd0\xcf\x11\xe0":
        raise TableError(f"{path.name} is an old .xls workbook, or has a password. Save it as xlsx without one.")
    if signature == b"PK\3\4":
        yield from _sheets(path)
        return
    text = read_text(path)
    for separator in ",;\t|":
        yield f"columns split by {separator}", _split(text, separator)


def _split(text: str, separator: str) -> Grid:
    lines, cells = chain(io.StringIO(text, newline=""), [""]), list[str]()
    for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield cells
    if cells:  # an open quote has swallowed the added empty line
        raise csv.Error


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


def _sheets(path: Path) -> list[tuple[str, Grid]]:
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


def _table(
    path: Path, grid: Grid, forms: Sequence[Sequence[str]], headless: Sequence[str]
) -> tuple[Sequence[str], list[Row]] | None:
    with suppress(csv.Error):  # split by the wrong separator
        for line, cells in enumerate(islice(grid, HEADER_SEARCH_ROWS), 1):
            header = [_column(cell) for cell in cells]
            for form in forms:
                if set(map(_column, form)) <= set(header):
                    return form, _rows(path, form, header, grid, line)
            if line == 1 and headless and len(cells) == len(headless) and cells[-1].strip().isdecimal():
                return headless, _rows(path, headless, list(map(_column, headless)), chain([cells], grid), 0)
    return None


def _rows(path: Path, form: Sequence[str], header: list[str], grid: Grid, line: int) -> list[Row]:
    """Without empty rows, totals and repeats of the header, which is on that line."""
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise TableError(f"{path.name} has two columns for '{twice[0]}'. Keep one.")
    width, rows = max(index for index, name in enumerate(header, 1) if name), []
    headings = list(map(_column, form))
    try:
        for cells in grid:
            line += 1
            if not any(cells := [cell.strip() for cell in cells]):
                continue
            row = Row(f"{path.name}, row {line}", dict(zip(header, cells, strict=False)))
            if any(cells[width:]):
                raise row.error("it has more cells than the header. Is a heading missing, or a comma inside a number?")
            words = [_column(row.text(column)) for column in form[:2]]
            if words != headings[:2] and TOTALS.isdisjoint(words):
                rows.append(row)
    except csv.Error as error:
        raise TableError(f'{path.name} has a " that is never closed, near row {line}. Nothing was imported.') from error
    return rows


def read_times(rows: Sequence[Row], *columns: str) -> list[list[Span]]:
    """For each row and column, the first and last moment that the cell covers: a date is a whole day.

    The order of day, month and year is settled by the file's other dates, and never guessed.
    """
    cells = [[_readings(row, column) for column in columns] for row in rows]
    orders = set(DATE_ORDERS).intersection(*(readings for row_cells in cells for readings in row_cells))
    for row, row_cells in zip(rows, cells, strict=True):
        for column, readings in zip(columns, row_cells, strict=True):
            if len({readings[order] for order in orders}) != 1:
                rival = "year" if "ymd" in orders else "month"
                raise row.error(f"is the day or the {rival} first in '{row.text(column)}'? Write YYYY-MM-DD.")
    return [[readings[min(orders)] for readings in row_cells] for row_cells in cells]


def _readings(row: Row, column: str) -> dict[str, Span]:
    """What a cell means in each order that it can be in."""
    text, readings = unicodedata.normalize("NFKC", row.filled(column)), {}
    if re.fullmatch(r"\d{1,7}([.,]\d+)?", text):
        raise row.error(f"{column} '{text}' is a number, not a date. Format the column as dates, or write YYYY-MM-DD.")
    text = re.sub("[年月]", "-", re.sub(r"^(?=\d\d年)", "20", text)).replace("日", " ")
    text = re.sub(r"(?<=\d\d[ T])(\d\d?)\.(\d\d)$", r"\1:\2", text)  # 18.30
    fields = re.findall(r"\d+", re.sub(r"\d+:[\d:.]+", "", text))[:3]
    numeric = len(fields) == 3 and len(fields[0]) <= 2
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 2, 23, 59, 59)
    for order in DATE_ORDERS:
        day_first, year_first = numeric and order == "dmy", numeric and order == "ymd"
        try:
            first, last = (
                dateparser.parse(text, default=day, dayfirst=day_first, yearfirst=year_first) for day in defaults
            )
        except (ValueError, ArithmeticError):
            continue
        as_written = not numeric or first.day == int(fields[order.index("d")])
        likely = not year_first or int(fields[0]) >= 20  # 14/03/26 is not of 2014
        if as_written and likely and first.date() == last.date() and not first.tzinfo:
            readings[order] = first, last
    if not readings:
        raise row.error(f"{column} '{row.text(column)}' is not a date. Write YYYY-MM-DD, in the site's time.")
    return readings
