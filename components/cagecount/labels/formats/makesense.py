"""MakeSense's CSV: one row a box, in pixels. Its older exports have no header."""

from collections import defaultdict
from collections.abc import Sequence

from cagecount.labels.formats.drawn import Drawn
from cagecount.tables import Row

COLUMNS = ("label_name", "bbox_x", "bbox_y", "bbox_width", "bbox_height", "image_name", "image_width", "image_height")


def read_makesense(rows: Sequence[Row]) -> list[Drawn]:
    boxes = defaultdict(list)
    for row in rows:
        x, y, width, height = map(row.number, COLUMNS[1:5])
        # If a box has a thousands mark, so has its picture's size.
        size = row.number("image_width", may_be_thousands=True), row.number("image_height", may_be_thousands=True)
        boxes[row.filled("image_name"), size].append((row.text("label_name"), (x, y, x + width, y + height)))
    return [Drawn.of(name, own, size) for (name, size), own in boxes.items()]
