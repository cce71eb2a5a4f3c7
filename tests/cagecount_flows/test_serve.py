from datetime import datetime

import httpx
import pytest

from cagecount.services.archive import Archive
from cagecount.services.store.records import Watch
from cagecount.site import Layout
from tests.farm import RAFT, preset
from tests.serving import NEVER, Serve, listening
from tests.support import wait_for


@pytest.fixture
def webhook(farm, monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "s3cret")
    with listening(farm) as server:
        yield server


def finished(api, deployment):
    query = {"deployments": {"name": {"any_": [deployment]}}, "sort": "EXPECTED_START_TIME_ASC"}
    runs = api.post("/flow_runs/filter", json=query).json()
    return [run["state"] for run in runs if run["state_type"] in ("COMPLETED", "FAILED", "CRASHED")]


def test_an_alert_is_sent_again_until_it_is_taken_and_then_never(farm, webhook, capsys):
    farm.night("raft-4", 1, 40)
    webhook.status = 500
    farm.score("raft-4")
    assert "did not take" in (errors := capsys.readouterr().err)
    webhook.status = 200
    farm.edit(lambda site: site.update(notify=[site["notify"][0] + "/corrected"]))
    farm.run("estimate")
    farm.night("raft-4", 1, 40, 1, first=3)
    farm.score("raft-4")
    assert [message["title"] for message in webhook.messages] == ["raft-4: possible loss of fish"]
    assert "s3cret" not in errors + "".join(path.read_text() for path in farm.folder.glob("store/cages/*/alerts/*"))


def test_serve_alerts_on_schedule_and_retrains_on_a_layout_change(farm, webhook, own_prefect_env):
    tilted = RAFT | {"sonar": RAFT["sonar"] | {"tilt_deg": 16}}

    def change(site):
        site["retrain_automatically"] = True
        for name, cage in site["cages"].items():
            cage["cron"] = "* * * * *" if name == "raft-4" else NEVER
        site["cages"]["raft-1"]["layouts"].append({"since": "2026-05-01", **tilted})

    farm.edit(change)
    farm.write("configs/presets/fast.yaml", {})  # the event's training fails at once
    farm.night("raft-4", 1, 40)
    Archive(farm.site, "raft-4").write("watch", Watch(since=farm.site.today()))
    farm.night("raft-1", 40, 50, layout=Layout(**tilted))
    [waiting] = farm.score("raft-1")
    assert (waiting["status"], waiting["population"]) == ("needs_retraining", None)
    assert "tilt_deg is 16.0, was 10.0" in waiting["reason"]
    farm.run("train", "raft-1", "--preset", "tiny", status=1)
    webhook.messages.clear()

    env = own_prefect_env | {"HOOK_TOKEN": "s3cret"}
    with Serve(farm, env) as served:
        api = served.api
        for day, fish in enumerate((20, 45, 100)):
            farm.calibrate("raft-1", fish, datetime(2026, 5, 1 + 2 * day, 20), 3, layout=Layout(**tilted))

        # The schedule
        [message] = wait_for(lambda: webhook.messages)
        assert "Possible loss" in message["message"]
        assert wait_for(lambda: finished(api, "raft-4"))[0]["type"] == "COMPLETED"
        api.post(f"/deployments/{api.get('/deployments/name/nightly/raft-4').json()['id']}/pause_deployment")
        events = {"filter": {"event": {"name": ["cagecount.alert.loss"]}}}
        assert wait_for(lambda: api.post("/events/filter", json=events).json()["total"]) == 1
        assert any("2026-04-02" in artifact["data"] for artifact in api.post("/artifacts/filter").json())
        assert "raft-4, 2026-04-02: Possible loss" in served.log.read_text()
        assert " fish (" in served.log.read_text().rpartition("Check the net.")[2]
        assert "Possible loss" in (farm.folder / "report.html").read_text()

        # The layout-change event, from a command that finds the running server
        farm.night("raft-1", 41, 50, layout=Layout(**tilted))
        farm.run("ingest", "raft-1")
        assert farm.process("estimate", "raft-1", env=env).returncode == 0
        assert "fast.yaml" in wait_for(lambda: finished(api, "retrain"))[0]["message"]

        # The deployment's form
        retrain = api.get("/deployments/name/train/retrain").json()
        assert retrain["parameter_openapi_schema"]["properties"]["cage"]["enum"] == list(farm.site.cages)
        farm.write("configs/presets/tiny.yaml", preset(epochs=3, learning_rate=0.002))
        form = {"parameters": {"cage": "raft-1", "preset": "tiny"}}
        api.post(f"/deployments/{retrain['id']}/create_flow_run", json=form).raise_for_status()
        [state] = wait_for(lambda: finished(api, "retrain")[1:], 300)
        assert state["type"] == "COMPLETED", state["message"]

    with pytest.raises(httpx.ConnectError):
        api.get("/health")
    old, *new = Archive(farm.site, "raft-1").estimates()
    assert [each.model for each in (old, *new)] == [("raft", 1), *[("raft-1.2", 1)] * 2]
    assert [each.population for each in new] == pytest.approx([50, 50], rel=0.4)
    assert sum("loss" in message["title"] for message in webhook.messages) == 1
