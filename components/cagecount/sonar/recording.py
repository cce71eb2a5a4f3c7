"""What every kind of recording offers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from cagecount.sonar.canvas import Canvas, Extent

MAX_FRAMES = 2_000_000  # 37 hours at 15 frames/s

Settings = dict[str, float | str]


class Recording(ABC):
    """An indexed recording. Frames are numbered by their position in the file, from 0."""

    path: Path
    frames: np.ndarray  # the numbers of the readable frames
    times_s: np.ndarray  # of each, from the first
    steady: np.ndarray  # whether each was recorded with `settings`, and so can be counted
    attitude_deg: np.ndarray  # heading, pitch and roll of each; NaN where unknown
    start: datetime | None  # as the recorder's clock read
    extent: Extent
    settings: Settings  # what must stay the same for a model to apply
    problems: list[str]

    @abstractmethod
    def draw(self, canvas: Canvas, frames: Iterable[int]) -> Iterator[tuple[int, np.ndarray]]:
        """Stream ascending frames as 8-bit grey images: the one preprocessing of training and scoring."""

    @property
    def interval_s(self) -> float:
        return float(np.median(np.diff(self.times_s))) if len(self.frames) > 1 else 0.0

    def sample(self, frames_per_s: float | None = None) -> np.ndarray:
        """The frames to count: every steady one, or evenly spaced ones at no less than the given rate."""
        frames = self.frames[self.steady]
        if frames_per_s is None or not self.interval_s:
            return frames
        return frames[:: max(1, int(1.01 / (frames_per_s * self.interval_s)))]

    def opening(self) -> str | None:
        """A fingerprint that a cut-off copy shares with the whole, if the format has one."""
        return None

    def summary(self) -> dict[str, Any]:
        return {
            "frames": len(self.frames),
            "beams": None,
            "samples": None,
            "range_m": None,
            "start": self.start and self.start.isoformat(timespec="seconds"),
            "duration_s": round(float(self.times_s[-1]) + self.interval_s, 3),
            "settings": self.settings,
            "problems": self.problems,
        }


def start_from_name(path: Path) -> datetime | None:
    """The last `YYYY-MM-DD_HHMMSS` in a file's name, unless it is from a clock that was not set."""
    stamps = re.findall(r"(20\d\d)-(\d\d)-(\d\d)[_ T-](\d\d)[-._]?(\d\d)[-._]?(\d\d)", path.stem)
    try:
        return datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*stamps[-1])) if stamps else None
    except ValueError:
        return None
