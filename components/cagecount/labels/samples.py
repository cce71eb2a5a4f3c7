"""Labelled frames as images, and their split by recording."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cagecount.errors import NotEnoughDataError
from cagecount.labels.boxes import Boxes
from cagecount.sonar import Canvas, Recording
from cagecount.sonar.canvas import Shape
from cagecount.sonar.motion import draw_for_detector

VALIDATION_SHARE = 0.2
PICTURES = "pictures/"  # begins the keys of labelled pictures that belong to no recording


class Sample(NamedTuple):
    image: np.ndarray
    xyxy: np.ndarray  # in the image's pixels


def draw_samples(labelled: Iterable[tuple[Recording, Boxes]], shape: Shape, motion: bool = False) -> list[Sample]:
    samples = []
    for recording, boxes in labelled:
        canvas, rows = Canvas.fit(recording.extent, shape), boxes.by_frame()
        for frame, image in draw_for_detector(recording, canvas, rows, motion):
            samples.append(Sample(image, canvas.to_pixels(rows[frame][:, :4])))
    return samples


def fingerprint_labels(labels: Mapping[str, Boxes]) -> str:
    digest = hashlib.sha256()
    for key, boxes in sorted(labels.items()):
        digest.update(repr((key, boxes.frames.tolist(), boxes.counts.tolist())).encode() + boxes.xyxy.tobytes())
    return digest.hexdigest()[:16]


def split_by_recording(labels: Mapping[str, Boxes]) -> tuple[list[str], list[str]]:
    """Recordings to train and to validate on. Neighbouring frames are too alike to be split.

    Pictures validate only where recordings cannot: then the last ones do, which have fewest neighbours in training.
    """
    with_fish = [key for key, boxes in labels.items() if len(boxes.xyxy)]
    pictures, step = [key for key in with_fish if key.startswith(PICTURES)], round(1 / VALIDATION_SHARE)
    recordings = sorted(set(with_fish) - set(pictures))
    validation = recordings[-1::-step] if len(recordings) > 1 else pictures[len(pictures) - len(pictures) // step :]
    if not validation:
        raise NotEnoughDataError(
            f"Training needs fish labelled in at least 2 recordings, and has {len(recordings)}. "
            "Label about 200 frames from ten or more, with `cagecount label push` or `label import`."
        )
    return sorted(labels.keys() - set(validation)), sorted(validation)
