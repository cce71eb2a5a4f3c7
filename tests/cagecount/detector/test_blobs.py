import pytest

from cagecount.detector.blobs import find_blobs
from cagecount.detector.evaluation import evaluate
from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.sonar import open_recording
from tests.support import START


@pytest.mark.parametrize("night", [1, 2])
def test_fish_are_found_without_labels(tmp_path, night):
    truth = write_aris(tmp_path / "a.aris", Scene(60, 0, night), Sonar(frames_per_s=0.1, samples=650), START)
    found = find_blobs(open_recording(tmp_path / "a.aris"), truth.frames)
    assert evaluate(*(list(boxes.by_frame().values()) for boxes in (found, truth))).map50 > 45
