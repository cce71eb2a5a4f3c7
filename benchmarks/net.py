"""Fish against the net, on an unseen layout, and holding still: the default detector beside the single-frame one."""

from dataclasses import dataclass

import numpy as np

from benchmarks.dataset import Bursts, Labelled, labelled, nights, split
from benchmarks.detectors import detecting, found_and_true, judged, trained, varied
from benchmarks.elsewhere import ELSEWHERE, SAMPLES
from cagecount.detector.evaluation import evaluate
from cagecount.detector.inference import Detector
from cagecount.labels.boxes import iou
from cagecount.simulator import Scene

NEAR_M = 0.2
SONAR = Bursts(samples=SAMPLES)
SINGLE_FRAME = {"network": {"motion": False}, "transplants": 0}


@dataclass(frozen=True)
class Resting(Scene):
    """Around each labelled frame, the fish swim at a fiftieth of their speed."""

    def positions_m(self, times_s: np.ndarray) -> np.ndarray:
        moments = (times_s / SONAR.every_s).round() * SONAR.every_s
        return super().positions_m(moments + (times_s - moments) / 50)


def home_detector(seed: int, **changes) -> Detector:
    return trained(varied(seed=seed, **changes), *split(labelled(nights(10_000 * seed + 1000, 20), 12, SONAR)))


def near_net(detector: Detector, scenes: list[Scene], pairs: Labelled) -> dict[str, float]:
    found, truth = found_and_true(detecting(detector), pairs)
    moments = [(scene, frame) for scene, (_, boxes) in zip(scenes, pairs, strict=True) for frame in boxes.frames]
    totals, bearings = np.zeros(3), np.linspace(-0.3, 0.3, 241)
    for rows, fish, (scene, frame) in zip(found, truth, moments, strict=True):
        time_s = SONAR.times_s[frame : frame + 1]
        ranges = scene.net_range_m(time_s, np.radians(scene.attitude_deg(time_s)[:, :1]) + bearings)[0]
        net = ranges[:, None] * np.column_stack([np.sin(bearings), np.cos(bearings)])
        rows = rows[rows[:, 4] > detector.spec.thresholds.confidence]
        near_row, near_fish = (
            np.linalg.norm((each[:, None, :2] + each[:, None, 2:4]) / 2 - net, axis=2).min(axis=1) < NEAR_M
            for each in (rows, fish)
        )
        hits = iou(rows[:, None], fish[None]) >= 0.5
        totals += near_fish.sum(), (near_fish & ~hits.any(axis=0)).sum(), (near_row & ~hits.any(axis=1)).sum()
    misses, false_alarms = 100 * totals[1:] / totals[0]
    return {
        "mAP50 on the trained layout": evaluate(found, truth).map50,
        "Misses for 100 fish within 20 cm of the net": misses,
        "False alarms there": false_alarms,
        "Both": misses + false_alarms,
    }


def figures(detector: Detector, seed: int) -> dict[str, float]:
    first, there = 10_000 * seed + 2000, ELSEWHERE[seed]
    scenes = nights(first, 24)
    resting = [Resting(scene.fish, 0, scene.night) for scene in scenes[:8]]
    unseen = labelled(nights(first + 100, 16, **there.scene), 40, there.sonar)
    return near_net(detector, scenes, labelled(scenes, 75, SONAR)) | {
        "mAP50 when the fish hold still": judged(detector, labelled(resting, 50, SONAR)).map50,
        "mAP50 on an unseen layout and acoustics": judged(detector, unseen).map50,
    }


def measure(seed: int) -> dict[str, dict[str, float]]:
    detectors = {"cagecount": home_detector(seed), "Single frame": home_detector(seed, **SINGLE_FRAME)}
    return {name: figures(detector, seed) for name, detector in detectors.items()}
