"""The one type for labels and detections."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Boxes:
    """The boxes of some frames of one recording, in its own unit. A listed frame may hold none."""

    frames: np.ndarray  # (k,) ascending frame numbers
    counts: np.ndarray  # (k,) boxes in each
    xyxy: np.ndarray  # (n, 4) in frame order
    scores: np.ndarray  # (n,) 1 for labels

    def __post_init__(self) -> None:
        total = self.counts.sum()
        if len(self.counts) != len(self.frames) or self.xyxy.shape != (total, 4) or len(self.scores) != total:
            raise ValueError("frames, counts, boxes and scores do not line up")
        if (np.diff(self.frames) <= 0).any():
            raise ValueError("frames must ascend")
        if not (self.xyxy[:, :2] <= self.xyxy[:, 2:]).all():
            raise ValueError("a box's minimum exceeds its maximum")

    @classmethod
    def from_frames(cls, rows: Mapping[int, np.ndarray]) -> Self:
        """From each frame's rows of `xyxy`, with a score as an optional fifth column."""
        frames = sorted(rows)
        filled = [rows[frame] for frame in frames if len(rows[frame])]
        table = np.concatenate(filled or [np.empty((0, 4))], dtype=np.float32)
        scores = table[:, 4] if table.shape[1] > 4 else np.ones(len(table), np.float32)
        counts = np.array([len(rows[frame]) for frame in frames], int)
        return cls(np.array(frames, int), counts, table[:, :4], scores)

    def by_frame(self) -> dict[int, np.ndarray]:
        """Each frame's rows of `xyxy` and score."""
        rows = np.split(np.column_stack([self.xyxy, self.scores]), self.counts.cumsum())[:-1]
        return dict(zip(self.frames.tolist(), rows, strict=True))

    def take(self, keep: np.ndarray) -> "Boxes":
        """Only the frames where the mask is true."""
        kept = np.repeat(keep, self.counts)
        return Boxes(self.frames[keep], self.counts[keep], self.xyxy[kept], self.scores[kept])

    @property
    def centres(self) -> np.ndarray:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @property
    def sizes(self) -> np.ndarray:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union of `xyxy` boxes, broadcast over the leading axes."""
    overlap = np.minimum(first[..., 2:4], second[..., 2:4]) - np.maximum(first[..., :2], second[..., :2])
    shared = _area(overlap.clip(0))
    total = _area(first[..., 2:4] - first[..., :2]) + _area(second[..., 2:4] - second[..., :2])
    return shared / np.maximum(total - shared, 1e-12)


def _area(sides: np.ndarray) -> np.ndarray:
    return sides[..., 0] * sides[..., 1]
