import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.detector.augment import augment
from cagecount.detector.decode import decode
from cagecount.detector.evaluation import evaluate
from cagecount.detector.spec import Thresholds
from cagecount.labels.samples import Sample
from cagecount.presets import load_preset

A, B, ELSEWHERE = [0, 0, 10, 10], [20, 0, 30, 10], [50, 50, 60, 60]


@pytest.mark.parametrize(
    ("found", "map50"),
    [
        ([], 0),
        ([[*A, 0.9], [*B, 0.8]], 100),
        ([[*A, 0.9]], 50),
        ([[*A, 0.9], [*A, 0.8], [*B, 0.7]], 50 + 50 * 2 / 3),
        ([[*ELSEWHERE, 0.9], [*A, 0.8], [*B, 0.7]], 100 * 2 / 3),
        ([[0, 0, 10, 4.9, 0.9], [20, 0, 30, 5.1, 0.8]], 25),
    ],
)
def test_map50(found, map50):
    assert evaluate([np.reshape(found, (-1, 5))], [np.array([A, B])]).map50 == pytest.approx(map50)


def test_no_limit_cuts_a_crowded_frame_short():
    cells = sum(288 * 160 // stride**2 for stride in (4, 8, 16, 32))
    logits, bins = np.full(cells, -9.0), np.zeros((4, 4, cells))
    logits[:1000], bins[:, 0] = 2, 3
    assert len(decode(logits, bins.reshape(16, -1), (288, 160), Thresholds())) == 1000


@given(st.integers(0, 10**6))
def test_an_augmented_box_stays_on_its_fish(seed):
    image = np.zeros((128, 96), np.uint8)
    image[50:60, 30:46] = 200
    sample = Sample(image, np.array([[30.0, 50, 46, 60]]))
    image, [box] = augment(sample, load_preset("fast").recipe, np.random.default_rng(seed))
    y, x = np.indices(image.shape) + 0.5
    centre = np.average(x, weights=image), np.average(y, weights=image)
    assert centre == pytest.approx((box[:2] + box[2:]) / 2, abs=0.15)
