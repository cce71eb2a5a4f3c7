"""How much of the water echoes. It keeps growing with the stock after fish have merged and boxes stop counting."""

import cv2
import numpy as np

NEAR_SHARE = 0.625  # of the image's height, from the sonar; the net is farther
WATER_QUANTILE = 0.1  # among fish, the darkest water is in their shadows
ABOVE_WATER = 20  # grey levels
SHADOWING = 10  # an echo counts e times more behind a tenth of that height full of fish


def echo_energy(image: np.ndarray) -> float:
    """The bright share of the fan's near part, with each range made up for the fish in front of it."""
    near = image[round(len(image) * (1 - NEAR_SHARE)) :]
    smooth = cv2.blur(near, (3, 3))
    levels = cv2.calcHist([smooth], [0], near, [256], [0, 256]).ravel().cumsum()
    threshold = np.searchsorted(levels, WATER_QUANTILE * levels[-1]) + ABOVE_WATER
    bright, lit = (
        cv2.reduce(mask.view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel()[::-1]
        for mask in (smooth > threshold, near > 0)
    )
    in_front = (bright / np.maximum(lit, 1)).cumsum() / len(near)
    return float(bright @ np.exp(SHADOWING * np.minimum(in_front, 0.5)) / max(levels[-1], 1))
