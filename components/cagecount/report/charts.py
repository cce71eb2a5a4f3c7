"""Coordinates for the report's charts, in percent of the plot, so that they fit any screen."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cagecount.labels import Scan

SPARK_POINTS = 200


@dataclass(frozen=True)
class Axes:
    """Dates along x, and fish from zero up along y."""

    first: dt.date
    last: dt.date
    highest: float

    @property
    def days(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def fish_ticks(self) -> range:
        rough = max(self.highest, 4) / 4
        decade = 10 ** math.floor(math.log10(rough))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        return range(0, int(self.highest // step + 1) * step + 1, step)

    @property
    def date_ticks(self) -> list[dt.date]:
        return [self.first + dt.timedelta(day) for day in range(0, self.days, math.ceil(self.days / 4))]

    def x(self, date: dt.date, shift_days: float = 0) -> str:
        return f"{100 * ((date - self.first).days + 0.5 + shift_days) / self.days:.2f}%"

    def y(self, fish: float) -> str:
        return f"{100 * (1 - fish / self.fish_ticks[-1]):.2f}%"


def sparkline(scan: Scan, peak: int) -> str:
    """An SVG polygon of the highest count in each slice of a recording, in a box of 100 × 100."""
    slices: Sequence[np.ndarray] = np.array_split(scan.boxes.counts, min(SPARK_POINTS, len(scan.times_s)))
    heights = [100 - 100 * each.max() / max(peak, 1) for each in slices]
    points = (f"{x:.1f},{y:.0f}" for x, y in zip(np.linspace(0, 100, len(heights)), heights, strict=True))
    return f"0,100 {' '.join(points)} 100,100"
