"""What the sonar could see. A dry, blocked or silent one shows neither water nor net."""

from collections.abc import Sequence

import cv2
import numpy as np

CELL_PX = 8
NET_CONTRAST = 12  # grey levels by which a net stands out of the water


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
    """The net's distance from the top left of, on and right of the axis, as shares of the image's height.

    It is the brightest ridge that stays while the fish come and go, and NaN where there is none.
    """
    if not views:
        return np.full(3, np.nan)
    still = np.quantile(views, 0.25, axis=0)
    columns = still[:, (np.array([0.3, 0.5, 0.7]) * still.shape[1]).astype(int)]
    ridge = columns.max(axis=0) - np.median(columns, axis=0)
    return np.where(ridge > NET_CONTRAST, (columns.argmax(axis=0) + 0.5) / (2 * len(still)), np.nan)
