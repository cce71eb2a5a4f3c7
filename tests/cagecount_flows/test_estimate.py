import csv
from dataclasses import replace

import numpy as np
import pytest

from cagecount.detector.inference import Detector
from cagecount.services.archive import Archive
from cagecount.simulator import PAPER_LAYOUT
from tests.farm import SONAR, STOCKS, snapshot
from tests.support import free_port

KEYS = {"cage", "date", "population", "low", "high", "status", "reason", "recordings", "model_version", "trend"}


def mounted(**change):
    return PAPER_LAYOUT.model_copy(update={"sonar": PAPER_LAYOUT.sonar.model_copy(update=change)})


def overwrite_samples(path, frames, make):
    """Keep the headers and replace what the sonar saw."""
    data = np.memmap(path, np.uint8, "r+", offset=1024).reshape(len(SONAR.times_s), -1)
    data[frames, 1024:] = make(data[frames, 1024:].shape)


def noise(shape):
    return np.random.default_rng(0).integers(30, 60, shape)


def test_four_cages_with_one_known_count_each_get_their_first_estimates(first_training):
    _, waiting, training = first_training
    assert [(row["status"], row["population"]) for row in waiting] == [("needs_retraining", None)] * 4
    assert (training["promoted"], training["version"]) == (True, 1)
    assert {row["cage"]: row["population"] for row in training["estimates"]} == pytest.approx(STOCKS, rel=0.35)
    for row in training["estimates"]:
        assert row.keys() == KEYS
        assert row["low"] < row["population"] < row["high"]


def test_a_second_estimate_does_no_work(farm):
    before = snapshot(farm.folder / "store")
    assert farm.run("estimate") == []
    assert snapshot(farm.folder / "store") == before


def test_a_late_recording_adds_a_revision_and_only_it_is_detected(farm, monkeypatch):
    scanned, scan = [], Detector.scan
    monkeypatch.setattr(Detector, "scan", lambda self, recording: scanned.append(recording) or scan(self, recording))
    farm.night("raft-2", 0, 40, recordings=1, first=3)
    [row] = farm.score("raft-2")
    assert (len(row["recordings"]), len(scanned)) == (4, 1)
    assert farm.run("history", "raft-2") == [row]
    assert farm.run("estimate", "raft-2", "--rescore-from", "2026-01-01") == []
    assert len(scanned) == 1


def test_faults_give_no_number_and_an_empty_cage_gives_a_small_one(farm):
    farm.night("raft-2", 1, 0, 1)
    overwrite_samples(*farm.night("raft-2", 2, 40, 1), slice(None), noise)
    overwrite_samples(*farm.night("raft-2", 3, 40, 1), slice(None), np.zeros)
    farm.night("raft-2", 4, 40, 1, sonar=replace(SONAR, range_m=(0.7, 7)))
    farm.night("raft-2", 5, 40, 1, layout=mounted(tilt_deg=20))
    farm.night("raft-2", 6, 40, 1, layout=mounted(pan_deg=30))
    farm.night("raft-2", 7, 40, 1, sonar=replace(SONAR, seconds=20))
    empty, *faults = farm.score("raft-2")
    assert empty["population"] < 8
    assert [row["population"] for row in faults] == [None] * 6
    expected = [
        ("no_data", "dry, blocked or silent"),
        ("no_data", "dry, blocked or silent"),
        ("needs_retraining", "range_end_m is 6.989, was 4.649"),
        ("needs_retraining", "its pitch is -19°, was -10°"),
        ("needs_retraining", "the net is"),
        ("no_data", "only 20 s are usable"),
    ]
    for row, (status, words) in zip(faults, expected, strict=True):
        assert (row["status"], words in row["reason"]) == (status, True), row
    assert farm.run("estimate") == []
    assert sum(alert.kind == "no-estimate" for alert in Archive(farm.site, "raft-2").alerts()) == 1 + 6


def test_growth_is_seen_in_the_pictures(farm):
    for day, length_m in enumerate((0.15, 0.2, 0.3), 1):
        farm.night("raft-2", day, 40, length_m=length_m)
    same, grown, outgrown = farm.score("raft-2")
    assert ["times as long" in row["reason"] for row in (same, grown, outgrown)] == [False, True, True]
    assert [row["status"] for row in (grown, outgrown)] == ["low_confidence", "needs_retraining"]


def test_frames_out_of_the_water_do_not_halve_the_count(farm):
    for path in farm.night("raft-3", 1, 70, 4):
        overwrite_samples(path, slice(60, None), noise)
    [row] = farm.score("raft-3")
    assert (row["population"], row["status"]) == (pytest.approx(70, rel=0.3), "low_confidence")


def test_a_broken_cage_stops_no_other_and_is_tried_again(farm):
    farm.night("raft-1", 1, 20, 1)
    farm.night("raft-2", 1, 40, 1)
    stored = farm.folder / f"store/recordings/{farm.run('ingest')[0]['recording']}.aris"
    stored.rename(aside := farm.folder / "aside")
    assert [row["population"] is None for row in farm.run("estimate", status=1)] == [True, False]
    aside.rename(stored)
    [row] = farm.run("estimate")
    assert (row["cage"], row["population"] > 0) == ("raft-1", True)


def test_a_harvest_in_the_diary_is_no_loss(farm):
    (diary := farm.folder / "diary.csv").write_text("Date;Event;Count\n02.04.2026;Harvest;95\n13.04.2026;Mortality;1")
    farm.run("events", "import", "raft-4", diary)
    farm.night("raft-4", 2, 25)
    [row] = farm.score("raft-4")
    assert row["trend"] < 45
    assert not any(alert.kind == "loss" for alert in Archive(farm.site, "raft-4").alerts())


def test_a_dead_mlflow_fails_the_date_and_keeps_its_password(farm, monkeypatch, capsys):
    for name in ("PASSWORD", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, "s3cret")
    farm.night("raft-1", 1, 20, 1)
    farm.edit(lambda site: site.update(mlflow_url=f"http://me:${{PASSWORD}}@127.0.0.1:{free_port()}"))
    [row] = farm.score("raft-1", status=1)
    assert (row["status"], row["population"]) == ("failed", None)
    assert "MLflow does not answer" in row["reason"]
    farm.run("models", "list", "raft-1", status=1)
    assert "s3cret" not in row["reason"] + capsys.readouterr().err


def test_a_waiting_date_that_becomes_calibration_leaves_the_history(farm):
    paths = farm.night("raft-1", 1, 20, 1, sonar=replace(SONAR, range_m=(0.7, 7)))
    assert farm.score("raft-1")[0]["status"] == "needs_retraining"
    farm.run("ingest", "raft-1", *paths, "--known-count", 20)
    assert farm.run("estimate") == []
    assert [row["date"] for row in farm.run("history", "raft-1")] == ["2026-04-01"]


def test_one_cages_new_settings_take_no_model_from_the_others(farm, capsys):
    farm.night("raft-1", 1, 20, 1, sonar=replace(SONAR, range_m=(0.7, 7)))
    farm.run("ingest")
    farm.run("train", "raft-1", status=1)
    assert "differ from those of raft-2, raft-3, raft-4" in capsys.readouterr().err


def test_names_stay_text_in_the_csv(farm):
    [path] = farm.night("raft-1", 1, 20, 1)
    path.rename(path.with_name("=SUM(A1).aris"))
    farm.score("raft-1")
    rows = farm.run("history", "raft-1", "--csv", farm.folder / "history.csv")
    written = list(csv.DictReader((farm.folder / "history.csv").read_text("utf-8-sig").splitlines()))
    assert [int(row["population"]) for row in written] == [row["population"] for row in rows]
    assert (written[-1].keys(), written[-1]["recordings"]) == (KEYS, "'=SUM(A1).aris")
