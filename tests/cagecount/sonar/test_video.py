import numpy as np
import pytest

from cagecount.errors import RecordingError
from cagecount.report.overlay import write_video
from cagecount.sonar import Canvas, open_recording
from tests.support import SHARED, needs_shared


def test_a_video_gives_the_frames_asked_for(tmp_path):
    write_video(tmp_path / "a.mp4", (np.full((96, 48), 20 * level, np.uint8) for level in range(10)), 5)
    recording = open_recording((tmp_path / "a.mp4").rename(tmp_path / "网箱 %d_2026-03-01_200000.MP4"))
    summary = recording.summary()
    assert (summary["frames"], summary["duration_s"], summary["range_m"]) == (10, 2, None)
    assert summary["start"] == "2026-03-01T20:00:00"
    drawn = dict(recording.draw(Canvas.fit(recording.extent, (64, 64)), [2, 7]))
    assert [int(image[32, 32]) for image in drawn.values()] == pytest.approx([40, 140], abs=5)
    assert not drawn[7][:, :16].any()


def test_a_file_that_is_no_video_is_refused(tmp_path):
    (tmp_path / "a.mp4").write_text("Dear diary")
    with pytest.raises(RecordingError, match="not a recording"):
        open_recording(tmp_path / "a.mp4")


@needs_shared
def test_a_cut_off_video_reports_the_loss(tmp_path):
    whole = SHARED / "video/lamprey2.avi"
    (tmp_path / "cut.avi").write_bytes(whole.read_bytes()[:400_000])
    cut = open_recording(tmp_path / "cut.avi")
    assert 10 < len(cut.frames) < len(open_recording(whole).frames) == 58
    assert "cut off" in cut.problems[0]
