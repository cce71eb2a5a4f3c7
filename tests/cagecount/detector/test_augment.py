import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.detector.augment import augment
from cagecount.labels.samples import Sample
from cagecount.presets import load_preset


@given(st.integers(0, 10**6))
def test_an_augmented_box_stays_on_its_fish(seed):
    image = np.zeros((128, 96), np.uint8)
    image[50:60, 30:46] = 200
    sample = Sample(image, np.array([[30.0, 50, 46, 60]]))
    image, [box] = augment(sample, load_preset("fast").recipe, np.random.default_rng(seed))
    y, x = np.indices(image.shape) + 0.5
    centre = np.average(x, weights=image), np.average(y, weights=image)
    assert centre == pytest.approx((box[:2] + box[2:]) / 2, abs=0.15)
