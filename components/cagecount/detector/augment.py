"""Random changes to a training image. A sonar's picture has no colour and is never upside down."""

import cv2
import numpy as np

from cagecount.detector.spec import Recipe
from cagecount.labels.samples import Sample

PICTURE_SHARE = 0.05  # of frames are shown without their neighbours, so that no motion does not mean no fish


def augment(sample: Sample, recipe: Recipe, rng: np.random.Generator) -> Sample:
    size = np.array(sample.image.shape[1::-1])
    scale = (1 + rng.uniform(-recipe.zoom, recipe.zoom)) * np.array([rng.choice([-1, 1]), 1])
    offset = size / 2 * (1 - scale) + size * rng.uniform(-recipe.shift, recipe.shift, 2)
    # OpenCV puts whole coordinates at pixel centres, and boxes put them at pixel corners.
    matrix = np.column_stack([np.diag(scale), offset + (scale - 1) / 2])
    image = sample.image
    if image.ndim == 3 and rng.random() < PICTURE_SHARE:
        image = image[..., [0, 0, 0]].copy()
    image = cv2.warpAffine(image, matrix, size.tolist())
    image = cv2.convertScaleAbs(image, alpha=1 + rng.uniform(-recipe.gain, recipe.gain))

    corners = np.sort(sample.xyxy.reshape(-1, 2, 2) * scale + offset, axis=1)
    centres = corners.mean(axis=1)
    inside = ((centres > 0) & (centres < size)).all(axis=1)
    return Sample(image, corners[inside].reshape(-1, 4))
