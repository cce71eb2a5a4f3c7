"""A fresh site, driven through the command line."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from benchmarks.dataset import BUILD
from cagecount.detector.inference import WEIGHTS

CAGE = "raft-1"


def measured(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak resident MB summed over the process and its children, such as Prefect's server."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            process.wait(0.2)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - started, peak / 1e6


class BenchmarkSite:
    def __init__(self, name: str, copy_of: "BenchmarkSite | None" = None) -> None:
        self.folder = (BUILD / name).resolve()
        shutil.rmtree(self.folder, ignore_errors=True)
        if copy_of:
            shutil.copytree(copy_of.folder, self.folder)
        else:
            self.run("init")

    def command(self, *words: object) -> list[str]:
        return [sys.executable, "-m", "cagecount_flows", "--site", str(self.folder), "--json", *map(str, words)]

    def run(self, *words: object):
        return json.loads(subprocess.run(self.command(*words), stdout=subprocess.PIPE, check=True).stdout)

    def seconds(self, *words: object) -> float:
        return measured(self.command(*words))[0]

    def set(self, **settings: object) -> None:
        path = self.folder / "site.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | settings))

    def preset(self, name: str, preset) -> None:
        (folder := self.folder / "configs/presets").mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(preset.model_dump(exclude_none=True)))

    def ingest(self, made: Path) -> None:
        self.run("ingest", CAGE, made)
        for recording in made.glob("*.aris"):
            recording.unlink()

    def calibrate(self, *simulate_options: object, train: tuple = ()) -> None:
        """Simulate a calibration campaign and train on it."""
        made = self.folder / "calibration"
        self.run("simulate", made, *simulate_options)
        self.ingest(made)
        self.run("counts", "import", CAGE, made / "counts.csv")
        self.run("label", "import", CAGE, made / "labels.csv")
        self.run("train", CAGE, *train)


def timed_site() -> BenchmarkSite:
    """With the speed benchmark's detector, calibrated roughly: it is only timed."""
    from benchmarks.detectors import varied
    from benchmarks.speed import default_detector

    site, weights = BenchmarkSite("timed"), default_detector().folder / WEIGHTS
    site.set(max_error_percent=100)
    site.preset("brief", varied(epochs=1, learning_rate=1e-5))
    campaign = "--recordings", 4, "--fish", 20, 50, 80, "--labelled-frames", 8, "--seed", 7, "--frames-per-s", 0.25
    site.calibrate(*campaign, train=("--preset", "brief", "--weights", weights))
    return site
