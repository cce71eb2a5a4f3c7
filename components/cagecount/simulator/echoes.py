"""How strongly each fish echoes: beam pattern, aspect, and the shadows of nearer fish."""

from dataclasses import dataclass

import numpy as np

from cagecount.simulator.scene import Scene
from cagecount.sonar.fan import Fan

BROADSIDE_DB = 26.0  # above the water's background, on the axis
VISIBLE_DB = 9.0  # a fainter fish gets no true box
HALF_HEIGHT = np.radians(7.0)  # where the vertical beam pattern is 12 dB down, there and back
END_ON_LOSS_DB = 9.0
SHADOW_DB = 20.0  # behind one fish that covers another wholly
THICKNESS, BODY_HEIGHT = 0.22, 0.55  # as shares of the length
STEP_S = 0.25  # over which a fish's course is taken


@dataclass(frozen=True, eq=False)
class Echoes:
    """One row for each fish in the beam in each frame, ordered by frame and then by range."""

    frame: np.ndarray
    range_m: np.ndarray
    bearing: np.ndarray
    course: np.ndarray  # in the image, clockwise from straight ahead
    length_m: np.ndarray
    level_db: np.ndarray
    xyxy: np.ndarray


def pairs_within_frames(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices (earlier, later) of every two rows of one frame."""
    rank = np.arange(len(frame)) - np.searchsorted(frame, frame)
    later = np.repeat(np.arange(len(frame)), rank)
    return later - 1 - (np.arange(len(later)) - np.repeat(rank.cumsum() - rank, rank)), later


def fish_echoes(scene: Scene, fan: Fan, times_s: np.ndarray) -> Echoes:
    positions = scene.positions_m(times_s)
    heading, pitch, roll = np.radians(scene.attitude_deg(times_s)).astype(np.float32).T[..., None]
    x, y, z = positions[..., 0], positions[..., 1], positions[..., 2] - np.float32(scene.layout.sonar.depth_m)
    right, level = _turn(x, y, heading)
    below, ahead = _turn(z, level, -pitch)
    right, below = _turn(right, below, -roll)
    range_m = np.sqrt(right**2 + ahead**2 + below**2)
    bearing, elevation = np.arctan2(right, ahead), np.arctan2(below, np.hypot(right, ahead))

    left_edge, right_edge = fan.edges
    in_beam = (bearing > left_edge) & (bearing < right_edge) & (np.abs(elevation) < 1.35 * HALF_HEIGHT)
    frame, fish = np.nonzero(in_beam & (range_m > fan.start_m) & (range_m < fan.end_m))
    order = np.argsort(frame + range_m[frame, fish].astype(float) / (fan.end_m + 1))
    seen = frame, fish = frame[order], fish[order]
    range_m, bearing, elevation = range_m[seen], bearing[seen], elevation[seen]

    step = scene.positions_m(times_s + STEP_S)[seen] - positions[seen]
    course = np.arctan2(step[:, 0], step[:, 1]) - heading[frame, 0]
    length_m = scene.lengths_m[fish].astype(np.float32)
    broadside = np.abs(np.sin(course - bearing))
    level_db = (
        BROADSIDE_DB
        + scene.acoustics.fish_db
        - 12 * (elevation / HALF_HEIGHT) ** 4
        - END_ON_LOSS_DB * (1 - broadside)
        + 2 * scene.wander(7, (scene.fish,), (0.3, 1.2))(times_s)[seen]  # the beat of the tail
    )

    width = length_m * np.maximum(broadside, THICKNESS) / range_m
    height = length_m * BODY_HEIGHT / range_m
    near, far = pairs_within_frames(frame)
    cover = _cover(bearing, width, near, far) * _cover(elevation, height, near, far)
    level_db -= SHADOW_DB * np.bincount(far, cover, len(frame))

    centre = range_m[:, None] * np.column_stack([np.sin(bearing), np.cos(bearing)])
    along = np.column_stack([np.sin(course), np.cos(course)])
    half = length_m[:, None] / 2 * np.hypot(along, THICKNESS * along[:, ::-1])
    half = np.hypot(half, range_m[:, None] * [(right_edge - left_edge) / fan.beams, 0] + [0, 0.01])
    return Echoes(frame, range_m, bearing, course, length_m, level_db, np.hstack([centre - half, centre + half]))


def _turn(across: np.ndarray, along: np.ndarray, angle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in axes turned by an angle from `along` towards `across`."""
    return across * np.cos(angle) - along * np.sin(angle), across * np.sin(angle) + along * np.cos(angle)


def _cover(centre: np.ndarray, size: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """The share of each farther fish's angular span that the nearer one overlaps."""
    overlap = (size[near] + size[far]) / 2 - np.abs(centre[near] - centre[far])
    return np.minimum(overlap, size[near]).clip(0, size[far]) / size[far]
