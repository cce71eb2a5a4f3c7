"""Labels as CSV: one row a box, in metres, or in pixels for a video."""

import csv
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from cagecount.labels.boxes import Boxes
from cagecount.sonar import Recording
from cagecount.sonar.canvas import Unit
from cagecount.tables import Row, read_table


def columns(unit: Unit) -> list[str]:
    return ["recording", "frame", *(f"{side}_{unit}" for side in ("x_min", "y_min", "x_max", "y_max"))]


def read_boxes(path: Path, find: Callable[[Row], tuple[str, Recording]]) -> dict[str, Boxes]:
    """Boxes by recording, checked against it. `find` gives the key and the recording that a row names."""
    form, rows = read_table(path, columns("m"), columns("px"))
    by_name = defaultdict(list)
    for row in rows:
        by_name[row.filled("recording")].append(row)

    labels: dict[str, dict[int, set[tuple[float, ...]]]] = defaultdict(lambda: defaultdict(set))
    for own_rows in by_name.values():
        key, recording = find(own_rows[0])
        if form != columns(recording.extent.unit):
            raise own_rows[0].error(f"this recording takes the columns {','.join(columns(recording.extent.unit))}.")
        readable = set(recording.frames.tolist())
        for row in own_rows:
            if (frame := row.whole("frame")) not in readable:
                raise row.error(f"there is no readable frame {frame}; they run from 0 to {max(readable)}.")
            boxes = labels[key][frame]
            if any(map(row.text, form[2:])):
                boxes.add(_box(row, recording))
    return {
        key: Boxes.from_frames({frame: np.array(sorted(boxes)) for frame, boxes in frames.items()})
        for key, frames in labels.items()
    }


def _box(row: Row, recording: Recording) -> tuple[float, ...]:
    extent = recording.extent
    x_min, y_min, x_max, y_max = map(row.number, columns(extent.unit)[2:])
    if x_min >= x_max or y_min >= y_max:
        raise row.error("a box's minimum must be below its maximum.")
    if extent.unit == "px" and min(x_max - x_min, y_max - y_min) < 1:
        raise row.error("the box is under a pixel across. Write pixels, without thousands marks.")
    if x_max < extent.x_min or x_min > extent.x_max or y_max < extent.y_min or y_min > extent.y_max:
        raise row.error(
            f"the box lies outside the recording, which spans x {extent.x_min:.2f} to {extent.x_max:.2f} "
            f"and y {extent.y_min:.2f} to {extent.y_max:.2f} {extent.unit}."
        )
    return x_min, y_min, x_max, y_max


def write_boxes(path: Path, labels: Mapping[str, Boxes], unit: Unit = "m") -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(columns(unit))
        for name, boxes in labels.items():
            for frame, rows in boxes.by_frame().items():
                cells = [[f"{value:.4f}" for value in row[:4]] for row in rows] or [[""] * 4]
                writer.writerows([name, frame, *box] for box in cells)
