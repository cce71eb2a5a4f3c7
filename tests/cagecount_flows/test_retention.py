import os
from datetime import timedelta

import pytest

from cagecount.services.archive import Archive
from cagecount.services.records import Pushed
from cagecount.site import Site


@pytest.fixture
def days_pass(farm, monkeypatch):
    today = farm.site.today()
    return lambda days: monkeypatch.setattr(Site, "today", lambda site: today + timedelta(days))


def statuses(farm, since="2026-04"):
    return [row["status"] for row in farm.run("recordings", "raft-2") if row["start"] > since]


def test_only_scored_recordings_that_nothing_needs_expire_and_none_comes_back(farm, days_pass, capsys):
    labelled, pushed, plain = farm.night("raft-2", 1, 40)
    farm.score("raft-2")
    (table := farm.folder / "a.csv").write_text(f"recording,frame,x_min_m,y_min_m,x_max_m,y_max_m\n{labelled.name},0")
    farm.run("label", "import", "raft-2", table)
    archive = Archive(farm.site, "raft-2")
    archive.append("pushed", Pushed(frames={archive.find(pushed.name, archive.recordings()).id: [3]}))
    farm.night("raft-2", 2, 40, 1)
    history = farm.run("history")

    farm.run("ingest")
    for days, kept_days in ((5000, None), (30, 30)):  # for ever by default, and counted from the ingest
        days_pass(days)
        farm.edit(lambda site, kept_days=kept_days: site.update(keep_recordings_days=kept_days or ""))
        farm.run("ingest")
        assert set(statuses(farm)) == {"stored"}
    days_pass(31)
    farm.run("ingest")
    assert statuses(farm, "") == ["stored"] * 4 + ["expired"] * 3 + ["stored", "stored", "expired", "stored"]
    assert len(stored := list(farm.folder.glob("store/recordings/*"))) == 16 + 3

    os.utime(plain)
    assert "expired" in farm.run("ingest", "raft-2", plain)[0]["problems"][0]
    assert list(farm.folder.glob("store/recordings/*")) == stored
    assert (farm.run("history"), farm.run("store", "check")) == (history, [])
    table.write_text(table.read_text().replace(labelled.name, plain.name))
    farm.run("label", "import", "raft-2", table, status=1)
    assert "has expired" in capsys.readouterr().err
    farm.run("report")


def test_an_expired_date_keeps_its_number_under_a_new_model(farm, days_pass):
    [before] = farm.run("history", "raft-2")
    days_pass(2)
    farm.edit(lambda site: site.update(keep_recordings_days=1))
    farm.run("ingest")
    farm.run("train", "raft-2", "--preset", "brief", "--weights", *farm.folder.glob("mlflow-art*/**/*.safetensors"))
    farm.run("models", "promote", "raft-2", 2)
    (table := farm.folder / "a.csv").write_text("from,to,count\n2026-04-01,2026-04-01,40")
    farm.run("counts", "import", "raft-2", table)
    assert farm.run("estimate", "--rescore-from", "2026-01-01") == []
    farm.run("withdraw", "raft-2", before["recordings"][0])
    [revised] = farm.run("estimate")
    assert (revised["recordings"], revised["model_version"]) == (before["recordings"][1:], 1)
    assert revised["population"] == pytest.approx(before["population"], rel=0.3)
