"""A detector that needs no labels: whatever stands out of the recording's background. Enough for pre-labels."""

import cv2
import numpy as np

from cagecount.labels import Boxes
from cagecount.sonar import Canvas, Recording
from cagecount.sonar.background import backgrounds

LONG_SIDE_PX = 384
SMOOTHING_PX, BILLOW_PX = 0.8, 9
CROSSTALK_PX = 61  # a strong echo brightens its whole range, over at least this width
EDGE, PEAK = 4.0, 7.5  # in units of contrast
SPECKLE_SHARE, MIN_UNIT = 0.5, 3  # that unit: a share of the speckle's deviation, or so many grey levels
MIN_AREA_PX, MAX_SIDE = 27, 0.2  # smaller is a bubble; longer than this share of the image is net
CONFIDENCE = 0.5  # the score of an echo that just reaches `PEAK` and `MIN_AREA_PX`


def find_blobs(recording: Recording, frames: np.ndarray) -> Boxes:
    """The frames are their own background, so they should be twenty or more, and well spread."""
    canvas = Canvas.fit(recording.extent, recording.extent.shape(LONG_SIDE_PX))
    images = dict(recording.draw(canvas, frames))
    headings = recording.attitude_deg[np.searchsorted(recording.frames, list(images)), 0]
    behind, found = backgrounds(list(images.values()), headings, canvas) if images else [], {}
    for (frame, image), background in zip(images.items(), behind, strict=True):
        rows = _blobs(image, background)
        found[frame] = np.column_stack([canvas.from_pixels(rows[:, :4]), rows[:, 4]])
    return Boxes.from_frames(found)


def _blobs(image: np.ndarray, background: np.ndarray) -> np.ndarray:
    reach = np.ones((BILLOW_PX, BILLOW_PX), np.uint8)
    seen = cv2.erode(np.minimum(image, background), reach[:5, :5]) > 0
    if not seen.any():
        return np.empty((0, 5))
    smooth, still = (cv2.GaussianBlur(each.astype(np.float32), (0, 0), SMOOTHING_PX) for each in (image, background))
    speckle = 1.4826 * float(np.median(np.abs(smooth - still)[seen]))
    unit = max(SPECKLE_SHARE * speckle, MIN_UNIT)
    excess = (smooth - cv2.dilate(still, reach)) / unit * seen  # the net may have billowed this far
    excess -= cv2.blur(excess.clip(0, EDGE), (CROSSTALK_PX, 1))
    count, blobs, stats, _ = cv2.connectedComponentsWithStats((excess > EDGE).view(np.uint8))
    rows = []
    for blob, (left, top, width, height, area) in enumerate(stats[1:count], 1):
        window = slice(top, top + height), slice(left, left + width)
        own = excess[window] * (blobs[window] == blob)
        evidence = min(own.max() / PEAK, area / MIN_AREA_PX) ** 3
        x, y, body_width, body_height = cv2.boundingRect((own > 0.55 * own.max()).view(np.uint8))
        if max(width, height) < MAX_SIDE * LONG_SIDE_PX:
            rows.append([left + x, top + y, left + x + body_width, top + y + body_height, evidence / (1 + evidence)])
    return np.reshape(rows, (-1, 5)) + np.array([-0.5, -0.5, 0.5, 0.5, 0])
