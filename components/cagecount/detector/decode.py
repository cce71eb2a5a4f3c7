"""From the network's raw outputs to boxes. Ultralytics' own NMS has limits that would lose fish."""

from functools import cache

import cv2
import numpy as np

from cagecount.detector.spec import Thresholds
from cagecount.sonar.canvas import Shape

STRIDES = (4, 8, 16, 32)  # a network with three heads lacks the first


@cache
def _cells(shape: Shape) -> np.ndarray:
    """The centre and stride of every output cell, in the network's order."""
    grids = []
    for stride in STRIDES:
        y, x = np.indices((shape[0] // stride, shape[1] // stride)).reshape(2, -1) + 0.5
        grids.append(np.column_stack([x, y, np.ones_like(x)]) * stride)
    return np.concatenate(grids)


def decode(logits: np.ndarray, bins: np.ndarray, shape: Shape, thresholds: Thresholds) -> np.ndarray:
    """One image's rows of `xyxy` in pixels and score, best first."""
    chosen = np.flatnonzero(logits > np.log(thresholds.confidence / (1 - thresholds.confidence)))
    if not chosen.size:
        return np.empty((0, 5))
    cells, scores = _cells(shape)[chosen - len(logits)], 1 / (1 + np.exp(-logits[chosen]))
    sides = bins[:, chosen].T.reshape(len(chosen), 4, -1)
    weights = np.exp(sides - sides.max(axis=2, keepdims=True))
    reach = weights @ np.arange(sides.shape[2]) / weights.sum(axis=2) * cells[:, 2:]
    corner, size = cells[:, :2] - reach[:, :2], reach[:, :2] + reach[:, 2:]
    kept = cv2.dnn.NMSBoxes(np.hstack([corner, size]).tolist(), scores.tolist(), 0, thresholds.overlap)
    return np.column_stack([corner, corner + size, scores])[np.asarray(kept, int)]
