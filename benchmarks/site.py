"""A fresh site, driven through the command line."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.dataset import BUILD

CAGE = "raft-1"


class BenchmarkSite:
    def __init__(self, name: str) -> None:
        self.folder = (BUILD / name).resolve()
        shutil.rmtree(self.folder, ignore_errors=True)
        self.run("init")

    def command(self, *words: object) -> list[str]:
        return [sys.executable, "-m", "cagecount_flows", "--site", str(self.folder), "--json", *map(str, words)]

    def run(self, *words: object):
        return json.loads(subprocess.run(self.command(*words), stdout=subprocess.PIPE, check=True).stdout)

    def ingest(self, made: Path) -> None:
        self.run("ingest", CAGE, made)
        for recording in made.glob("*.aris"):
            recording.unlink()

    def calibrate(self, *simulate_options: object) -> None:
        """Simulate a calibration campaign and train the default preset on it."""
        made = self.folder / "calibration"
        self.run("simulate", made, *simulate_options)
        self.ingest(made)
        self.run("counts", "import", CAGE, made / "counts.csv")
        self.run("label", "import", CAGE, made / "labels.csv")
        self.run("train", CAGE)
