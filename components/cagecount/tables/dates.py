"""Dates and times as people write them."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime

from dateutil import parser as dateparser

from cagecount.tables.row import Row

Span = tuple[datetime, datetime]

DATE_ORDERS = ("dmy", "mdy", "ymd")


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
        likely = not year_first or (int(fields[0]) >= 20 and "." not in text)  # 14/03/26 is not of 2014
        if as_written and likely and first.date() == last.date() and not first.tzinfo:
            readings[order] = first, last
    if not readings:
        raise row.error(f"{column} '{row.text(column)}' is not a date. Write YYYY-MM-DD, in the site's time.")
    return readings
