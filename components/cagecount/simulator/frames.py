"""A scene as the sonar's samples: fish, net, bubbles, shadows, crosstalk and speckle."""

from collections.abc import Iterator

import cv2
import numpy as np

from cagecount.simulator.echoes import THICKNESS, VISIBLE_DB, Echoes, fish_echoes
from cagecount.simulator.scene import Scene
from cagecount.sonar.fan import Fan
from cagecount.sonar.header import FULL_SCALE_DB

WATER_DB = 22.0  # on the sonar's scale; the powers below are relative to it
NOISE = 0.35  # the receiver's share of the background, which no shadow dims
NET_POWER, NET_THICKNESS_M = 45.0, 0.035
FOULING_CLUMPS = 40  # on the net, each about as bright as a fish
BUBBLES = 5.0  # a frame, in an average sea
CROSSTALK = 0.003
SHADOW = 0.7  # the share of the power that is left behind one fish
PULSE_M = 0.008
CHUNK = 128


def render_frames(scene: Scene, fan: Fan, times_s: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame's `samples × beams` array and its true boxes in metres."""
    painter = _Painter(scene, fan)
    for first in range(0, len(times_s), CHUNK):
        times = times_s[first : first + CHUNK]
        echoes = fish_echoes(scene, fan, times)
        headings = np.radians(scene.attitude_deg(times)[:, :1]) + fan.bearings
        net_m = scene.net_range_m(times, headings)
        for frame, rows in enumerate(_rows_by_frame(echoes, len(times))):
            samples = painter.paint(echoes, rows, headings[frame], net_m[frame])
            yield samples, echoes.xyxy[rows][echoes.level_db[rows] > VISIBLE_DB]


def _rows_by_frame(echoes: Echoes, frames: int) -> list[np.ndarray]:
    return np.split(np.arange(len(echoes.frame)), np.searchsorted(echoes.frame, np.arange(1, frames)))


class _Painter:
    def __init__(self, scene: Scene, fan: Fan) -> None:
        self.scene, self.fan, self.rng = scene, fan, scene.rng(8)
        self.ranges_m = fan.ranges_m.astype(np.float32)[:, None]
        self.bearings = fan.bearings.astype(np.float32)
        self.water = (0.5 + 0.15 * scene.sea) * (1 + 1.5 * np.exp(-self.ranges_m))
        # Fouling grows slowly, so it is the same all night.
        fouling = np.random.default_rng([scene.night, 3]).random((3, FOULING_CLUMPS, 1))
        self.clump_heading, self.clump_width = np.pi * (fouling[0] - 0.5), 0.006 + 0.012 * fouling[1]
        self.clump_power = 5 * fouling[2]

    def paint(self, echoes: Echoes, rows: np.ndarray, headings: np.ndarray, net_m: np.ndarray) -> np.ndarray:
        power = self._net(headings, net_m) + self.water
        for row in rows:
            self._shade(power, echoes, row)
        for row in rows:
            self._add_fish(power, echoes, row)
        self._add_bubbles(power)
        power = cv2.GaussianBlur(power, (5, 0), sigmaX=0.7, sigmaY=max(PULSE_M / self.fan.step_m, 0.3))
        power += CROSSTALK * power.sum(axis=1, keepdims=True)
        power = (power + NOISE * self.scene.acoustics.noise) * self.rng.standard_exponential(power.shape, np.float32)
        decibels = WATER_DB + 10 * np.log10(power + np.float32(1e-6))
        return (decibels * (255 / FULL_SCALE_DB)).clip(0, 255).astype(np.uint8)

    def _net(self, headings: np.ndarray, net_m: np.ndarray) -> np.ndarray:
        clumps = self.clump_power * np.exp(-(((headings - self.clump_heading) / self.clump_width) ** 2))
        strength = NET_POWER * self.scene.acoustics.net * (0.7 + 0.3 * np.sin(150 * headings) + clumps.sum(axis=0))
        offset = (self.ranges_m - net_m.astype(np.float32)) / np.float32(NET_THICKNESS_M)
        # The beam's lower edge meets the net farther out, which smears its far side.
        offset = np.where(offset > 0, offset / 2.5, offset)
        return strength.astype(np.float32) * np.exp(-np.minimum(offset**2, 30))

    def _window(self, range_m: float, bearing: float, along_m: float, across_m: float) -> tuple[slice, slice]:
        first, last = np.searchsorted(self.ranges_m[:, 0], [range_m - along_m, range_m + along_m])
        angle = across_m / range_m
        right, left = np.searchsorted(-self.bearings, [-bearing - angle, -bearing + angle])
        return slice(first, last), slice(right, left)

    def _shade(self, power: np.ndarray, echoes: Echoes, row: int) -> None:
        broadside = max(abs(np.sin(echoes.course[row] - echoes.bearing[row])), THICKNESS)
        half_m = echoes.length_m[row] / 2
        samples, beams = self._window(echoes.range_m[row], echoes.bearing[row], half_m, half_m * broadside)
        power[samples.stop :, beams] *= SHADOW

    def _add_fish(self, power: np.ndarray, echoes: Echoes, row: int) -> None:
        range_m, bearing, length_m = echoes.range_m[row], echoes.bearing[row], echoes.length_m[row]
        samples, beams = self._window(range_m, bearing, length_m * 0.7, length_m * 0.7)
        radial, lateral = self.ranges_m[samples] - range_m, (self.bearings[beams] - bearing) * range_m
        aspect = echoes.course[row] - bearing
        along = (radial * np.cos(aspect) + lateral * np.sin(aspect)) / (length_m / 2)
        across = (lateral * np.cos(aspect) - radial * np.sin(aspect)) / (length_m * THICKNESS / 2)
        body = np.exp(-np.minimum(2.5 * (along**2 + across**2) ** 2, 30))
        power[samples, beams] += 10 ** (echoes.level_db[row] / 10) * body

    def _add_bubbles(self, power: np.ndarray) -> None:
        count = self.rng.poisson(BUBBLES * self.scene.acoustics.bubbles * self.scene.sea**2)
        samples = (self.fan.samples * self.rng.beta(1.2, 2, count)).astype(int)
        strength = self.rng.lognormal(4.3, 0.8, count) * max(0.012 / self.fan.step_m, 1)
        power[samples, self.rng.integers(self.fan.beams, size=count)] += strength
