import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

from cagecount.errors import RecordingError
from cagecount.sonar import Canvas, open_recording
from cagecount.sonar.recording import start_from_name
from tests.support import SHARED, aris_bytes, needs_shared

BLANK = [np.zeros((100, 96))] * 5


@pytest.fixture
def opened(tmp_path):
    def open_bytes(content, name="a.aris"):
        (tmp_path / name).write_bytes(content)
        return open_recording(tmp_path / name)

    return open_bytes


def brightest_m(recording, frame=0):
    canvas = Canvas.fit(recording.extent, recording.extent.shape(800))
    [(_, image)] = recording.draw(canvas, [frame])
    row, column = np.argwhere(image > 0.5 * image.max()).mean(axis=0) + 0.5
    return canvas.from_pixels(np.array([column, row, column, row]))[0, :2]


@needs_shared
def test_the_real_sample_has_its_published_figures():
    summary = open_recording(SHARED / "aris/sample.aris").summary()
    assert (summary["frames"], summary["beams"], summary["samples"]) == (6, 48, 2000)
    assert summary["range_m"] == [3.298, 23.401]
    assert (summary["start"], summary["problems"]) == ("2013-06-14T08:21:19", [])
    assert (summary["settings"]["lens"], summary["settings"]["model"]) == ("telephoto", "ARIS 1200")


@pytest.mark.parametrize(
    ("ping_mode", "beams", "telephoto", "degrees"),
    [(1, 48, 0, 13.57), (2, 48, 1, 7.34), (3, 96, 0, 13.75), (5, 96, 1, 7.42), (6, 64, 0, 14.89), (12, 128, 0, 15.01)],
)
def test_beam_0_is_drawn_on_the_right_at_its_range(opened, ping_mode, beams, telephoto, degrees):
    samples = np.zeros((100, beams))
    samples[79:82, 0] = 255
    x, y = brightest_m(opened(aris_bytes([samples], ping_mode=ping_mode, telephoto=telephoto)))
    assert np.degrees(np.arctan2(x, y)) == pytest.approx(degrees, abs=0.06)
    assert np.hypot(x, y) == pytest.approx(1.5 + 80.5 * 0.03, abs=0.01)


def test_speckle_finer_than_a_pixel_is_averaged(opened):
    stripes = np.tile([[0], [200]], (1000, 96))
    recording = opened(aris_bytes([stripes], period_us=4))
    [(_, image)] = recording.draw(Canvas.fit(recording.extent, (200, 128)), [0])
    assert np.ptp(image[20:150, 64]) < 25


@pytest.mark.parametrize(
    ("content", "readable", "counted", "problem"),
    [
        (aris_bytes(BLANK)[:-500], 4, 4, "cut off in frame 4"),
        (aris_bytes(BLANK) + bytes(1024 + 9600), 5, 5, "1 of 6 frames are damaged"),
        (aris_bytes(BLANK, changes={2: {"signature": 0}}), 4, 4, "1 of 5 frames are damaged"),
        (aris_bytes(BLANK, changes={0: {"samples": 50}}), 4, 4, "1 of 5 frames are damaged"),
        (aris_bytes(BLANK, changes={0: {"ping_mode": 99}}), 4, 4, "1 of 5 frames are damaged"),
        (aris_bytes(BLANK, changes={2: {"sound_speed": np.nan}}), 4, 4, "damaged"),
        (aris_bytes(BLANK, changes={0: {"period_us": 20}}), 5, 4, "another range"),
        (aris_bytes(BLANK, changes={4: {"gain": 10}}), 5, 4, "another range, gain"),
        (aris_bytes(BLANK, transmitting=0), 5, 0, "not pinging"),
        (aris_bytes(BLANK, changes={3: {"time_us": 5}}), 5, 5, "clock"),
    ],
    ids=["cut", "zeros", "bad frame", "first size", "first mode", "no sound speed", "range", "gain", "silent", "jump"],
)
def test_a_flawed_file_gives_its_whole_frames_and_says_what_is_lost(opened, content, readable, counted, problem):
    recording = opened(content)
    assert (len(recording.frames), len(recording.sample())) == (readable, counted)
    assert problem in "".join(recording.problems)
    assert recording.summary()["duration_s"] < 0.6


def test_a_frame_after_a_range_change_is_drawn_at_its_own_range(opened):
    samples = np.zeros((100, 96))
    samples[49:52, 47:49] = 255
    recording = opened(aris_bytes([samples] * 3, changes={2: {"period_us": 20}}))
    assert [brightest_m(recording, frame)[1] for frame in (0, 2)] == pytest.approx([3.015, 2.258], abs=0.01)


def test_sound_speed_may_drift(opened):
    recording = opened(aris_bytes(BLANK, changes={index: {"sound_speed": 1500 + index} for index in range(5)}))
    assert (recording.problems, len(recording.sample())) == ([], 5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a recording"),
        (b"Dear diary" * 500, "not a recording"),
        (b"DDF\x03" + bytes(5000), "DIDSON"),
        (aris_bytes(BLANK)[:1500], "no whole frame"),
        (aris_bytes(BLANK)[:3000], "no whole frame"),
        (aris_bytes(BLANK, reordered=0), "scrambled"),
        (aris_bytes(BLANK, samples=2**31), "damaged"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_by_name(opened, content, cause):
    with pytest.raises(RecordingError, match=cause):
        opened(content)


def test_an_unset_clock_falls_back_on_the_name(opened):
    content = aris_bytes(BLANK, changes={index: {"time_us": index * 100_000} for index in range(5)})
    assert opened(content, "raft_2026-02-03_040506.aris").start == datetime(2026, 2, 3, 4, 5, 6)
    assert opened(content).start is None


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("lamprey2.avi", None),
        ("2026-13-45_000000.mp4", None),
        ("stocked 2025-01-01_000000 网箱_2026-03-01_203000.mp4", datetime(2026, 3, 1, 20, 30)),
    ],
)
def test_the_last_stamp_in_a_name_dates_it(name, start):
    assert start_from_name(Path(name)) == start


def test_sampling_keeps_at_least_the_asked_rate(opened):
    recording = opened(aris_bytes(BLANK * 2))
    assert [recording.sample(rate).tolist() for rate in (3, 5)] == [[0, 3, 6, 9], [0, 2, 4, 6, 8]]
    assert len(recording.sample(15)) == 10


def test_the_start_is_as_most_frames_have_it(opened):
    assert opened(aris_bytes(BLANK, changes={0: {"time_us": 1_500_000_000 * 10**6}})).start == datetime(2026, 3, 1, 20)


def test_a_file_of_over_4_gb_is_read_to_its_end(tmp_path):
    samples, frames = np.zeros((8192, 128)), 4200
    samples[4000:4100, 63:65] = 255
    content = aris_bytes([samples], ping_mode=9, period_us=4)
    with (path := tmp_path / "a.aris").open("wb") as file:  # sparse: only the last frame has its samples
        for frame in range(frames):
            file.seek(1024 + frame * (len(content) - 1024))
            file.write(content[1024 : None if frame == frames - 1 else 2048])
        file.seek(0)
        file.write(content[:1024])
    assert (path.stat().st_size > 2**32, len((recording := open_recording(path)).frames)) == (True, frames)
    assert brightest_m(recording, frames - 1)[1] == pytest.approx(1.5 + 4050 * 0.003, abs=0.05)


def test_mutated_files_are_read_or_refused():
    command = [sys.executable, "-m", "tests.cagecount.sonar.fuzz", "3000"]
    outcomes = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[3]))
    assert min(outcomes["read"], outcomes["refused"]) > 300
