"""Faults that the soak does not reach."""

import sqlite3
import sys
from contextlib import closing, suppress
from unittest.mock import Mock

import psutil
import pytest
from mlflow import MlflowClient
from prefect.utilities.services import ServiceErrorThresholdExceeded

from cagecount.errors import DamagedError, DiskFullError, ServiceError
from cagecount.services.archive import Archive
from cagecount.services.registry import Registry
from cagecount.services.store import FolderStore
from cagecount.services.store.records import Watch
from cagecount.services.tracking import connect
from cagecount_flows import deployments, watchdog
from cagecount_flows.nightly import nightly
from cagecount_flows.train import train
from tests.farm import Farm
from tests.serving import listening
from tests.support import free_port, short_recording, wait_for


def test_a_power_cut_in_a_sites_first_command_spoils_nothing(tmp_path, own_prefect_env):
    farm, database = Farm.new(tmp_path, ["raft-1"]), tmp_path / ".cagecount/prefect/prefect.db"
    short_recording(farm.inbox("raft-1") / "a.aris")
    command = psutil.Popen([sys.executable, "-m", "cagecount_flows", "--site", tmp_path, "ingest"], env=own_prefect_env)
    wait_for(database.exists, step=0.05)
    children = command.children(recursive=True)
    command.kill()
    assert (command.wait(), bool(children)) == (-9, True)
    for child in children:
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda child=child: child.status() == psutil.STATUS_ZOMBIE, 30)
    with closing(sqlite3.connect(database)) as half_made:
        half_made.executescript("DROP TABLE IF EXISTS alembic_version; CREATE TABLE IF NOT EXISTS flow (id)")
    assert "1 ingested" in farm.process("ingest", env=own_prefect_env).stdout


def test_a_full_disk_is_told_to_the_farm_and_the_rest_is_scored(farm, monkeypatch):
    Archive(farm.site, "raft-1").write("watch", Watch(since=farm.site.today()))
    farm.night("raft-1", 1, 20, 1)
    farm.run("ingest")
    farm.night("raft-1", 2, 20, 1)
    monkeypatch.setattr(FolderStore, "room_bytes", lambda store: 0)
    with listening(farm) as hook, pytest.raises(DiskFullError):
        nightly(farm.folder, "raft-1")
    assert "is full" in hook.messages[-1]["message"]
    assert "Recordings of 2026-04-02" in (farm.folder / "report.html").read_text()


def test_a_disk_too_full_for_any_run_is_told_until_it_is_heard_and_then_daily(empty_farm, monkeypatch):
    monkeypatch.setattr(watchdog, "LOOK_EVERY_S", 0.01)
    monkeypatch.setattr(watchdog.shutil, "disk_usage", disk_usage := Mock(return_value=Mock(free=0)))
    with listening(empty_farm) as hook:
        hook.status = 500
        with watchdog.watching_disk(empty_farm.site):
            wait_for(lambda: disk_usage.call_count > 1, step=0.01)
            hook.status, looks = 200, disk_usage.call_count
            wait_for(lambda: disk_usage.call_count > looks + 5, step=0.01)
    assert ["is full" in each["message"] for each in hook.messages] == [True]


def test_serve_outlasts_a_lost_prefect(empty_farm, monkeypatch):
    outage = ExceptionGroup("", [ServiceErrorThresholdExceeded("")])
    monkeypatch.setattr(deployments, "RETRY_S", 0)
    monkeypatch.setattr(deployments, "serve", runner := Mock(side_effect=[outage, outage, None]))
    with listening(empty_farm) as hook:
        deployments.serve_deployments(empty_farm.site, [])
    assert (runner.call_count, len(hook.messages)) == (3, 1)


def test_rescoring_without_mlflow_keeps_the_estimates(farm, capsys):
    before = farm.run("history")
    farm.edit(lambda site: site.update(mlflow_url=f"http://127.0.0.1:{free_port()}"))
    farm.run("estimate", "raft-1", "--rescore-from", "2026-01-01", status=1)
    assert ("keeps its estimate" in capsys.readouterr().err, farm.run("history")) == (True, before)


def test_a_damaged_model_is_fetched_again_or_refused(farm):
    cached = Registry(farm.site, "raft").champion.model.detector.folder / "openvino.bin"
    cached.write_bytes(bytes(len(content := cached.read_bytes())))
    assert Registry(farm.site, "raft").champion
    assert cached.read_bytes() == content
    for path in farm.folder.rglob("openvino.bin"):
        path.write_bytes(content[:-1])
    with pytest.raises(DamagedError):
        Registry(farm.site, "raft").load(1)


def test_a_promotion_or_rollback_that_is_cut_off_changes_nothing(farm, monkeypatch):
    client, registry = connect(farm.site), Registry(farm.site, "raft")
    first = client.get_model_version(registry.name, "1")
    for _ in range(2):
        registry.promote(int(client.create_model_version(registry.name, first.source, first.run_id).version))
    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "set_registered_model_alias", Mock(side_effect=ConnectionError))
        for change in (registry.rollback, lambda: registry.promote(1)):
            with pytest.raises(ServiceError, match="MLflow"):
                change()
    assert [registry.rollback(), registry.rollback()] == [2, 1]


def test_automatic_retraining_waits_for_news(farm):
    assert not train(farm.folder, "raft-1", "tiny", only_with_news=True)["promoted"]
    assert Registry(farm.site, "raft").numbers() == [1]
    farm.run("ingest", "raft-2", *farm.night("raft-2", 1, 40, 1), "--known-count", 40)
    assert train(farm.folder, "raft-1", "tiny", only_with_news=True)["version"] == 2
