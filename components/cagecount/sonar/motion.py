"""Each frame with two of its neighbours in time, so that what moves stands out of what does not."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from cagecount.sonar.background import turned
from cagecount.sonar.canvas import Canvas
from cagecount.sonar.recording import Recording

LAG_S = 0.35  # in which a fish swims half its length, and the net has hardly moved


def draw_for_detector(
    recording: Recording, canvas: Canvas, frames: Iterable[int], motion: bool
) -> Iterator[tuple[int, np.ndarray]]:
    """Grey images, or with motion three channels: the frame, the next, and one a moment earlier.

    The neighbours are turned to the frame's heading. Where there is none, as for a picture, the frame stands in.
    """
    if not motion:
        yield from recording.draw(canvas, frames)
        return
    rows = np.searchsorted(recording.frames, list(frames))
    later = np.minimum(rows + 1, len(recording.frames) - 1)
    earlier = np.minimum(np.searchsorted(recording.times_s, recording.times_s[rows] - LAG_S), rows - 1).clip(0)
    needed, headings = np.unique([rows, later, earlier]), recording.attitude_deg[:, 0].tolist()
    drawn = zip(needed.tolist(), recording.draw(canvas, recording.frames[needed]), strict=False)
    held: dict[int, np.ndarray] = {}
    for row, after, before in zip(rows.tolist(), later.tolist(), earlier.tolist(), strict=True):
        held = {key: image for key, image in held.items() if key >= before}
        while after not in held and (found := next(drawn, None)):
            held[found[0]] = found[1][1]
        if row in held:  # a damaged video may end early
            others = (other if other in held else row for other in (after, before))
            channels = (
                _beside(held[row], turned(held[each], canvas, headings[row] - headings[each])) for each in others
            )
            yield int(recording.frames[row]), cv2.merge([held[row], *channels])


def still(image: np.ndarray) -> np.ndarray:
    """The frame itself, out of what `draw_for_detector` gives."""
    return image if image.ndim == 2 else cv2.extractChannel(image, 0)


def _beside(frame: np.ndarray, neighbour: np.ndarray) -> np.ndarray:
    """The neighbour where both looked, and the frame elsewhere."""
    return cv2.copyTo(neighbour, cv2.min(frame, neighbour), frame.copy())
