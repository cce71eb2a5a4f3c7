"""Writing a scene as a real .aris file."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from cagecount.labels import Boxes
from cagecount.simulator.frames import render_frames
from cagecount.simulator.scene import Scene
from cagecount.site import Layout
from cagecount.sonar.fan import Fan
from cagecount.sonar.header import BEAMS_BY_PING_MODE, FILE_HEADER, FRAME_HEADER, SIGNATURE

SOUND_SPEED = 1500.0
METRES_PER_US = SOUND_SPEED / 2e6


@dataclass(frozen=True)
class Sonar:
    """The operator's settings. The defaults are the paper's."""

    seconds: float = 600
    frames_per_s: float = 15
    samples: int = 1300
    range_m: tuple[float, float] = (0.7, 4.6)
    ping_mode: int = 3
    telephoto: bool = False

    @classmethod
    def for_layout(cls, layout: Layout, **settings: Any) -> Self:
        """With the range set, as in the paper, to just take in the far net."""
        length, width, _ = layout.net_m
        pan = np.radians(layout.sonar.pan_deg)
        to_net_m = min(length / 2 / max(abs(np.sin(pan)), 1e-3), width / max(np.cos(pan), 1e-3))
        return cls(range_m=(0.7, max(round(1.085 * float(to_net_m), 1), 1.5)), **settings)

    @property
    def times_s(self) -> np.ndarray:
        return np.arange(max(1, round(self.seconds * self.frames_per_s))) / self.frames_per_s

    @property
    def start_delay_us(self) -> int:
        return round(self.range_m[0] / METRES_PER_US)

    @property
    def sample_period_us(self) -> int:
        return max(1, round((self.range_m[1] - self.range_m[0]) / self.samples / METRES_PER_US))

    @property
    def fan(self) -> Fan:
        start_m, step_m = self.start_delay_us * METRES_PER_US, self.sample_period_us * METRES_PER_US
        return Fan(int(BEAMS_BY_PING_MODE[self.ping_mode]), self.telephoto, self.samples, start_m, step_m)


def write_aris(path: Path, scene: Scene, sonar: Sonar, start: datetime) -> Boxes:
    """Render the scene into a file, frame by frame, and return its true boxes."""
    times_s, fan = sonar.times_s, sonar.fan
    attitudes = scene.attitude_deg(times_s)
    attitudes[:, 0] %= 360
    start_us = round(start.replace(tzinfo=UTC).timestamp() * 1e6)
    truth = {}
    with path.open("wb") as file:
        file.write(_header(FILE_HEADER, frames=len(times_s), beams=fan.beams, samples=fan.samples))
        for frame, (samples, boxes) in enumerate(render_frames(scene, fan, times_s)):
            time_us = start_us + round(times_s[frame] * 1e6)
            header = _header(
                FRAME_HEADER,
                index=frame,
                time_us=time_us,
                sonar_time_us=time_us,
                attitude_deg=attitudes[frame],
                gain_db=18,
                ping_mode=sonar.ping_mode,
                high_frequency=1,
                sample_period_us=sonar.sample_period_us,
                transmitting=1,
                frame_rate=sonar.frames_per_s,
                sound_speed=SOUND_SPEED,
                samples=sonar.samples,
                start_delay_us=sonar.start_delay_us,
                telephoto=sonar.telephoto,
                model=fan.beams in (64, 128),
                reordered=1,
            )
            file.write(header + samples.tobytes())
            truth[frame] = boxes
    return Boxes.from_frames(truth)


def _header(layout: np.dtype, **fields: object) -> bytes:
    buffer = bytearray(layout.itemsize)
    header = np.frombuffer(buffer, layout)
    for name, value in {"signature": SIGNATURE, "serial": 1, **fields}.items():
        header[name] = value
    return bytes(buffer)
