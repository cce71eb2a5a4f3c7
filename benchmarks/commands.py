"""Every other command as a whole process, on a small input and on one ten times the usual size."""

import csv
import datetime as dt
import os
import tempfile
from pathlib import Path

from benchmarks.markdown import print_table
from benchmarks.site import CAGE, BenchmarkSite, timed_site
from cagecount.labels.rendered import frame_name
from infra.stack import PORTS, Stack

SMALL = {"recordings": 12, "labelled": 24, "frames": 10, "pushed": 10, "events": 10}
LARGE = {"recordings": 280, "labelled": 2240, "frames": 1200, "pushed": 1000, "events": 3650}


def table(path: Path, *rows) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def timings(base: BenchmarkSite, label_studio: str, size: dict[str, int]) -> dict[str, float]:
    site, seconds = BenchmarkSite("scratch", base), {}
    site.set(label_studio_url=label_studio)
    made, clip, count = site.folder / "made", site.folder / "clip", size["recordings"]

    def timed(title: str, *words: object) -> None:
        seconds[title] = site.seconds(*words)

    campaign = "--recordings", count // 4, "--start", "2026-04-01T20:00", "--frames-per-s", 0.1, "--per-night", 6
    timed("`--help`", "--help")
    timed("`simulate`", "simulate", made, *campaign, "--labelled-frames", size["labelled"] // count)
    timed("`ingest`", "ingest", CAGE, made)
    timed("`counts import`", "counts", "import", CAGE, made / "counts.csv")
    timed("`label import`, CSV", "label", "import", CAGE, made / "labels.csv")
    timed("`train`, one epoch", "train", CAGE, "--preset", "brief")
    timed("`compare`, one row of a second", "compare", CAGE, "--minutes", 1 / 60, "--detectors", "yolov8")
    timed("`label push`", "label", "push", CAGE, "--frames", size["pushed"])
    timed("`label pull`", "label", "pull", CAGE)
    (yolo := site.folder / "yolo").mkdir()
    for recording in made.glob("*.aris"):
        for frame in range(size["labelled"] // count):
            (yolo / frame_name(recording.stem, frame)).with_suffix(".txt").write_text("0 0.5 0.5 0.05 0.02\n" * 5)
    timed("`label import`, YOLO", "label", "import", CAGE, yolo)
    days = [(dt.date(2020, 1, 1) + dt.timedelta(day), "mortality", 1) for day in range(size["events"])]
    timed(
        "`events import`", "events", "import", CAGE, table(site.folder / "diary.csv", ("date", "event", "count"), *days)
    )
    timed("`withdraw`", "withdraw", CAGE, recording.name)
    site.run("simulate", clip, "--fish", 50, "--recordings", 1, "--frames-per-s", 15, "--seconds", size["frames"] / 15)
    timed("`render --cage`", "render", *clip.glob("*.aris"), "--cage", CAGE, "--out", site.folder / "clip.mp4")
    timed("`models list`", "models", "list", CAGE)
    timed("`models promote`", "models", "promote", CAGE, 1)
    timed("`doctor`", "doctor")
    timed("`store move`", "store", "move", site.folder / "moved")
    return seconds


def main() -> None:
    base = timed_site()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LABEL_STUDIO_API_KEY"] = (stack := Stack(Path(folder), PORTS)).environment["LABEL_STUDIO_API_KEY"]
        try:
            stack.start_label_studio()
            stack.wait("label-studio")
            small, large = (timings(base, stack.url("label-studio"), size) for size in (SMALL, LARGE))
        finally:
            stack.down()
    print_table(
        ["Command", "Small, s", "Large, s"], [[name, f"{small[name]:.1f}", f"{large[name]:.1f}"] for name in small]
    )


if __name__ == "__main__":
    main()
