from datetime import timedelta

import pytest

from cagecount.labels import Boxes
from cagecount.labels.box_csv import write_boxes
from cagecount.report.overlay import write_video
from cagecount.simulator import Scene, write_aris
from cagecount.sonar import Canvas, open_recording
from tests.farm import SONAR
from tests.support import START


def export(farm, fish, day, turn):
    """An MP4 in the inbox, as the sonar's software would export it, and ten frames' boxes in its pixels."""
    start, raw = START + timedelta(days=day, hours=turn / 2), farm.folder / "raw.aris"
    truth, recording = write_aris(raw, Scene(fish, turn, day), SONAR, start).by_frame(), open_recording(raw)
    canvas, name = Canvas.fit(recording.extent, (448, 256)), f"raft_{start:%F_%H%M%S}.mp4"
    write_video(farm.inbox("raft-1") / name, (image for _, image in recording.draw(canvas, recording.frames)), 5)
    return name, Boxes.from_frames({frame: canvas.to_pixels(truth[frame][:, :4]) for frame in range(0, 120, 12)})


def test_a_cage_with_only_mp4_recordings_gets_an_estimate(empty_farm):
    farm, levels = empty_farm, (20, 50, 120)
    labels = dict(export(farm, fish, day, turn) for day, fish in enumerate(levels) for turn in range(4))
    for turn in range(4):
        export(farm, 70, 9, turn)
    write_boxes(farm.folder / "labels.csv", labels, "px")
    periods = [f"2026-03-0{day},2026-03-0{day},{fish}" for day, fish in enumerate(levels, 1)]
    (farm.folder / "counts.csv").write_text("\n".join(["from,to,count", *periods]))

    farm.run("ingest")
    farm.run("counts", "import", "raft-1", farm.folder / "counts.csv")
    farm.run("label", "import", "raft-1", farm.folder / "labels.csv")
    farm.run("train", "raft-1", "--preset", "tiny")
    [row] = farm.run("estimate")
    assert (row["date"], row["population"]) == ("2026-03-10", pytest.approx(70, rel=0.35))
