import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from label_studio_sdk import LabelStudio

from cagecount.labels.formats.label_studio import results
from cagecount.labels.rendered import rendered_canvas
from cagecount.services.archive import Archive
from cagecount.services.labelling import project_of
from cagecount.services.records import Watch
from cagecount.simulator import write_aris
from cagecount.simulator.farm import campaign
from cagecount.sonar import open_recording
from infra.stack import PORTS, Stack
from tests.cagecount_flows.conftest import SONAR, Farm
from tests.support import START, free_port, wait_for

# Prefect reads its settings on import, so the secrets are made before any test is collected.
FOLDER = tempfile.TemporaryDirectory()
Path(FOLDER.name).chmod(0o711)  # Postgres may run as another user
STACK = Stack(
    Path(FOLDER.name), {name: free_port() for name in PORTS} | {"prefect": urlsplit(os.environ["PREFECT_API_URL"]).port}
)
os.environ.update(STACK.environment)


@pytest.fixture(scope="session")
def stack():
    try:
        STACK.up()
        yield STACK
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        EventsWorker.drain_all()
        APILogWorker.drain_all()
    finally:
        STACK.down()


@pytest.fixture(scope="session")
def studio(stack):
    return LabelStudio(base_url=stack.url("label-studio"), api_key=os.environ["LABEL_STUDIO_API_KEY"], timeout=300)


def bucket_prefix():
    return f"s3://cagecount/{uuid.uuid4().hex}"


class ServedFarm(Farm):
    """One cage, on every service. It remembers where the simulated fish really are."""

    @classmethod
    def on(cls, stack, folder, layout, store=None):
        farm = cls.new(folder, ["raft-1"])

        def change(site):
            site |= stack.settings | {"store": store or bucket_prefix(), "layouts": {layout: site["layouts"]["raft"]}}
            site["cages"]["raft-1"]["layouts"][0]["name"] = layout

        farm.edit(change)
        farm.truth = {}
        return farm

    @property
    def archive(self):
        return Archive(self.site, "raft-1")

    @property
    def project(self):
        return project_of(self.archive).id

    def record(self, levels, recordings):
        for take in campaign(levels, recordings, 2, START, 1):
            boxes = write_aris(path := self.inbox("raft-1") / take.name, take.scene, SONAR, take.start)
            self.truth[take.name], self.canvas = boxes.by_frame(), rendered_canvas(open_recording(path))
        self.run("ingest")

    def true_pixels(self, task):
        return self.canvas.to_pixels(self.truth[task.data["recording"]][task.data["frame"]][:, :4])

    def regions(self, xyxy):
        return results(xyxy, *self.canvas.shape[::-1])


@contextmanager
def background(folder, *words, env=None):
    """A module of this Python, run in its own folder, and killed with its children afterwards."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", *map(str, words)]
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT, env=os.environ | (env or {}))
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in [*process.children(recursive=True), process]:
                each.kill()
        process.wait()
        print(folder.name, (folder / "log").read_text()[-3000:])


@pytest.fixture(scope="session")
def loop(stack, studio, tmp_path_factory):
    """Ingest, push, annotate, then pull and train on another host's worker, and a scheduled estimate."""
    from prefect import get_client
    from prefect.deployments import run_deployment

    folder = tmp_path_factory.mktemp("loop")
    farm, levels = ServedFarm.on(stack, folder / "barge", "loop"), (20, 50, 120)
    farm.record(levels, 4)
    periods = [f"2026-03-0{2 * index + 1},2026-03-0{2 * index + 2},{fish}" for index, fish in enumerate(levels)]
    (folder / "counts.csv").write_text("\n".join(["from,to,count", *periods]))
    farm.run("counts", "import", "raft-1", folder / "counts.csv")
    farm.pushed = farm.run("label", "push", "raft-1", "--frames", 72)
    farm.tasks = list(studio.tasks.list(project=farm.project))
    for task in farm.tasks:
        studio.annotations.create(task.id, result=farm.regions(farm.true_pixels(task)))

    farm.edit(lambda site: site.update(training_pool="gpu") or site["cages"]["raft-1"].update(cron="* * * * *"))
    shutil.copytree(farm.folder, folder / "host", ignore=shutil.ignore_patterns(".cagecount", "inbox"))
    program = "cagecount_flows", "--site"
    farm.archive.write("watch", Watch(since=farm.site.today()))
    farm.night("raft-1", 0, 70, 4)
    with background(folder / "serve", *program, farm.folder, "serve"):
        with get_client(sync_client=True) as client:
            wait_for(lambda: len(client.read_deployments()) == 2)
        with background(folder / "worker", *program, folder / "host", "worker"):
            form = {"cage": "raft-1", "preset": "tiny"}
            farm.training = run_deployment("train/retrain", parameters=form, timeout=400, poll_interval=1)
            assert farm.training.state.is_completed(), farm.training.state.message
        wait_for(
            lambda: any(each.population for each in farm.archive.estimates()) and (farm.folder / "report.html").exists()
        )
    return farm
