"""Bytes as text, from whichever system saved them."""

import math
import unicodedata
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED

import charset_normalizer

from cagecount.errors import TableError

MAX_BYTES = 100_000_000  # also of a workbook when unpacked
ZIP_METHODS = (ZIP_STORED, ZIP_DEFLATED)  # zipfile unpacks the others without bound
ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # with more, short UTF-8 files are misdetected


def fold(word: str) -> str:
    """One spelling for any letter case, width or way of writing accents."""
    return unicodedata.normalize("NFKC", word).strip().casefold()


def decode(content: bytes, encodings: list[str] = ENCODINGS) -> str:
    """Empty if no encoding fits. By its letters alone, UTF-8 with a few accents can look more like GBK."""
    readings = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=math.inf)
    return str(min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=""))


def read_text(path: Path) -> str:
    text = decode(content := path.read_bytes())
    if "\0" in text or (not text and len(content) > 3):  # more than a byte-order mark
        raise TableError(f"{path.name} is damaged, or is not text. Save it again as UTF-8.")
    return text
