"""A labelled picture that belongs to no recording, as a recording of one frame."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from cagecount.errors import RecordingError
from cagecount.sonar.canvas import Canvas, Extent
from cagecount.sonar.recording import Recording

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp")
MAX_SIDE_PX = 8192


def fitted(grey: np.ndarray, canvas: Canvas) -> np.ndarray:
    left, top, right, bottom = canvas.to_pixels(np.array([0, 0, *grey.shape[::-1]]))[0].round().astype(int)
    width, height = max(right - left, 1), max(bottom - top, 1)
    image = np.zeros(canvas.shape, np.uint8)
    image[top : top + height, left : left + width] = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
    return image


class Picture(Recording):
    def __init__(self, path: Path) -> None:
        self.path, self.problems, self.start, self.settings = path, [], None, {"model": "picture"}
        grey = None
        with suppress(cv2.error):
            grey = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)  # upright, as a browser shows it
        if grey is None or max(grey.shape) > MAX_SIDE_PX:
            raise RecordingError(f"{path.name} cannot be read as a picture of up to {MAX_SIDE_PX} pixels a side.")
        self._grey = grey
        self.frames, self.times_s, self.steady = np.arange(1), np.zeros(1), np.ones(1, bool)
        height, width = self._grey.shape
        self.attitude_deg, self.extent = np.full((1, 3), np.nan), Extent(0, 0, width, height, "px")

    def draw(self, canvas: Canvas, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        return ((frame, fitted(self._grey, canvas)) for frame in frames)
