"""What the sonar could see. A dry, blocked or silent one shows neither water nor net."""

from collections.abc import Sequence

import cv2
import numpy as np

CELL_PX = 8
NET_COLUMNS = np.array([0.27, 0.38, 0.62, 0.73])  # across the image
NET_CONTRAST = 18  # grey levels by which a net stands out of the water


def coarse(image: np.ndarray) -> np.ndarray:
    """The far half of an image, in cells large enough to average the speckle away."""
    far = image[: len(image) // 2]
    return cv2.resize(far, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)


def visibility(cells: np.ndarray) -> tuple[float, float]:
    """The median grey level inside the fan, and how far the brightest cell stands above that."""
    lit = np.sort(cells[cells > 0])
    if not lit.size:
        return 0.0, 0.0
    background = float(lit[lit.size // 2])
    return background, float(lit[-1]) - background


def net_view(views: Sequence[np.ndarray]) -> np.ndarray:
    """The net's distance from the top in each of `NET_COLUMNS`, as a share of the image's height.

    In a frame it is the farthest bright cell, since no fish is behind it. NaN where most frames have none.
    """
    if not views:
        return np.full(len(NET_COLUMNS), np.nan)
    cells = np.array(views, float)
    columns = cells[:, :, (NET_COLUMNS * cells.shape[2]).astype(int)]
    bright = columns > np.median(columns, axis=1, keepdims=True) + NET_CONTRAST
    rows = np.ma.masked_array(bright.argmax(axis=1), ~bright.any(axis=1))
    seen = bright.any(axis=1).mean(axis=0) > 0.5
    return np.where(seen, np.ma.median(rows, axis=0) / (2 * cells.shape[1]), np.nan)
