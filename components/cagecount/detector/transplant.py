"""Setting labelled fish, and pieces of net, into other frames.

Few fish are labelled beside the net, and one layout shows the net in one place: too little to learn either from.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cagecount.labels.boxes import iou
from cagecount.labels.samples import Sample
from cagecount.sonar.header import FULL_SCALE_DB
from cagecount.sonar.motion import still

LEVELS_PER_DB = 255 / FULL_SCALE_DB
POWER = (10 ** (np.arange(256) / LEVELS_PER_DB / 10)).astype(np.float32)  # echoes add as powers; grey is decibels
MARGIN_PX = 2
BRIGHT = 18  # grey levels above the water: the net, or another fish
VISIBLE = 3  # grey levels by which a fish must outshine its place
NET_SHARE = 0.5  # of the frames get a second net
NEAR_SHARE, NEAR = 0.6, 0.04  # of the fish go beside something bright, within this share of the image's long side
STILL_SHARE, SPECKLE_LOOKS = 0.35, 6  # of the others hold still, and differ from frame to frame only by speckle


class Echo(NamedTuple):
    power: np.ndarray  # above the water around it
    xyxy: np.ndarray  # within that patch
    level: float  # its brightness in grey levels


class Transplanter:
    def __init__(self, samples: Sequence[Sample], most: int) -> None:
        self._samples, self._most = samples, most
        self._echoes = [echo for sample in samples if most for echo in _echoes(sample)]

    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:
        """With up to `most` more fish."""
        if not (self._echoes and sample.image.any()):
            return sample
        if rng.random() < NET_SHARE:
            sample = _with_net(sample, self._samples[int(rng.integers(len(self._samples)))], rng)
        image, boxes = sample.image.copy(), sample.xyxy
        smooth, anywhere, near = _places(still(image))
        for _ in range(rng.integers(self._most + 1) if len(anywhere) else 0):
            power, xyxy, level = self._echoes[rng.integers(len(self._echoes))]
            places = near if len(near) and rng.random() < NEAR_SHARE else anywhere
            if power.ndim == 3 and places is anywhere and rng.random() < STILL_SHARE:
                power = power[..., :1] * rng.gamma(SPECKLE_LOOKS, 1 / SPECKLE_LOOKS, power.shape)
            y, x = divmod(int(places[rng.integers(len(places))]), image.shape[1])
            top, left = y - power.shape[0] // 2, x - power.shape[1] // 2
            window = image[max(top, 0) : top + power.shape[0], max(left, 0) : left + power.shape[1]]
            box, hidden = xyxy + np.array([left, top, left, top]), smooth[y, x] > level - VISIBLE
            if window.shape == power.shape and not hidden and not (iou(box, boxes) > 0.2).any():
                window[:] = _added(window, power)
                boxes = np.vstack([boxes, box])
        return Sample(image, boxes)


def _added(grey: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Outside the fan it stays black."""
    levels = 10 * LEVELS_PER_DB * np.log10(POWER[grey] + power)
    return (levels.round().clip(0, 255) * (grey > 0)).astype(np.uint8)


def _water(image: np.ndarray) -> int:
    sparse = image[::3, ::3]
    return int(np.median(sparse[sparse > 0])) if sparse.any() else 0


def _echoes(sample: Sample) -> list[Echo]:
    """Of the fish that stand alone in open water."""
    echoes, water = [], _water(sample.image)
    for box in sample.xyxy:
        left, top = np.floor(box[:2]).astype(int) - MARGIN_PX
        right, bottom = np.ceil(box[2:]).astype(int) + MARGIN_PX
        patch = sample.image[max(top, 0) : bottom, max(left, 0) : right]
        alone = (iou(np.array([left, top, right, bottom]), sample.xyxy) > 0).sum() == 1
        if not (alone and patch.shape[:2] == (bottom - top, right - left) and patch.all()):
            continue
        rim = np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]])
        if np.quantile(rim, 0.9) < water + BRIGHT:
            power = (POWER[patch] - POWER[int(np.quantile(rim, 0.8))]).clip(0)
            level = cv2.blur(still(patch), (3, 3))[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX].max()
            echoes.append(Echo(power, box - [left, top, left, top], float(level)))
    return echoes


def _with_net(sample: Sample, donor: Sample, rng: np.random.Generator) -> Sample:
    """All that is bright and no fish in the donor, turned and moved at random. Fish that it hides lose their boxes."""
    water = _water(donor.image)
    clutter = cv2.dilate((cv2.blur(still(donor.image), (7, 7)) > water + BRIGHT).view(np.uint8), np.ones((9, 9)))
    for left, top, right, bottom in (donor.xyxy + 2 * MARGIN_PX * np.array([-1, -1, 1, 1])).clip(0).astype(int):
        clutter[top:bottom, left:right] = 0
    if not clutter.any():
        return sample
    weight = cv2.blur(clutter.astype(np.float32), (5, 5)) * np.float32(2 ** rng.uniform(-1, 1.5))
    power = ((POWER[donor.image] - POWER[water]).clip(0).T * weight.T).T

    source, target = (rng.choice(np.argwhere(mask))[::-1].astype(float) for mask in (clutter, still(sample.image)))
    matrix = cv2.getRotationMatrix2D(source.tolist(), rng.uniform(-180, 180), 2 ** rng.uniform(-0.4, 0.6))
    matrix[:, 2] += target - source
    power = cv2.warpAffine(np.ascontiguousarray(power), matrix, sample.image.shape[1::-1], flags=cv2.INTER_NEAREST)

    x, y = ((sample.xyxy[:, :2] + sample.xyxy[:, 2:]) / 2).astype(int).clip(0, np.array(power.shape[1::-1]) - 1).T
    shows = POWER[cv2.blur(still(sample.image), (3, 3))[y, x]] > 0.5 * cv2.blur(still(power), (5, 5))[y, x]
    return Sample(_added(sample.image, power), sample.xyxy[shows])


def _places(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The smoothed image, and the flat indices of where fish can be and of its parts near something bright."""
    smooth, reach = cv2.blur(image, (5, 5)), round(NEAR * max(image.shape))
    bright = smooth > _water(image) + BRIGHT
    near = cv2.dilate(bright.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)) > 0
    # No fish is behind the net, which is the farthest bright thing.
    inside = (image > 0) & (bright.cumsum(axis=0) >= np.minimum(bright.sum(axis=0), reach // 2))
    return smooth, np.flatnonzero(inside), np.flatnonzero(near & inside)
