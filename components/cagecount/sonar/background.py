"""What stays in view while the sonar sways: the water, the net and the bed."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cagecount.sonar.canvas import Canvas


def turned(image: np.ndarray, canvas: Canvas, degrees: float) -> np.ndarray:
    """As the sonar would see it after turning so far to the right. Unchanged if that is unknown."""
    if not (degrees and math.isfinite(degrees)):
        return image
    matrix = cv2.getRotationMatrix2D((canvas.offset[0] - 0.5, canvas.offset[1] - 0.5), float(degrees), 1)
    return cv2.warpAffine(image, matrix, canvas.shape[::-1])


def backgrounds(images: Sequence[np.ndarray], headings_deg: np.ndarray, canvas: Canvas) -> list[np.ndarray]:
    """The median of the images, as seen at each one's heading. 0 where too few of them looked."""
    turns = (headings_deg - headings_deg[0] + 180) % 360 - 180
    turns -= np.median(turns)
    stack = np.sort(np.dstack([turned(image, canvas, -turn) for image, turn in zip(images, turns, strict=True)]))
    unseen = (stack == 0).sum(axis=2, keepdims=True)
    median = np.take_along_axis(stack, (unseen + len(images) - 1) // 2, axis=2)[..., 0]
    median[3 * unseen[..., 0] > 2 * len(images)] = 0
    return [turned(median, canvas, turn) for turn in turns]
