"""YOLO: one text file a picture, with a class number, a centre and a size on each line."""

import re
from collections.abc import Sequence
from pathlib import Path

from cagecount.errors import TableError
from cagecount.labels.formats.drawn import Drawn
from cagecount.tables.text import read_text

CLASS_FILES = ("classes.txt", "labels.txt", "obj.names")
CLASS = r"\d+(\.0*)?(e\+\d+)?"
BOX = re.compile(CLASS + r"( ([-+.]*\d[\d.e+-]*|nan)){4}", re.IGNORECASE)


def read_classes(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _spaced(line: str) -> str:
    """Commas are decimal marks, unless nothing else parts the values."""
    values = re.split(r"[,;]?\s+|;", line.strip())
    return " ".join(values).replace(",", "." if len(values) > 1 else " ")


def read_yolo(path: Path, classes: Sequence[str]) -> list[Drawn]:
    """A text that holds no box and does not begin with a class number is some other file."""
    lines = {number: _spaced(line) for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    if lines and not (re.match(f"{CLASS} ", lines[min(lines)]) or any(map(BOX.fullmatch, lines.values()))):
        return []
    boxes = []
    for number, line in lines.items():
        if not BOX.fullmatch(line):
            raise TableError(
                f"{path.name}, line {number} is not a class number and x, y, width and height. Nothing was imported."
            )
        kind, x, y, width, height = map(float, line.split())
        index = int(kind)
        name = classes[index] if index < len(classes) else str(index)
        boxes.append((name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
    return [Drawn.of(str(path), boxes)]
