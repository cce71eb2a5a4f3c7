import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cagecount.sonar.canvas import Canvas, Extent

sides, shapes = st.floats(0.5, 2000), st.tuples(st.integers(32, 900), st.integers(32, 900))
extents = st.builds(
    lambda w, h, unit: Extent(-w / 2, 1, w / 2, 1 + h, unit), sides, sides, st.sampled_from(["m", "px"])
)


@given(extents, shapes)
def test_an_extent_fills_its_canvas_undistorted(extent, shape):
    left, top, right, bottom = Canvas.fit(extent, shape).to_pixels(np.array(extent[:4]))[0]
    assert min(left, top) > -1e-6
    assert min(left, top) < 1e-6
    np.testing.assert_allclose([left + right, top + bottom], shape[::-1])
    np.testing.assert_allclose((right - left) / (bottom - top), extent.width / extent.height)


@given(extents, shapes, st.tuples(*[st.floats(0, 5)] * 4))
def test_boxes_survive_the_round_trip(extent, shape, numbers):
    x, y, width, height = numbers
    canvas, box = Canvas.fit(extent, shape), np.array([[x, y, x + width, y + height]])
    np.testing.assert_allclose(canvas.from_pixels(canvas.to_pixels(box)), box, atol=1e-6)


def test_farther_is_higher_in_metres_and_lower_in_pixels():
    far = np.array([0, 9, 1, 10])
    assert Canvas.fit(Extent(0, 0, 10, 10, "m"), (100, 100)).to_pixels(far).tolist() == [[0, 0, 10, 10]]
    assert Canvas.fit(Extent(0, 0, 10, 10, "px"), (100, 100)).to_pixels(far).tolist() == [[0, 90, 10, 100]]
