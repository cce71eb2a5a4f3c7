"""Simulated labelled recordings, the same for every detector."""

import hashlib
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from cagecount.labels import Boxes
from cagecount.labels.samples import split_by_recording
from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.sonar import Recording, open_recording

BUILD = Path("build/benchmarks")
LEVELS = (20, 40, 60, 80)
START = datetime(2026, 3, 1, 20)
BURST = 3
Labelled = list[tuple[Recording, Boxes]]


@dataclass(frozen=True)
class Bursts(Sonar):
    """Only those frames of a recording that a detector looks at for its labelled ones."""

    every_s: float = 4
    offsets: tuple[int, int, int] = (-4, 1, 2)  # in frames; the middle one can be labelled

    @property
    def times_s(self) -> np.ndarray:
        return np.add.outer(
            np.arange(0, self.seconds, self.every_s), np.array(self.offsets) / self.frames_per_s
        ).ravel()


def labelled(scenes: Iterable[Scene], frames: int, sonar: Bursts | None = None) -> Labelled:
    """With the true boxes of so many evenly spread frames of each. The files are kept between runs."""
    (folder := BUILD / "labelled").mkdir(parents=True, exist_ok=True)
    pairs, sonar = [], sonar or Bursts()
    for scene in scenes:
        path = folder / f"{scene.night}-{hashlib.sha256(repr((scene, sonar)).encode()).hexdigest()[:8]}.aris"
        if not (truth := path.with_suffix(".boxes")).exists():
            truth.write_bytes(pickle.dumps(write_aris(path, scene, sonar, START)))
        boxes = pickle.loads(truth.read_bytes())
        bursts = (np.arange(frames) + 0.5) * len(boxes.frames) / BURST // frames
        pairs.append((open_recording(path), boxes.take(np.isin(boxes.frames, BURST * bursts + 1))))
    return pairs


def nights(first: int, count: int, **scene) -> list[Scene]:
    return [Scene(LEVELS[night // 2 % 4], 0, night, **scene) for night in range(first, first + count)]


def split(pairs: Labelled) -> tuple[Labelled, Labelled]:
    by_name = {recording.path.name: (recording, boxes) for recording, boxes in pairs}
    training, validation = split_by_recording({name: boxes for name, (_, boxes) in by_name.items()})
    return [by_name[name] for name in training], [by_name[name] for name in validation]


def training_and_validation() -> tuple[Labelled, Labelled]:
    return split(labelled(nights(100, 20), 12))


def held_out() -> Labelled:
    return labelled(nights(900, 32), 25)
