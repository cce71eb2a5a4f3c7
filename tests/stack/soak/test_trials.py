"""Each trial disturbs one command on a fresh copy of a farm, runs it again, and compares with an undisturbed run."""

import os
import random
import shutil
import subprocess
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import date
from functools import cache
from itertools import count, cycle, islice
from unittest.mock import patch

import pytest

from cagecount.services.archive import Archive
from cagecount.services.labelling.loop import project_of
from cagecount.services.registry import Registry
from cagecount.site import Site
from infra.stack import DATABASES, PROGRAMS
from tests.farm import Farm
from tests.stack.farm import bucket_prefix
from tests.stack.soak import inspection
from tests.stack.soak.conftest import BRIEF_SONAR, FAULTS, SEED
from tests.stack.soak.faults import SERVICES, Fault, apart, run, small_disk

COMMANDS = {
    "ingest": ["ingest"],
    "ingest with a count": ["ingest", "raft-1", "--known-count", 33],
    "pull": ["label", "pull", "raft-1"],
    "train": ["train", "raft-1", "--preset", "brief", "--weights"],
    "estimate": ["estimate"],
}
# The fault, the command, and whether the farm is on servers. CI runs the first ten.
TRIALS = [
    ("kill", "train", False),
    ("kill", "estimate", True),
    ("kill", "ingest with a count", False),
    ("full disk", "ingest", False),
    ("S3", "ingest", True),
    ("MLflow", "estimate", True),
    ("Label Studio", "pull", True),
    ("twice", "estimate", False),
    ("damage", "estimate", False),
    ("kill", "pull", False),
    *((kind, name, False) for kind in ("kill", "full disk", "damage") for name in COMMANDS),
    *((kind, name, True) for kind in ("kill", "S3", "twice") for name in COMMANDS),
    ("MLflow", "train", True),
    ("MLflow", "train", True),
    ("Label Studio", "pull", False),
    ("Label Studio", "train", False),
    ("damage", "estimate", True),
    ("damage", "ingest", True),
    ("full disk", "estimate", True),
    ("twice", "ingest", False),
    ("kill", "ingest", False),
    ("kill", "estimate", False),
]


class Bench:
    def __init__(self, stack, studio, trained, folder):
        os.environ.update(zip(SERVICES.values(), map(stack.url, ("s3", "mlflow", "label-studio")), strict=True))
        self.stack, self.secrets = stack, [value[-40:] for value in stack.environment.values() if len(value) >= 40]
        self.weights = Registry(trained.site, "raft").champion.model.detector.folder / "weights.safetensors"
        self.template = farm = Farm(shutil.copytree(trained.folder, folder / "template"))
        farm.edit(lambda site: site.update(label_studio_url="${SOAK_STUDIO}"))
        farm.night("raft-1", -1, 200, 2, sonar=BRIEF_SONAR)
        farm.score("raft-1")
        farm.run("label", "push", "raft-1", "--frames", 6)
        for task in studio.tasks.list(project=project_of(Archive(farm.site, "raft-1")).id):
            studio.annotations.create(task.id, result=task.predictions[0].result)
        farm.night("raft-1", 0, 200, 2, sonar=BRIEF_SONAR)
        with patch.object(Site, "today", lambda site: date(2026, 4, 2)):  # a night that is old enough to expire
            farm.score("raft-1")
        for day, fish in enumerate((200, 200, 120), 40):
            farm.night("raft-1", day, fish, 2, sonar=BRIEF_SONAR)
        for path in farm.inbox("raft-1").iterdir():  # or some would grow old enough to be cleared during the trials
            os.utime(path, (0, 0))
        with self.farm("pull", True) as (served, _):  # the servers' own champion
            self.check(run(served, self.words("train")))

    def words(self, name):
        return COMMANDS[name] + [self.weights] * (name == "train")

    @contextmanager
    def farm(self, name, on_servers):
        """Ready for that command, and whether its disk can be filled."""

        def change(site):
            if on_servers:
                site |= {"store": bucket_prefix(), "s3_url": "${SOAK_S3}", "mlflow_url": "${SOAK_MLFLOW}"}
                site["optuna_url"] = self.stack.settings["optuna_url"]
            if name == "train":
                site["layouts"][layout := uuid.uuid4().hex] = site["layouts"]["raft"]
                site["cages"]["raft-1"]["layouts"][0]["name"] = layout
            if name == "ingest":
                site["keep_recordings_days"], site["cages"]["raft-1"]["clear_inbox"] = 30, True

        with small_disk() as (disk, is_mounted):
            farm = Farm(shutil.copytree(self.template.folder, disk / "farm", ignore=shutil.ignore_patterns(".*")))
            farm.edit(change)
            if on_servers:
                apart(inspection.upload, farm.folder)
            for earlier in {"estimate": ["ingest"], "train": ["ingest", "estimate"]}.get(name, ()):
                self.check(run(farm.folder, [earlier]))
            yield farm.folder, is_mounted

    def check(self, ended, statuses=(0,)):
        assert ended.status in statuses or "No new recording is there to take the count" in ended.output, ended.output
        assert not any(word in ended.output for word in ("Traceback", "Stranger", *self.secrets)), ended.output
        return ended

    @cache  # noqa: B019
    def undisturbed(self, name, on_servers):
        with self.farm(name, on_servers) as (folder, _):
            steps, outcome = self.check(run(folder, self.words(name))).steps, apart(inspection.outcome, folder)
        assert outcome["leftovers"] == []
        return steps, outcome

    def trial(self, number, kind, name, on_servers):
        """Returns what was done, once a fault has really hit."""
        rng, words = random.Random(f"{SEED} {number}"), self.words(name)
        steps, expected = self.undisturbed(name, on_servers)
        for attempt in count(1):
            fault = Fault(kind, rng.randint(1, max(steps // attempt, 1)), rng.choice([0, rng.uniform(0, 0.05)]))
            with self.farm(name, on_servers) as (folder, can_fill):
                if kind == "full disk" and not can_fill:
                    return "no disk could be mounted"
                if kind == "twice":
                    self.twice(folder, words, rng.uniform(0, 0.3))
                elif kind == "damage":
                    fault = apart(inspection.damage, folder, rng.random(), "" if name == "estimate" else "estimates")
                    self.check(run(folder, words), (0, 1))
                    apart(inspection.restore_if_named, folder, fault)
                elif not self.check(run(folder, words, fault), (0, -9) if kind == "kill" else (0, 1)).was_hit:
                    continue
                (folder.parent / "filler").unlink(missing_ok=True)
                if kind != "twice":
                    self.check(run(folder, words))
                outcome = apart(inspection.outcome, folder)
                assert {key: each for key, each in outcome.items() if each != expected[key]} == {}, fault
                return kind

    def twice(self, folder, words, gap_s):
        with ThreadPoolExecutor(1) as thread:
            first = thread.submit(run, folder, words)
            time.sleep(gap_s)
            for ended in (run(folder, words), first.result()):
                self.check(ended)


@pytest.fixture(scope="module")
def bench(stack, studio, trained, tmp_path_factory):
    return Bench(stack, studio, trained, tmp_path_factory.mktemp("bench"))


def test_running_again_after_a_fault_gives_what_an_undisturbed_run_gives(bench):
    trials, done, failures = list(islice(cycle(TRIALS), FAULTS)), Counter(), []

    def attempt(number):
        try:
            done[bench.trial(number, *trials[number])] += 1
        except Exception as error:
            failures.append(f"Trial {number}, {trials[number]}: {str(error)[-3000:]}")
            print(failures[-1], flush=True)

    with ThreadPoolExecutor(3) as threads:  # a cut-off client mostly waits
        list(threads.map(bench.undisturbed, *zip(*{trial[1:] for trial in trials}, strict=True)))
        list(threads.map(attempt, range(FAULTS)))
    print("Faults:", dict(done))
    assert not failures


def test_the_undisturbed_runs_do_their_work(bench):
    ingested, scored = bench.undisturbed("ingest", False)[1], bench.undisturbed("estimate", False)[1]
    assert Counter(row["status"] for row in ingested["recordings"]) == {"stored": 14 + 6, "expired": 2}
    assert (len(ingested["contents"]), len(ingested["inbox"])) == (14 + 6, 0)
    assert [bool(row["population"]) for row in scored["history"]] == [True] * 5
    assert bench.undisturbed("pull", False)[1]["labels"][0] == 2
    assert all(row["population"] for row in bench.undisturbed("train", False)[1]["history"])


@pytest.mark.parametrize("database", DATABASES)
def test_no_secret_has_reached_a_database(bench, database):
    dump = subprocess.check_output([PROGRAMS / "pg_dump", bench.stack.database(database).replace("+psycopg2", "")])
    assert b"raft" in dump or b"detector" in dump
    assert not [secret for secret in bench.secrets if secret.encode() in dump]
