import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.sonar import Canvas, open_recording
from cagecount.sonar.motion import draw_for_detector
from cagecount.sonar.picture import Picture
from tests.support import START, aris_bytes


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """Frame N is grey level N + 1 all over, at ten frames a second."""
    path = tmp_path_factory.mktemp("motion") / "a.aris"
    path.write_bytes(aris_bytes([np.full((64, 96), frame + 1) for frame in range(20)]))
    return open_recording(path)


@given(st.sets(st.integers(0, 19)))
def test_a_frame_gets_the_same_neighbours_whichever_others_are_drawn(numbered, frames):
    drawn = draw_for_detector(numbered, Canvas.fit(numbered.extent, (64, 32)), sorted(frames), motion=True)
    expected = {frame: [frame, min(frame + 1, 19), max(frame - 3, 0)] for frame in frames}
    assert {frame: (image[32, 16] - 1).tolist() for frame, image in drawn} == expected


def test_the_net_cancels_although_the_sonar_sways(tmp_path):
    write_aris(tmp_path / "a.aris", Scene(0, 0, 3), Sonar(seconds=4, samples=1300), START)
    recording = open_recording(tmp_path / "a.aris")

    def net_left():
        images = draw_for_detector(recording, Canvas.fit(recording.extent, (288, 160)), range(10, 60, 5), True)
        return np.mean(
            [cv2.blur(image[..., 0] - image[..., 2].astype(float), (7, 7))[:100].std() for _, image in images]
        )

    turned = net_left()
    recording.attitude_deg[:] = np.nan
    assert turned < 0.6 * net_left()


def test_a_picture_is_its_own_neighbour(tmp_path):
    cv2.imwrite(tmp_path / "a.png", grey := np.random.default_rng(0).integers(256, size=(64, 32), dtype=np.uint8))
    picture = Picture(tmp_path / "a.png")
    [(_, image)] = draw_for_detector(picture, Canvas.fit(picture.extent, grey.shape), [0], True)
    assert (image == grey[..., None]).all()
