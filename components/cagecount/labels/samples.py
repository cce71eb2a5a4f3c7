"""Labelled frames as images, and their split by recording."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cagecount.errors import NotEnoughDataError
from cagecount.labels.boxes import Boxes
from cagecount.sonar import Canvas, Recording
from cagecount.sonar.canvas import Shape

VALIDATION_SHARE = 0.2


class Sample(NamedTuple):
    image: np.ndarray
    xyxy: np.ndarray  # in the image's pixels


def draw_samples(labelled: Iterable[tuple[Recording, Boxes]], shape: Shape) -> list[Sample]:
    samples = []
    for recording, boxes in labelled:
        canvas, rows = Canvas.fit(recording.extent, shape), boxes.by_frame()
        for frame, image in recording.draw(canvas, rows):
            samples.append(Sample(image, canvas.to_pixels(rows[frame][:, :4])))
    return samples


def split_by_recording(labels: Mapping[str, Boxes]) -> tuple[list[str], list[str]]:
    """Recordings to train and to validate on. Neighbouring frames are too alike to be split."""
    with_fish = sorted(key for key, boxes in labels.items() if len(boxes.xyxy))
    if len(with_fish) < 2:
        raise NotEnoughDataError(
            f"Training needs fish labelled in at least 2 recordings, and has {len(with_fish)}. "
            "Label about 200 frames from ten or more, then run `cagecount label import`."
        )
    validation = with_fish[-1 :: -round(1 / VALIDATION_SHARE)]
    return sorted(labels.keys() - set(validation)), sorted(validation)
