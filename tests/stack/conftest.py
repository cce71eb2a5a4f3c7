import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from label_studio_sdk import LabelStudio

from cagecount.services.store.records import Watch
from infra.stack import PORTS, Stack
from tests.stack.farm import ServedFarm, background
from tests.support import drain_prefect, free_port, wait_for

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
        drain_prefect()
    finally:
        STACK.down()


@pytest.fixture(scope="session")
def studio(stack):
    return LabelStudio(base_url=stack.url("label-studio"), api_key=os.environ["LABEL_STUDIO_API_KEY"], timeout=300)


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
