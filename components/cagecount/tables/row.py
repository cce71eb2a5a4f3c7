"""A table's row, with its headings and numbers however they are spelt."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from cagecount.errors import TableError
from cagecount.tables.text import fold

SYNONYMS = {
    **dict.fromkeys(["file", "filename", "recordingname"], "recording"),
    **dict.fromkeys(["knowncount", "fish", "fishcount", "quantity", "number"], "count"),
    **dict.fromkeys(["start", "fromdate", "startdate"], "from"),
    **dict.fromkeys(["end", "until", "todate", "enddate"], "to"),
    **dict.fromkeys(["type", "kind"], "event"),
    "day": "date",
    **{mean + size: size for mean in ("mean", "avg", "average") for size in ("lengthcm", "weightg")},
}


@lru_cache(1024)
def column_of(heading: str) -> str:
    word = re.sub(r"[\W_]", "", fold(heading))
    return SYNONYMS.get(word, word)


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]

    def error(self, cause: str) -> TableError:
        return TableError(f"{self.place}: {' '.join(cause.split())} Nothing was imported.")

    def text(self, column: str) -> str:
        return self.cells.get(column_of(column), "")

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
