"""A site on every service, and programs beside it."""

import os
import subprocess
import sys
import uuid
from contextlib import contextmanager, suppress

import psutil

from cagecount.labels.formats.label_studio import results
from cagecount.labels.rendered import rendered_canvas
from cagecount.services.archive import Archive
from cagecount.services.labelling.loop import project_of
from cagecount.simulator import write_aris
from cagecount.simulator.farm import campaign
from cagecount.sonar import open_recording
from tests.farm import SONAR, Farm
from tests.support import START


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
