"""A night of six full-size recordings as whole processes: cagecount beside stock YOLOv8n, and beside a plain copy."""

import hashlib
import os
import shutil
import sys
import time
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.dataset import BUILD, START
from benchmarks.markdown import print_table
from benchmarks.site import CAGE, BenchmarkSite, measured, timed_site
from cagecount.services.archive import Archive
from cagecount.services.recordings.intake import take_in
from cagecount.simulator import Sonar
from cagecount.simulator.farm import campaign, record
from cagecount.site import load_site
from cagecount.sonar import open_recording
from cagecount.sonar.header import FRAME_HEADER, HEADER_BYTES

NIGHT = BUILD / "night"
EVERY_FRAME = """
import sys
from benchmarks import speed
row = getattr(speed, sys.argv[1])
detect, confidence = row.detector(8), speed.accuracy(row)["confidence"]
for recording in map(speed.open_recording, sys.argv[2:]):
    detect(recording, recording.frames, confidence)
"""


def night() -> list[Path]:
    if not (NIGHT / "counts.csv").exists():
        record(NIGHT, list(campaign([50], 6, 6, START + timedelta(days=30), 9)), Sonar(), 1)
    return sorted(NIGHT.glob("*.aris"))


def copied_and_hashed(files: list[Path]) -> float:
    """To the disk, as ingest does before it calls a file stored."""
    (folder := BUILD / "copies").mkdir(exist_ok=True)
    started = time.perf_counter()
    for file in files:
        with Path(shutil.copy(file, folder)).open("rb") as copy:
            os.fsync(copy.fileno())
            hashlib.file_digest(copy, "sha256")
    seconds = time.perf_counter() - started
    shutil.rmtree(folder)
    return seconds


def resized(source: Path, path: Path, minutes: int) -> Path:
    """The recording cut short, or repeated."""
    recording = open_recording(source)
    frames = np.memmap(source, np.uint8, "r", HEADER_BYTES).reshape(len(recording.frames), -1)
    with path.open("wb") as file, source.open("rb") as original:
        file.write(original.read(HEADER_BYTES))
        for number in range(900 * minutes):
            lap, row = divmod(number, len(frames))
            (frame := frames[row].copy())[:HEADER_BYTES].view(FRAME_HEADER)["time_us"] += 600_000_000 * lap
            file.write(frame)
    return path


def ingest_rows(base: BenchmarkSite, files: list[Path]) -> list[list[str]]:
    rows = []
    for title, own in (("One file", files[:1]), ("Six files", files)):
        plain, site = copied_and_hashed(own), BenchmarkSite("scratch", base)
        archive, started = Archive(load_site(site.folder), CAGE), time.perf_counter()
        assert all(take_in(archive, file).status == "ingested" for file in own)
        library, command = time.perf_counter() - started, BenchmarkSite("scratch", base).seconds("ingest", CAGE, *own)
        rows.append([title, f"{plain:.1f}", *(f"{each:.1f} ({each / plain:.2f})" for each in (library, command))])
    return rows


def main() -> None:
    base, files = timed_site(), night()
    print_table(["Ingest, s (times the copy)", "Copy and hash", "Library", "Command"], ingest_rows(base, files))

    (site := BenchmarkSite("scratch", base)).run("ingest", CAGE, *files)
    runs = {
        "`cagecount estimate`": site.command("estimate"),
        "cagecount's detector on every frame": [sys.executable, "-c", EVERY_FRAME, "OURS", *files],
        "Stock YOLOv8n INT8 at 640": [sys.executable, "-c", EVERY_FRAME, "YARDSTICK", *files],
    }
    *_, (stock, _) = results = [measured(command) for command in runs.values()]
    assert site.run("history")[-1]["population"]
    print_table(
        ["A night of six", "Seconds", "Times sooner", "Memory, MB"],
        [[name, f"{s:.1f}", f"{stock / s:.1f}", f"{mb:.0f}"] for name, (s, mb) in zip(runs, results, strict=True)],
    )

    rows = []
    for minutes in (1, 10, 100):
        path = resized(files[0], (site := BenchmarkSite("scratch", base)).folder / "one.aris", minutes)
        commands = ("inspect", path), ("ingest", CAGE, path), ("estimate",)
        rows.append([f"{minutes} min", *("{:.1f} s, {:.0f} MB".format(*measured(site.command(*c))) for c in commands)])
    shutil.rmtree(site.folder)
    print_table(["One recording", "`inspect`", "`ingest`", "`estimate`"], rows)


if __name__ == "__main__":
    main()
