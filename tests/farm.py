"""A small simulated site, driven through the command line."""

import json
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from datetime import timedelta
from io import StringIO

import yaml

from cagecount.simulator import Scene, Sonar, write_aris
from cagecount.simulator.farm import campaign, record
from cagecount.site import load_site
from cagecount_flows.cli import main
from tests.support import START

SONAR = Sonar(frames_per_s=0.2, samples=195)


STOCKS = {"raft-1": 20, "raft-2": 40, "raft-3": 70, "raft-4": 120}


RAFT = {"net_m": [6, 3, 4], "sonar": {"depth_m": 0.35, "pan_deg": 45, "tilt_deg": 10}}


def preset(**recipe):
    return {
        "network": {"depth": 0.33, "width": 0.125, "max_channels": 256, "box_bins": 4, "long_side_px": 224}
        | {"slim": True, "motion": True},
        "recipe": {"optimiser": "AdamW", "learning_rate": 0.01, "momentum": 0.9, "weight_decay": 0.01, "batch": 4}
        | {"epochs": 14, "patience": 14, "transplants": 8}
        | recipe,
    }


class Farm:
    """A site, driven through the command line."""

    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def new(cls, folder, cages):
        farm = cls(folder)
        cages = {
            name: {"inbox": f"inbox/{name}", "layouts": [{"since": "2026-01-01", "name": "raft"}]} for name in cages
        }
        farm.write("site.yaml", {"timezone": "UTC", "max_error_percent": 60, "layouts": {"raft": RAFT}, "cages": cages})
        farm.write("configs/presets/tiny.yaml", preset())
        farm.write("configs/presets/brief.yaml", preset(epochs=2, learning_rate=0.001))
        for name in cages:
            farm.inbox(name).mkdir(parents=True)
        return farm

    @property
    def site(self):
        return load_site(self.folder)

    def inbox(self, cage):
        return self.folder / "inbox" / cage

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(yaml.safe_dump(json.loads(json.dumps(content))))

    def edit(self, change):
        settings = yaml.safe_load((self.folder / "site.yaml").read_text())
        change(settings)
        self.write("site.yaml", settings)

    def run(self, *words, status=0):
        with redirect_stdout(StringIO()) as output:
            assert main(["--site", str(self.folder), "--json", *map(str, words)]) == status
        return json.loads(output.getvalue() or "null")

    def process(self, *words, env=None, python=()):
        command = [sys.executable, *python, "-m", "cagecount_flows", "--site", self.folder, *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True, env=env)

    def night(self, cage, day, fish, recordings=3, first=0, sonar=SONAR, **scene):
        """Recordings in the inbox, `day` days after the first of April."""
        paths = []
        for turn in range(first, first + recordings):
            start = START + timedelta(days=31 + day, minutes=20 * turn)
            paths.append(self.inbox(cage) / f"{cage}_{start:%F_%H%M%S}.aris")
            write_aris(paths[-1], Scene(fish, turn, 1000 * fish + day, **scene), sonar, start)
        return paths

    def score(self, cage, status=0):
        self.run("ingest", cage)
        return self.run("estimate", cage, status=status)

    def calibrate(self, cage, fish, start=START, recordings=4, **layout):
        made = self.folder / "made"
        record(made, list(campaign([fish], recordings, 2, start, fish + start.month, **layout)), SONAR, 10)
        self.run("ingest", cage, made, "--known-count", fish)
        self.run("label", "import", cage, made / "labels.csv")
        shutil.rmtree(made)


def snapshot(folder):
    return {
        path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and ".locks" not in path.parts
    }


def children(client, run_id):
    experiment = client.get_run(run_id).info.experiment_id
    return client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{run_id}'", order_by=["start_time"])
