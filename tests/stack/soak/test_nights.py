"""Night after night under `serve`, on a folder and SQLite, with a fault in most of them."""

import html
import os
import random
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import chain, cycle

import httpx
import numpy as np
import psutil

from cagecount.services.archive import Archive
from cagecount.services.recordings.stocktaking import find_damage
from cagecount.services.registry import Registry
from cagecount.services.store.records import Watch
from cagecount.simulator import Scene, write_aris
from cagecount.site import key_part
from cagecount_flows import runs
from cagecount_flows.runs import UNFINISHED
from tests.farm import Farm
from tests.serving import NEVER, Serve, listening
from tests.stack.soak.conftest import BRIEF_SONAR, CAGES, NIGHTS, SEED
from tests.stack.soak.faults import fill, small_disk
from tests.support import START, wait_for, without_prefect

NAMES = ["raft-1", "../<b>网箱 2", "=3+3", "{{ 4 }}", "005", "it's 6", *(f"raft-{n}" for n in range(7, 100))][:CAGES]
SECRET = "s3cret" * 5
RESTARTS = ["power cut", "full disk", "kill serve", "kill Prefect", "kill MLflow"]  # memory is watched after these
OTHERS = ["kill a run", "a command at once", "full disk", "none"]


class Barge:
    def __init__(self, served, can_fill):
        self.served, self.farm, self.can_fill, self.rng = served, served.farm, can_fill, random.Random(SEED)
        self.run_mb = 0

    def family(self, word=""):
        found = []
        for each in self.served.process.children(recursive=True):
            with suppress(psutil.Error):
                found += [each] * (word in " ".join(each.cmdline()))
        return found

    def runs(self):
        return self.family("prefect.engine") + self.family("prefect.flow_engine")

    def servers_mb(self):
        groups = [self.served.process], self.family("prefect_server"), self.family("mlflow")
        return [round(sum(each.memory_info().rss for each in group) / 1e6) for group in groups]

    def ask(self, method, path, body=None):
        """Again while SQLite is busy, as Prefect's own client does."""
        while (answer := self.served.api.request(method, path, json=body)).status_code == 503:
            time.sleep(0.5)
        return answer.raise_for_status().json()

    def count(self, kind, **states):
        return self.ask("POST", f"/{kind}/count", {kind: UNFINISHED | states})

    def is_idle(self):
        for each in (busy := self.runs()):
            with suppress(psutil.Error):
                self.run_mb = max(self.run_mb, each.memory_info().rss / 1e6)
        with suppress(httpx.HTTPError):
            due = {"state": {"type": {"any_": ["SCHEDULED"]}}, "tags": {"all_": ["tonight"]}}
            return not (busy or self.count("flow_runs", **due) or time.sleep(3) or self.runs())

    def assert_nothing_is_stale(self):
        """A run that died before it had its tag, and a task whose last word was lost, are given some minutes."""
        long_ago, over = (
            {"before_": (self.began - grace).isoformat()}
            for grace in (runs.START + timedelta(minutes=3), runs.LAST_WORD)
        )
        assert not self.count("flow_runs", expected_start_time=long_ago)
        unfinished = self.ask("POST", "/flow_runs/filter", {"flow_runs": UNFINISHED})
        assert not [run for run in unfinished if "process-" in str(run["tags"])]
        assert not self.ask("POST", "/task_runs/count", {"task_runs": UNFINISHED, "flow_runs": {"end_time": over}})
        print(f"{len(unfinished)} runs are within their minutes of grace")

    def night(self, fault):
        self.run_mb, self.began = 0, datetime.now(UTC)
        for name in NAMES:
            deployment = self.ask("GET", f"/deployments/name/nightly/{key_part(name)}")["id"]
            self.ask("POST", f"/deployments/{deployment}/create_flow_run", {"tags": ["tonight"]})
        if fault != "none":
            wait_for(lambda: self.count("flow_runs", state={"type": {"any_": ["RUNNING"]}}), step=0.1)
            time.sleep(self.rng.uniform(0, 1))
            self.strike(fault)
        wait_for(self.is_idle, 900)

    def strike(self, fault):
        serve = self.served.process
        victims = {
            "power cut": [serve, *self.family()],
            "kill serve": [serve],
            "kill Prefect": self.family("prefect_server"),
            "kill MLflow": self.family("-m mlflow"),
            "kill a run": self.runs()[:1],
        }
        servers = self.family("prefect_server") + self.family("mlflow")
        for each in victims.get(fault, ()):
            with suppress(psutil.NoSuchProcess):
                each.kill()
        if fault in ("power cut", "kill serve"):
            serve.wait()
            self.served.__enter__()
            assert not [each for each in servers if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]
        if fault == "a command at once":
            assert self.farm.process("estimate", env=self.served.env).returncode == 0
        if fault == "full disk" and self.can_fill:
            fill(self.farm.folder.parent)
            time.sleep(8)
            (self.farm.folder.parent / "filler").unlink()


def record_night(farm, model, day):
    """Two recordings in each inbox, and by cage what the model makes of them."""
    expected = {}
    for number, name in enumerate(NAMES):
        paths = []
        for turn in range(2):
            start = START + timedelta(days=32 + day, minutes=20 * turn)
            paths.append(path := farm.inbox(str(number)) / f"{number} 网箱_{start:%F_%H%M%S}.ARIS")
            write_aris(path, Scene(120 + 20 * number, turn, 1000 * number + day), BRIEF_SONAR, start)
            os.utime(path, (0, 0))
        pooled = model.estimate(*paths)
        expected[name] = start.date(), pooled.population, pooled.low, pooled.high, [path.name for path in paths]
    return expected


def new_farm(trained, folder):
    farm = Farm(shutil.copytree(trained.folder, folder, ignore=shutil.ignore_patterns(".*", "inbox")))

    def change(site):
        cage = site["cages"]["raft-1"] | {"cron": NEVER, "clear_inbox": True}
        site["cages"] = {name: cage | {"inbox": f"inbox/{number}"} for number, name in enumerate(NAMES)}

    farm.edit(change)
    for number, name in enumerate(NAMES):
        farm.inbox(str(number)).mkdir(parents=True)
        Archive(farm.site, name).write("watch", Watch(since=farm.site.today() + timedelta(1)))
    return farm


def test_nothing_is_lost_or_doubled_and_memory_stays_flat(trained):
    model, nights, memory = Registry(trained.site, "raft").champion.model, [], []
    env = without_prefect() | {"HOOK_TOKEN": SECRET}
    with small_disk() as (disk, can_fill):
        farm = new_farm(trained, disk / "farm")
        with listening(farm) as hook, Serve(farm, env) as served:
            barge = Barge(served, can_fill)
            for day, fault in zip(range(NIGHTS), chain(RESTARTS, cycle(OTHERS)), strict=False):
                nights.append(record_night(farm, model, day))
                barge.night(fault := fault if day < NIGHTS - 1 else "none")  # which makes up for all before it
                memory.append([*barge.servers_mb(), round(barge.run_mb)])
                print(f"Night {day + 1}, {fault}: {memory[-1]} MB in serve, Prefect, MLflow and a run")
            assert len(RESTARTS) + 1 >= NIGHTS or "stopped or killed" in str(hook.messages)
            assert httpx.get(f"http://127.0.0.1:{served.mlflow}/health", trust_env=False).is_success
            barge.assert_nothing_is_stale()

        report, told = (farm.folder / "report.html").read_text(), str(hook.messages)
        for name in NAMES:
            archive = Archive(farm.site, name)
            scored = [
                (each.date, each.population, each.low, each.high, [reading.name for reading in each.readings])
                for each in archive.estimates()
            ]
            assert scored == [night[name] for night in nights]
            assert len(archive.every_recording()) == 2 * NIGHTS + 12 * (name == "raft-1")
            assert all(alert.message in told or alert.kind != "loss" for alert in archive.alerts())
            assert all(all(alert.delivered.values()) for alert in archive.alerts())
            assert not list(find_damage(archive))
            assert f"<h2>{html.escape(name).replace('x27', '39')}</h2>" in report
        assert report.count(f"Recordings of {nights[-1]['raft-1'][0]}") == CAGES
        files = [path for path in disk.rglob("*") if path.is_file()]
        assert not [path for path in files if "inbox" in path.parts or not path.is_relative_to(farm.folder)]
        assert not [path for path in files if path.name.startswith(".draft-") and path.suffix != ".lock"]
        assert not [path for path in [*files, served.log] if SECRET.encode() in path.read_bytes()]

    if len(steady := np.array(memory[len(RESTARTS) :])) >= 15:
        early, _, late = (np.median(third, axis=0) for third in np.array_split(steady, 3))
        print(f"Median MB: {early.round()} early, {late.round()} late")
        assert (late < 1.05 * early).all()
