"""YOLO: one text file a picture, with a class number, a centre and a size on each line."""

import re
from collections.abc import Sequence
from pathlib import Path

from cagecount.labels.formats.drawn import Drawn
from cagecount.tables import read_text

CLASS_FILES = ("classes.txt", "labels.txt", "obj.names")


def read_classes(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def read_yolo(path: Path, classes: Sequence[str]) -> list[Drawn]:
    """A text that does not begin with a class number is some other file."""
    lines = [line.replace(",", ".").split() for line in read_text(path).splitlines() if line.strip()]
    if lines and not (re.fullmatch(r"\d+(\.0*)?(e\+\d+)?", lines[0][0]) and len(lines[0]) > 1):
        return []
    boxes = []
    for number, *values in lines:
        x, y, width, height = map(float, values)
        index = int(float(number))
        name = classes[index] if index < len(classes) else str(index)
        boxes.append((name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2)))
    return [Drawn.of(str(path), boxes)]
