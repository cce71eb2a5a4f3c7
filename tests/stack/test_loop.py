import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from prefect import get_client

import cagecount_flows.cluster
from cagecount.detector.inference import Detector
from cagecount.services.tracking import connect
from cagecount.services.training.dataset import Dataset
from tests.farm import children
from tests.stack.farm import background
from tests.support import free_port, wait_for


def test_from_ingest_to_a_scheduled_estimate(loop):
    [row] = loop.run("history")
    assert (row["population"], row["model_version"]) == (pytest.approx(70, rel=0.4), 1)
    assert loop.training.work_pool_name == "gpu"
    assert sum(len(boxes.frames) for boxes in loop.archive.labels().values()) == 72  # `train` pulled them
    assert not list(loop.folder.glob("*.db"))
    with get_client(sync_client=True) as client:
        assert any(run.auto_scheduled and run.start_time for run in client.read_flow_runs())
    assert {row["status"] for row in loop.run("doctor")} == {"ok"}


def test_the_first_push_is_spread_varied_and_pre_labelled(loop):
    assert loop.pushed["pre_labelled_by"] == "background subtraction"
    by_recording = Counter(task.data["recording"] for task in loop.tasks)
    assert (len(by_recording), max(by_recording.values()) <= 9) == (9, True)
    found, true = np.array([(len(task.predictions[0].result), len(loop.true_pixels(task))) for task in loop.tasks]).T
    assert (found == 0).sum() == 7
    assert np.corrcoef(found, true)[0, 1] > 0.8
    data = Dataset(loop.site, "raft-1")
    assert len(data.incumbent.model.card.held_out) == 3
    assert not data.labels.keys() & data.incumbent.model.card.held_out


def test_the_next_push_is_pre_labelled_by_the_champion(loop, studio):
    assert loop.run("label", "push", "raft-1", "--frames", 5)["pre_labelled_by"] == "an earlier model"
    tasks = list(studio.tasks.list(project=loop.project))
    assert len({(task.data["recording"], task.data["frame"]) for task in tasks}) == 77


@pytest.fixture(scope="module")
def cluster(loop, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("dask"), free_port()
    address, options = (
        f"tcp://127.0.0.1:{port}",
        ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
    )

    def worker(name):
        own = "--nthreads", 1, "--no-nanny", "--local-directory", folder / name
        return background(folder / name, "dask", "worker", address, *own, *options, env={"OMP_NUM_THREADS": "1"})

    with (
        background(folder / "scheduler", "dask", "scheduler", "--port", port, *options),
        worker("a") as a,
        worker("b") as b,
    ):
        loop.edit(lambda site: site.update(dask_url=address))
        wait_for(lambda: all("Registered to" in (folder / name / "log").read_text() for name in "ab"))
        yield folder, (a, b)
    loop.edit(lambda site: site.pop("dask_url"))


def test_trials_run_side_by_side_on_postgres(loop, cluster):
    loop.write("configs/search.yaml", {"detector": {"learning_rate": {"low": 1e-4, "high": 1e-3}}, "quick_trials": 1})
    champion = Dataset(loop.site, "raft-1").incumbent.model.detector.folder / "weights.safetensors"
    training = loop.run("train", "raft-1", "--preset", "brief", "--trials", 4, "--weights", champion)
    runs = children(connect(loop.site), training["run_id"])
    trials = [run for run in runs if run.info.run_name.startswith("detector")]
    assert [run.info.status for run in trials] == ["FINISHED"] * 4
    assert len({run.data.params["learning_rate"] for run in trials}) == 4
    assert any(later.info.start_time < run.info.end_time for run, later in pairwise(trials))


@pytest.mark.parametrize("kill", [False, True])
def test_two_workers_give_the_estimates_of_one_process(loop, cluster, kill, monkeypatch, capsys):
    folder, (_, worker) = cluster
    paths = loop.night("raft-1", 1 + kill, 60, 8)
    loop.run("ingest")
    alone = Dataset(loop.site, "raft-1").incumbent.model.estimate(*paths)
    monkeypatch.setattr(Detector, "scan", partial(pytest.fail, "detected outside the workers"))

    def fetched(name):
        return set(folder.glob(f"{name}/**/store/recordings/*"))

    def kill_at_work():
        wait_for(lambda: fetched("b") - before["b"], 30, 0.005)
        os.kill(worker.pid, 9)

    before = {name: fetched(name) for name in "ab"}
    with ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_at_work if kill else int)
        loop.run("estimate")
        killing.result()
    spread = loop.archive.estimates()[-1]
    assert [each.population for each in spread.readings] == pytest.approx([each.population for each in alone.readings])
    assert (spread.population, spread.low, spread.high) == (alone.population, alone.low, alone.high)
    assert all(fetched(name) - before[name] for name in "ab")
    assert "instead" not in capsys.readouterr().err


def test_the_night_is_scored_although_the_last_worker_dies(loop, cluster, monkeypatch, capsys):
    def kill_all(site):
        for worker in cluster[1]:
            worker.kill()

    monkeypatch.setattr(cagecount_flows.cluster, "greet_dask", kill_all)
    monkeypatch.setattr(cagecount_flows.cluster, "PATIENCE_S", 1)
    loop.night("raft-1", 3, 60, 1)
    assert loop.score("raft-1")[0]["population"] > 0
    assert "lost all its workers" in capsys.readouterr().err
