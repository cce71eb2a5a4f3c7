"""A simulated campaign on disk: recordings, their labels and their known counts."""

import csv
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cagecount.labels import Boxes
from cagecount.labels.box_csv import write_boxes
from cagecount.progress import bar
from cagecount.simulator.scene import PAPER_LAYOUT, PAPER_LENGTH_M, Scene
from cagecount.simulator.writer import Sonar, write_aris
from cagecount.site import Layout

INTERVAL = timedelta(minutes=30)  # between a night's recordings


class Take(NamedTuple):
    scene: Scene
    start: datetime

    @property
    def name(self) -> str:
        return f"simulated_{self.start:%Y-%m-%d_%H%M%S}.aris"


def campaign(
    levels: Sequence[int],
    recordings: int,
    per_night: int,
    start: datetime,
    seed: int,
    layout: Layout = PAPER_LAYOUT,
    length_m: float = PAPER_LENGTH_M,
) -> Iterator[Take]:
    """So many recordings at each stocking level in turn, on consecutive nights."""
    nights_a_level = -(-recordings // per_night)
    for index, fish in enumerate(levels):
        for number in range(recordings):
            night, turn = index * nights_a_level + number // per_night, number % per_night
            scene = Scene(fish, turn, seed * 10**6 + night, layout, length_m)
            yield Take(scene, start + timedelta(days=night) + turn * INTERVAL)


def record(folder: Path, takes: Sequence[Take], sonar: Sonar, labelled_frames: int = 12) -> None:
    """Write each take, `counts.csv`, and `labels.csv` with the true boxes of evenly spread frames."""
    folder.mkdir(parents=True, exist_ok=True)
    labels = {}
    with (
        ProcessPoolExecutor(mp_context=get_context("spawn")) as pool,
        bar("Simulating", len(takes)) as advance,
    ):
        for take, boxes in zip(takes, pool.map(partial(_write, folder, sonar), takes), strict=True):
            chosen = (np.arange(labelled_frames) + 0.5) * len(boxes.frames) // max(labelled_frames, 1)
            labels[take.name] = boxes.take(np.isin(boxes.frames, chosen))
            advance()
    write_boxes(folder / "labels.csv", labels)
    with (folder / "counts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("recording", "count"), *((take.name, take.scene.fish) for take in takes)])


def _write(folder: Path, sonar: Sonar, take: Take) -> Boxes:
    return write_aris(folder / take.name, take.scene, sonar, take.start)
