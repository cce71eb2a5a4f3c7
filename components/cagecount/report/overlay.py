"""Frames with their boxes, as pictures or a video."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import cv2
import numpy as np

from cagecount.errors import CagecountError
from cagecount.labels.rendered import LONG_SIDE_PX, rendered_canvas
from cagecount.sonar import Recording

BOX_COLOUR = (40, 200, 255)  # BGR
BRIGHTNESS = 1.35


def draw_boxes(grey: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    for left, top, right, bottom in xyxy[:, :4].round().astype(int).tolist():
        cv2.rectangle(picture, (left - 1, top - 1), (right, bottom), BOX_COLOUR)
    return picture


def pictures(
    recording: Recording,
    frames: Iterable[int],
    boxes: Mapping[int, np.ndarray] | None = None,
    long_side: int = LONG_SIDE_PX,
) -> Iterator[tuple[int, np.ndarray]]:
    """Without boxes, the frames' own grey levels and nothing else."""
    canvas = rendered_canvas(recording, long_side)
    for frame, grey in recording.draw(canvas, frames):
        if boxes is None:
            yield frame, grey
            continue
        picture = draw_boxes(cv2.convertScaleAbs(grey, alpha=BRIGHTNESS), canvas.to_pixels(boxes[frame][:, :4]))
        caption, corner = f"{len(boxes[frame])} fish", (8, len(picture) - 10)
        yield (
            frame,
            cv2.putText(picture, caption, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.55, BOX_COLOUR, 1, cv2.LINE_AA),
        )


def write_png(path: Path, picture: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())


def write_video(path: Path, frames: Iterable[np.ndarray], frames_per_s: float) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter()
    try:
        for picture in frames:
            size, codec = picture.shape[1::-1], cv2.VideoWriter.fourcc(*"mp4v")
            if not (writer.isOpened() or writer.open(str(path.resolve()), codec, frames_per_s, size)):
                raise CagecountError(f"{path} cannot be written. Choose another --out.")
            writer.write(picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))
    finally:
        writer.release()
