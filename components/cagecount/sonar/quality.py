"""Whether the sonar could see: a dry, blocked or silent one shows neither water nor net."""

import cv2
import numpy as np

CELL_PX = 8


def visibility(image: np.ndarray) -> tuple[float, float]:
    """The far half's median grey level, and how far its brightest patch stands above that."""
    far = image[: len(image) // 2]
    cells = cv2.resize(far, None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)
    lit = np.sort(cells[cells > 0])
    if not lit.size:
        return 0.0, 0.0
    background = float(lit[lit.size // 2])
    return background, float(lit[-1]) - background
