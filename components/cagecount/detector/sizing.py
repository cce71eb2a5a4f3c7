"""The fishes' size, from the echoes under their boxes.

The boxes themselves will not do: a detector draws them at about the size that it was trained on.
"""

from collections.abc import Iterable

import cv2
import numpy as np


def fish_size_px(frames: Iterable[tuple[np.ndarray, np.ndarray]]) -> float:
    """The mean of the middle half of the echoes' diagonals, given images and their boxes. NaN without any."""
    sizes = np.sort([size for image, xyxy in frames if len(xyxy) for size in _echo_diagonals(image, xyxy)])
    return float(sizes[len(sizes) // 4 : len(sizes) - len(sizes) // 4].mean()) if len(sizes) else np.nan


def _echo_diagonals(image: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """An echo reaches as far as it is brighter than halfway from the water to the frame's fish."""
    smooth = cv2.blur(image, (3, 3))
    if not smooth.any():
        return np.empty(0)
    x, y = ((xyxy[:, :2] + xyxy[:, 2:4]) / 2).astype(int).clip(0, np.array(image.shape[::-1]) - 1).T
    bright = smooth > (np.median(smooth[smooth > 0]) + np.median(smooth[y, x])) / 2
    _, echoes, stats, _ = cv2.connectedComponentsWithStats(bright.view(np.uint8), connectivity=4)
    boxed = np.setdiff1d(echoes[y, x], 0)
    return np.hypot(stats[boxed, cv2.CC_STAT_WIDTH], stats[boxed, cv2.CC_STAT_HEIGHT])
