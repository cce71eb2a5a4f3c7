import re

import cv2
import pytest

from cagecount.sonar import open_recording
from tests.support import SHARED, needs_shared, short_recording


def test_a_picture_a_folder_and_a_video(empty_farm, tmp_path):
    path = short_recording(tmp_path / "a.aris")
    empty_farm.run("render", path, "--out", tmp_path / "a.png")
    empty_farm.run("render", path, "--frames", 7, 2, "--out", tmp_path / "frames")
    empty_farm.run("render", path, "--out", tmp_path / "a.mp4")
    assert len(cv2.imread(tmp_path / "a.png")) == 800
    assert sorted(each.name for each in (tmp_path / "frames").iterdir()) == ["a_000002.png", "a_000007.png"]
    assert open_recording(tmp_path / "a.mp4").summary()["duration_s"] == 2
    empty_farm.run("render", path, "--frames", 10, "--out", tmp_path / "a.png", status=1)
    empty_farm.run("render", tmp_path / "a.mp4", "--out", tmp_path / "a.mp4", status=1)


@needs_shared
@pytest.mark.parametrize(
    ("name", "frames"), [("aris/sample.aris", 6), ("video/lamprey2.avi", 58), ("video/lamprey5.avi", 40)]
)
def test_the_detector_runs_over_real_recordings(first_training, tmp_path, name, frames):
    result = first_training[0].run("render", SHARED / name, "--cage", "raft-1", "--out", tmp_path / "real.mp4")
    assert result["frames"] == len(open_recording(tmp_path / "real.mp4").frames) == frames
    assert result["detections"] is not None


def test_commands_that_change_nothing_import_neither_torch_nor_prefect(farm):
    [path] = farm.night("raft-1", 1, 20, 1)
    render = ["render", path, "--cage", "raft-1", "--out", farm.folder / "a.png"]
    for words in (["inspect", path], render, ["history"], ["report"], ["models", "list", "raft-1"]):
        done = farm.process(*words, python=["-X", "importtime"])
        assert done.returncode == 0, done.stderr[-500:]
        assert not re.search(r"\| +(torch|prefect)$", done.stderr, re.MULTILINE), words
