"""Simulated labelled recordings with the paper's sonar settings, the same for every detector."""

from datetime import datetime
from pathlib import Path

from cagecount.labels import Boxes
from cagecount.labels.samples import split_by_recording
from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.sonar import Recording, open_recording

BUILD = Path("build/benchmarks")
LEVELS = (20, 40, 60, 80)
START = datetime(2026, 3, 1, 20)

Labelled = list[tuple[Recording, Boxes]]


def labelled(first_night: int, recordings: int, frames: int) -> Labelled:
    """Frames spread evenly over ten-minute recordings, each from its own night."""
    BUILD.mkdir(parents=True, exist_ok=True)
    pairs = []
    for night in range(first_night, first_night + recordings):
        path, scene = BUILD / f"labelled-{night}.aris", Scene(LEVELS[night // 2 % 4], 0, night)
        boxes = write_aris(path, scene, Sonar(frames_per_s=frames / 600), START)
        pairs.append((open_recording(path), boxes))
    return pairs


def training_and_validation() -> tuple[Labelled, Labelled]:
    pairs = {recording.path.name: (recording, boxes) for recording, boxes in labelled(100, 20, 12)}
    training, validation = split_by_recording({name: boxes for name, (_, boxes) in pairs.items()})
    return [pairs[name] for name in training], [pairs[name] for name in validation]


def held_out() -> Labelled:
    return labelled(900, 32, 25)
