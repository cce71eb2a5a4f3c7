import os
import shutil
from datetime import datetime, time, timedelta

import pytest

from cagecount.services.archive import Archive
from cagecount.services.store.records import Pushed
from cagecount.site import Site
from tests.farm import RAFT
from tests.support import short_recording


@pytest.fixture
def days_pass(farm, monkeypatch):
    """And raft-2 records on the last of them, unless it is only the clock that jumps."""
    today = farm.site.today()

    def days_pass(days, records=True):
        monkeypatch.setattr(Site, "today", lambda site: today + timedelta(days))
        if records:
            path = short_recording(farm.folder / "later.aris", days, datetime.combine(farm.site.today(), time(20)))
            farm.run("ingest", "raft-2", path, "--known-count", 0)
        farm.run("ingest")

    return days_pass


def statuses(farm):
    return [row["status"] for row in farm.run("recordings", "raft-2") if row["start"].startswith("2026-04")]


def test_only_scored_recordings_that_nothing_needs_expire_and_none_comes_back(farm, days_pass, capsys):
    labelled, pushed, plain = farm.night("raft-2", 1, 40)
    farm.score("raft-2")
    (table := farm.folder / "a.csv").write_text(f"recording,frame,x_min_m,y_min_m,x_max_m,y_max_m\n{labelled.name},0")
    farm.run("label", "import", "raft-2", table)
    archive = Archive(farm.site, "raft-2")
    archive.append("pushed", Pushed(frames={archive.find(pushed.name, archive.recordings()).id: [3]}))
    farm.night("raft-2", 2, 40, 1)
    farm.run("ingest")
    history = farm.run("history")

    farm.edit(lambda site: site.update(keep_recordings_days=30))
    days_pass(5000, records=False)
    days_pass(30)  # they count from the ingest
    assert set(statuses(farm)) == {"stored"}
    days_pass(31)
    assert statuses(farm) == ["expired"] * 3 + ["stored", "stored", "expired", "stored"]
    assert len(stored := list(farm.folder.glob("store/recordings/*"))) == 16 + 3 * 3 + 3 + 2

    os.utime(plain)
    assert "expired" in farm.run("ingest", "raft-2", plain)[0]["problems"][0]
    assert list(farm.folder.glob("store/recordings/*")) == stored
    assert (farm.run("history"), farm.run("store", "check")) == (history, [])
    table.write_text(table.read_text().replace(labelled.name, plain.name))
    farm.run("label", "import", "raft-2", table, status=1)
    assert "has expired" in capsys.readouterr().err
    farm.run("report")

    farm.run("withdraw", "raft-2", plain.name)
    for cage in ("raft-1", "raft-2"):  # moved to another cage it is wanted again, whatever this one does
        os.utime(plain)
        farm.run("ingest", cage, plain, status=cage == "raft-2")
        assert farm.run("store", "check") == []


def test_nothing_goes_by_default_nor_while_its_count_is_corrected_nor_if_a_former_cage_has_it(farm, days_pass):
    farm.run("ingest", "raft-2", *farm.night("raft-2", 1, 40, 1), "--known-count", 4)
    farm.run("counts", "withdraw", "raft-2", "2026-04-02", "2026-04-02")
    farm.run("estimate", "raft-2")
    days_pass(400)
    assert statuses(farm) == ["stored"] * 4
    before = set(farm.folder.glob("store/recordings/*"))
    shutil.copytree(farm.folder / "store/cages/raft-2", farm.folder / "store/cages/former")
    farm.edit(lambda site: site.update(keep_recordings_days=30))
    farm.run("ingest")
    assert statuses(farm) == ["expired"] * 3 + ["stored"]
    assert set(farm.folder.glob("store/recordings/*")) == before


def test_an_expired_date_keeps_its_number_under_a_new_model(farm, days_pass):
    [before] = farm.run("history", "raft-2")
    farm.run("train", "raft-2", "--preset", "brief", "--weights", *farm.folder.glob("mlflow-art*/**/*.safetensors"))
    farm.run("models", "promote", "raft-2", 2)
    farm.edit(lambda site: site.update(keep_recordings_days=1))
    days_pass(2)
    corrected = RAFT | {"since": "2026-03-15", "net_m": [7, 3, 4]}
    farm.edit(lambda site: site["cages"]["raft-2"]["layouts"].append(corrected))
    (table := farm.folder / "a.csv").write_text("from,to,count\n2026-04-01,2026-04-01,40")
    farm.run("counts", "import", "raft-2", table)
    assert farm.run("estimate", "raft-2", "--rescore-from", "2026-01-01") == []
    farm.run("withdraw", "raft-2", before["recordings"][0])
    [revised] = farm.run("estimate")
    assert (revised["recordings"], revised["model_version"]) == (before["recordings"][1:], 1)
    assert revised["population"] == pytest.approx(before["population"], rel=0.3)
