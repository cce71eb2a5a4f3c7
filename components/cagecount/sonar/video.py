"""MP4 and AVI exports: pixels only, with no metres and no attitude."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from cagecount.errors import RecordingError
from cagecount.sonar.canvas import Canvas, Extent
from cagecount.sonar.picture import MAX_SIDE_PX, fitted
from cagecount.sonar.recording import MAX_FRAMES, Recording, start_from_name


class VideoRecording(Recording):
    def __init__(self, path: Path) -> None:
        self.path, self.problems = path, []
        with self._capture() as video:
            width, height = (
                int(video.get(cv2.CAP_PROP_FRAME_WIDTH)),
                int(video.get(cv2.CAP_PROP_FRAME_HEIGHT)),
            )
            rate, declared = video.get(cv2.CAP_PROP_FPS), int(video.get(cv2.CAP_PROP_FRAME_COUNT))
            video.set(cv2.CAP_PROP_FORMAT, -1)  # count packets without decoding them
            count = 0
            while count <= MAX_FRAMES and video.grab():
                count += 1
        if not (count and width > 0 and height > 0 and rate > 0):
            raise RecordingError(f"{path.name} is not a recording: it holds no playable video. Export it again.")
        if count > MAX_FRAMES or max(width, height) > MAX_SIDE_PX:
            raise RecordingError(
                f"{path.name} is past the limit of {MAX_FRAMES:,} frames of {MAX_SIDE_PX} pixels a side. "
                "Export it smaller."
            )
        if count < declared:
            self.problems.append(f"cut off: {declared - count:,} of {declared:,} frames are lost")
        self.frames = np.arange(count)
        self.times_s = self.frames / rate
        self.steady = np.ones(count, bool)
        self.attitude_deg = np.full((count, 3), np.nan)
        self.start = start_from_name(path)
        self.extent = Extent(0, 0, width, height, "px")
        self.settings = {"model": "video", "size_px": f"{width} × {height}"}

    def draw(self, canvas: Canvas, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        with self._capture() as video:
            position = 0
            for frame in frames:
                while position < frame and video.grab():  # seeking is not exact in every codec
                    position += 1
                decoded, picture = video.read()
                if not decoded:
                    return
                position += 1
                yield frame, fitted(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), canvas)

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        # Opened as a stream, so that the decoder reads no URL or pattern into the file's name.
        with self.path.open("rb") as file:
            video = cv2.VideoCapture(file, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
            try:
                yield video
            finally:
                video.release()
