"""What is in the water during one recording: the school, the net and the swaying sonar.

The cage's x runs along its length, y across and z down. The sonar hangs at x = y = 0, in the middle
of a long side. The constants make the scene as hard as the paper's cage; see docs/simulator.md.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cagecount.simulator.wander import Wander
from cagecount.site import Layout, Mount

PAPER_LAYOUT = Layout(net_m=(6, 3, 4), sonar=Mount(depth_m=0.35, pan_deg=45, tilt_deg=10))
PAPER_LENGTH_M = 0.15
NIGHT_SHARE = 0.2  # of the variance of each disturbance

SEA_SPREAD = 0.45  # of the logarithm of the sea state
SWAY_DEG = np.array([3.0, 1.6, 2.0])  # heading, pitch and roll in an average sea
DEPTH_M, DEPTH_SPREAD_M, DEPTH_WANDER_M = 0.9, 0.16, 0.22
DIVE_M = 0.12  # deeper for each unit of sea state
SCHOOL_RADII_M = np.array([0.85, 0.62, 0.42])  # standard deviations of a school of 20
SCHOOL_GROWTH = 0.36  # the radii grow with this power of the stock
COHESION_SPREAD, COHESION_WANDER = 0.03, 0.06  # of the logarithm of the radii
SPEED_M_S = 0.22
LINGERING = 1.0  # radians by which the school runs ahead of its lap, or behind


@dataclass(frozen=True)
class Acoustics:
    """How another site sounds, against the paper's."""

    fish_db: float = 0  # added to every fish's echo
    noise: float = 1  # these three multiply the receiver's noise, the net's echo and the number of bubbles
    net: float = 1
    bubbles: float = 1


@dataclass(frozen=True)
class Scene:
    """`seed` picks the recording. Scenes with the same `night` share part of their disturbance."""

    fish: int
    seed: int
    night: int
    layout: Layout = PAPER_LAYOUT
    length_m: float = PAPER_LENGTH_M
    acoustics: Acoustics = Acoustics()

    def rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.night, self.seed, stream, 1])

    def wander(self, stream: int, shape: tuple[int, ...], periods_s: tuple[float, float]) -> Wander:
        return Wander([self.night, self.seed, stream, 2], shape, periods_s)

    @cached_property
    def disturbance(self) -> np.ndarray:
        """Standard normal offsets of the sea state, the school's depth and its cohesion."""
        shared, own = np.random.default_rng(self.night).normal(size=3), self.rng(0).normal(size=3)
        return np.sqrt(NIGHT_SHARE) * shared + np.sqrt(1 - NIGHT_SHARE) * own

    @cached_property
    def sea(self) -> float:
        """1 in an average sea."""
        return float(np.exp(SEA_SPREAD * self.disturbance[0]))

    @cached_property
    def lengths_m(self) -> np.ndarray:
        return self.length_m * np.exp(0.08 * self.rng(1).normal(size=self.fish))

    def attitude_deg(self, times_s: np.ndarray) -> np.ndarray:
        """The sonar's heading (clockwise from straight across), pitch (up) and roll."""
        rest = np.array([-self.layout.sonar.pan_deg, -self.layout.sonar.tilt_deg, 0])
        return rest + self.sea * SWAY_DEG * self.wander(2, (3,), (2.5, 9))(times_s)

    def positions_m(self, times_s: np.ndarray) -> np.ndarray:
        """`(frames, fish, 3)`: a school that circles the cage, each fish drifting within it."""
        length, width, depth = self.layout.net_m
        _, deeper, looser = self.disturbance
        pace, orbit, dive, spread = self.wander(3, (4,), (35, 300))(times_s).T
        start, direction = self.rng(4).random(2)
        lap_rate = np.sign(direction - 0.5) * SPEED_M_S / (0.17 * length + 0.14 * width)
        angle = 2 * np.pi * start + lap_rate * times_s + LINGERING * pace
        reach = 1 + 0.15 * orbit
        rest_depth = DEPTH_M + DEPTH_SPREAD_M * deeper + DIVE_M * (self.sea - 1)
        centre = np.column_stack(
            [
                0.34 * length * reach * np.cos(angle),
                0.28 * width * reach * np.sin(angle),
                rest_depth + DEPTH_WANDER_M * dive,
            ]
        )
        bulk = (self.fish / 20) ** SCHOOL_GROWTH * (self.length_m / PAPER_LENGTH_M) ** 0.25
        radii = bulk * np.exp(COHESION_SPREAD * looser + COHESION_WANDER * spread)[:, None] * SCHOOL_RADII_M
        drift = self.wander(5, (self.fish, 3), (20, 90))(times_s)
        free = centre[:, None].astype(np.float32) + radii[:, None].astype(np.float32) * drift

        # Fish turn back at the net and at the surface.
        half = np.array([length, width, depth], np.float32) / 2
        free[..., 2] -= half[2]
        room = half - np.float32(0.04)
        inside = np.where(np.abs(free) > room, np.copysign(2 * room, free) - free, free).clip(-room, room)
        return inside + half * np.array([0, 1, 1], np.float32)

    def net_range_m(self, times_s: np.ndarray, headings: np.ndarray) -> np.ndarray:
        """How far the billowing net is along headings in radians, one row of them for each time."""
        length, width, _ = self.layout.net_m
        to_end = length / 2 / np.maximum(np.abs(np.sin(headings)), 1e-3)
        to_side = width / np.maximum(np.cos(headings), 1e-3)
        waves = self.wander(6, (3, 1), (4, 14))(times_s)
        billow = waves[:, 0] + waves[:, 1] * np.sin(9 * headings) + waves[:, 2] * np.cos(13 * headings)
        return np.minimum(to_end, to_side) + 0.05 + 0.025 * self.sea * billow
