"""What a good detector would report of a scene, without rendering it."""

import numpy as np

from cagecount.labels import Boxes, Scan
from cagecount.labels.boxes import iou
from cagecount.simulator.echoes import VISIBLE_DB, fish_echoes, pairs_within_frames
from cagecount.simulator.scene import Scene
from cagecount.simulator.writer import Sonar
from cagecount.sonar.quality import net_view

SOFTNESS_DB = 1.5  # of the step from missed to found
NET_MASKING_DB, NET_MASKING_M = 10.0, 0.15
MERGE_IOU = 0.3  # two fish that overlap more give one box
FALSE_ALARMS = 0.06  # a frame, in an average sea
JITTER_M = 0.008
VISIBILITY = (60.0, 50.0)  # about what rendered frames show
FISH_FRAMES_A_CHUNK = 100_000


def simulate_scan(scene: Scene, sonar: Sonar) -> Scan:
    """Detections with misses, merged neighbours, false alarms and jitter."""
    times_s, rng = sonar.times_s, scene.rng(9)
    step = max(1, FISH_FRAMES_A_CHUNK // max(scene.fish, 1))
    found = [_found(scene, sonar, first, step, rng) for first in range(0, len(times_s), step)]
    frame, xyxy = map(np.concatenate, zip(*found, _false_alarms(scene, sonar, rng), strict=True))
    corners = (xyxy + rng.normal(0, JITTER_M, xyxy.shape)).reshape(-1, 2, 2)
    xyxy = np.hstack([corners.min(axis=1), corners.max(axis=1)])[np.argsort(frame, kind="stable")]
    counts = np.bincount(frame, minlength=len(times_s))
    boxes = Boxes(np.arange(len(times_s)), counts, xyxy.astype(np.float32), np.ones(len(xyxy), np.float32))
    size = float(np.median(np.hypot(*boxes.sizes.T))) if len(xyxy) else np.nan
    visibility = np.tile(VISIBILITY, (len(times_s), 1))
    per_frame = times_s, scene.attitude_deg(times_s), visibility
    return Scan(boxes, sonar.fan.extent, *per_frame, net_view([]), size, np.full(len(times_s), np.nan))


def _found(
    scene: Scene, sonar: Sonar, first: int, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    times_s = sonar.times_s[first : first + count]
    echoes = fish_echoes(scene, sonar.fan, times_s)
    headings = np.radians(scene.attitude_deg(times_s)[echoes.frame, 0]) + echoes.bearing
    to_net_m = scene.net_range_m(times_s[echoes.frame], headings[:, None])[:, 0] - echoes.range_m
    level_db = echoes.level_db - NET_MASKING_DB * np.exp(-((to_net_m.clip(0) / NET_MASKING_M) ** 2))
    found = level_db + rng.logistic(0, SOFTNESS_DB, len(level_db)) > VISIBLE_DB
    frame, xyxy, range_m = echoes.frame[found], echoes.xyxy[found], echoes.range_m[found]

    near, far = pairs_within_frames(frame)
    close = range_m[far] - range_m[near] < scene.length_m
    near, far = near[close], far[close]
    merged = far[iou(xyxy[near], xyxy[far]) > MERGE_IOU]
    return np.delete(frame, merged) + first, np.delete(xyxy, merged, axis=0)


def _false_alarms(scene: Scene, sonar: Sonar, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    frames, fan = len(sonar.times_s), sonar.fan
    count = rng.poisson(FALSE_ALARMS * scene.sea * frames)
    range_m, bearing = rng.uniform(fan.start_m, fan.end_m, (count, 1)), rng.uniform(*fan.edges, count)
    centre = range_m * np.column_stack([np.sin(bearing), np.cos(bearing)])
    half = rng.uniform(0.02, 0.07, (count, 2))
    return rng.integers(frames, size=count), np.hstack([centre - half, centre + half])
