"""From beams and samples to an image in metres."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import cv2
import numpy as np

from cagecount.sonar.canvas import Canvas, Extent


@cache
def beam_bearings(beams: int, telephoto: bool) -> np.ndarray:
    """Each beam's centre in radians to the right of the axis. Beam 0 is the right-most."""
    angles = json.loads(Path(__file__).with_name("beam_angles.json").read_bytes())
    if telephoto and f"telephoto-{beams}" not in angles:
        return beam_bearings(beams, False) / 2
    return -np.radians(angles[f"{'telephoto' if telephoto else 'standard'}-{beams}"])


@dataclass(frozen=True)
class Fan:
    """Where each sample of a frame lies."""

    beams: int
    telephoto: bool
    samples: int
    start_m: float
    step_m: float

    @property
    def end_m(self) -> float:
        return self.start_m + self.samples * self.step_m

    @property
    def ranges_m(self) -> np.ndarray:
        return self.start_m + (np.arange(self.samples) + 0.5) * self.step_m

    @property
    def bearings(self) -> np.ndarray:
        return beam_bearings(self.beams, self.telephoto)

    @property
    def edges(self) -> tuple[float, float]:
        """The bearings of the left and right edges, half a beam beyond the outer centres."""
        first, second, *_, last_but_one, last = self.bearings.tolist()
        return 1.5 * last - last_but_one / 2, 1.5 * first - second / 2

    @property
    def extent(self) -> Extent:
        half_angle = max(map(abs, self.edges))
        half_width = self.end_m * float(np.sin(half_angle))
        return Extent(-half_width, self.start_m * float(np.cos(half_angle)), half_width, self.end_m, "m")


@lru_cache(maxsize=8)
def projection(fan: Fan, canvas: Canvas) -> Callable[[np.ndarray], np.ndarray]:
    """A function that draws one frame's `samples × beams` array on the canvas."""
    # Samples finer than a pixel are averaged first, or speckle would alias.
    group = int(np.clip(round(1 / abs(canvas.scale[1] * fan.step_m)), 1, fan.samples))
    rows = fan.samples // group

    y, x = np.indices(canvas.shape) + 0.5
    x, y = (x - canvas.offset[0]) / canvas.scale[0], (y - canvas.offset[1]) / canvas.scale[1]
    range_m, bearing = np.hypot(x, y), np.arctan2(x, y)
    row = np.clip((range_m - fan.start_m) / (fan.step_m * group) - 0.5, 0, rows - 1)
    beam = np.interp(-bearing, -fan.bearings, np.arange(fan.beams))
    left, right = fan.edges
    beam[(range_m < fan.start_m) | (range_m > fan.end_m) | (bearing < left) | (bearing > right)] = -2
    beam, row = beam.astype(np.float32), row.astype(np.float32)

    def draw(samples: np.ndarray) -> np.ndarray:
        averaged = cv2.resize(samples[: rows * group], (fan.beams, rows), interpolation=cv2.INTER_AREA)
        return cv2.remap(averaged, beam, row, cv2.INTER_LINEAR)

    return draw
