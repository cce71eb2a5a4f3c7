import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cagecount.detector.transplant import Transplanter
from cagecount.labels.samples import Sample


def sample(channels, net):
    image = np.full((96, 64, 3), 60, np.uint8)
    image[:, :6], image[60:64, 30:40] = 0, 130
    image[10:16, 6:] = 110 if net else 60
    return Sample(image if channels == 3 else image[..., 0].copy(), np.array([[30.0, 60, 40, 64]]))


@given(st.integers(0, 10**6), st.sampled_from([1, 3]), st.booleans())
def test_every_box_is_on_an_echo_and_the_fan_keeps_its_edge(seed, channels, net):
    original = sample(channels, net)
    image, xyxy = Transplanter([original], 8)(original, np.random.default_rng(seed))
    assert np.array_equal(original.image, sample(channels, net).image)
    assert np.array_equal(image == 0, original.image == 0)
    boxed = image == original.image
    for left, top, right, bottom in xyxy.astype(int):
        assert image[top:bottom, left:right].max() > 115
        boxed[top:bottom, left:right] = True
    assert net or boxed.all()


def test_fish_are_added_and_most_beside_the_net():
    transplant, rng = Transplanter([original := sample(3, True)], 4), np.random.default_rng(0)
    tops = np.concatenate([transplant(original, rng).xyxy[1:, 1] for _ in range(200)])
    assert len(tops) > 200
    assert (tops < 22).mean() > 2 * (tops > 74).mean()
