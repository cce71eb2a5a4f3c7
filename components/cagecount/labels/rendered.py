"""Frames as the pictures that people label, and the way back from those to the recording."""

import re

import numpy as np

from cagecount.errors import TableError
from cagecount.labels.formats import Drawn
from cagecount.sonar import Canvas, Recording

LONG_SIDE_PX = 800
ASPECT_TOLERANCE = 0.02


def rendered_canvas(recording: Recording, long_side: int = LONG_SIDE_PX) -> Canvas:
    return Canvas.fit(recording.extent, recording.extent.shape(long_side))


def frame_name(recording: str, frame: int) -> str:
    return f"{recording}_{frame:06}.png"


def frame_of(stem: str) -> tuple[str, int] | None:
    found = re.fullmatch(r"(.+)_([0-9]{6,7})", stem)
    return (found[1], int(found[2])) if found else None


def in_recording(drawn: Drawn, recording: Recording) -> np.ndarray:
    """The boxes in the recording's own unit. The picture may have been scaled, but not cropped."""
    height, width = (canvas := rendered_canvas(recording)).shape
    if (
        drawn.size
        and drawn.size != (1, 1)
        and abs(drawn.size[0] / drawn.size[1] * height / width - 1) > ASPECT_TOLERANCE
    ):
        raise TableError(
            f"{drawn.picture} is {drawn.size[0]:g} × {drawn.size[1]:g}, and that frame is {width} × {height}. "
            "Label it uncropped, or rename it to import it as a picture."
        )
    return canvas.from_pixels(drawn.xyxy * [width, height, width, height])
