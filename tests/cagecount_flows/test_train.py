import json
import os
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from cagecount.detector.inference import Detector
from cagecount.detector.torch_engine import TorchEngine
from cagecount.services.archive import Archive
from cagecount.services.registry import Registry
from cagecount.services.tracking import connect, tracking_uri
from cagecount.site import Layout
from cagecount.sonar import open_recording
from tests.farm import RAFT, children, preset


def test_the_run_holds_what_is_needed_to_compare_versions(first_training):
    farm, _, training = first_training
    client = connect(farm.site)
    data = client.get_run(training["run_id"]).data
    assert {"labels_fingerprint", "counts_fingerprint", "layout", "code_version", "seed"} <= data.params.keys()
    assert {"map50", "count_error", "left_out_mape", "held_out_mape", "epoch_loss"} <= data.metrics.keys()
    assert data.metrics["map50"] > max(50, data.metrics["map50_before_export"] - 3)  # a box is most of a point
    plots = {each.path for each in client.list_artifacts(training["run_id"])}
    assert {"sample-detections.png", "predicted-against-actual.png"} <= plots
    assert [run.info.run_name for run in children(client, training["run_id"])] == ["detector trial 0"]


def test_a_model_holds_no_pickle_and_never_saw_its_held_out_recordings(first_training):
    model = Registry(first_training[0].site, "raft").champion.model
    assert sorted(path.suffix for path in model.detector.folder.iterdir()) == [
        ".bin",
        ".json",
        ".json",
        ".json",
        ".safetensors",
        ".xml",
    ]
    assert len(model.card.held_out) == 4
    assert not set(model.card.held_out) & set(model.card.used)


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ("cpu", torch.float32),
        ("cpu", torch.float16),
        pytest.param("cuda", torch.float16, marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
    ],
)
def test_the_engines_agree(first_training, device, dtype):
    farm = first_training[0]
    detector, recording = (
        Registry(farm.site, "raft").champion.model.detector,
        open_recording(min(farm.inbox("raft-3").iterdir())),
    )
    batched = Detector(detector.folder, TorchEngine(detector.folder, device, dtype))
    counts = [each.scan(recording, range(30)).boxes.counts for each in (detector, batched)]
    assert np.abs(counts[0] - counts[1]).sum() <= 0.1 * counts[0].sum()
    assert counts[0].sum() > 30


def test_pyfunc_turns_paths_into_estimates_in_a_fresh_process(farm):
    paths = farm.night("raft-2", 1, 40, 1)
    script = (
        "import mlflow, sys;"
        "print(mlflow.pyfunc.load_model('models:/cagecount-raft@champion').predict(sys.argv[1:]).to_json(orient='records'))"
    )
    [scored] = farm.score("raft-2")
    environment = os.environ | {"MLFLOW_TRACKING_URI": tracking_uri(farm.site)}
    [row] = json.loads(
        subprocess.check_output([sys.executable, "-c", script, *paths], env=environment).splitlines()[-1]
    )
    assert (row["recording"], row["population"]) == (str(paths[0]), scored["population"])


def test_a_restored_site_uses_its_own_folder(farm):
    client = connect(farm.site)
    assert client.get_model_version("cagecount-raft", "1").source.startswith(farm.folder.as_uri())


def test_new_known_counts_keep_the_detector_and_its_detections(farm, first_training):
    farm.run("ingest", "raft-2", *farm.night("raft-2", 1, 40, 1), "--known-count", 40)
    before = len(list(farm.folder.glob("store/detections/*/*")))
    training = farm.run("train", "raft-1", "--preset", "tiny")
    first, second = (connect(farm.site).get_run(run["run_id"]).data for run in (first_training[2], training))
    assert second.params["detector_kept_from"] == "1"
    assert second.metrics.keys() == first.metrics.keys() | {"champion_held_out_mape"}
    assert len(list(farm.folder.glob("store/detections/*/*"))) == before + 1


def test_tuning_reaches_the_optimiser_and_a_worse_challenger_stays_one(farm):
    farm.write("configs/presets/tiny.yaml", preset(epochs=2, learning_rate=0.002))
    spaces = {
        "detector": {"learning_rate": {"low": 0.0001, "high": 0.001, "log": True}},
        "thresholds": {"confidence": {"low": 0.1, "high": 0.6}},
        "estimator": {"features": ["counts", "peaks"], "hidden_units": [2, 4]},
    }
    farm.write("configs/search.yaml", spaces | {"quick_trials": 3})
    # Known counts that are wrong by half spoil the challenger's calibration, and spare the held-out ones.
    for cage in farm.site.cages:
        archive, held_out = Archive(farm.site, cage), Registry(farm.site, "raft").champion.model.card.held_out
        rows = [f"{key},{2 * count}" for key, count in archive.known_counts().items() if key not in held_out]
        (farm.folder / "counts.csv").write_text("\n".join(["recording,count", *rows]))
        farm.run("counts", "import", cage, farm.folder / "counts.csv")
    rates = {}
    with register_optimizer_step_pre_hook(
        lambda optimiser, *_: rates.setdefault(optimiser, []).append(optimiser.param_groups[0]["lr"])
    ):
        training = farm.run("train", "raft-1", "--preset", "tiny", "--trials", 2)

    client = connect(farm.site)
    trials = children(client, training["run_id"])
    tried = [float(run.data.params["learning_rate"]) for run in trials[:2]]
    assert tried[0] == 0.002 != tried[1]
    assert [max(steps) for steps in rates.values()] == pytest.approx(tried, rel=0.02)
    assert trials[0].data.metrics["transferred_share"] == 1
    assert [run.info.run_name.split()[0] for run in trials] == ["detector"] * 2 + ["thresholds"] * 3 + ["estimator"] * 3
    assert "optuna-detector-history.png" in {each.path for each in client.list_artifacts(training["run_id"])}

    figures = client.get_run(training["run_id"]).data.metrics
    assert figures["held_out_mape"] > figures["champion_held_out_mape"]
    versions = farm.run("models", "list", "raft-1")
    assert [(row["version"], row["alias"]) for row in versions] == [(1, "champion"), (2, "challenger")]
    assert f"against {figures['champion_held_out_mape']:.1f} % for version 1" in versions[1]["decision"]

    # Promoted by hand it reads double, and the rollback halves the number again without an alert.
    farm.run("models", "promote", "raft-1")
    farm.night("raft-2", 1, 40)
    [doubled] = farm.score("raft-2")
    assert farm.run("models", "rollback", "raft-1")["champion"] == 1
    farm.night("raft-2", 2, 40)
    [restored] = farm.score("raft-2")
    assert (doubled["model_version"], restored["model_version"]) == (2, 1)
    assert restored["population"] < 0.7 * doubled["population"]
    assert not any(alert.kind == "loss" for alert in Archive(farm.site, "raft-2").alerts())


def test_a_first_model_must_pass_the_sites_error_limit(farm):
    def rename(site):
        site |= {"max_error_percent": 0.001, "layouts": {"other": site["layouts"]["raft"]}}
        for cage in site["cages"].values():
            cage["layouts"][0]["name"] = "other"

    weights = Registry(farm.site, "raft").champion.model.detector.folder / "weights.safetensors"
    farm.edit(rename)
    training = farm.run("train", "raft-1", "--preset", "brief", "--weights", weights)
    assert not training["promoted"]
    assert "against the limit of 0.001 %" in training["decision"]


def test_compare_trains_and_evaluates_every_entry(farm):
    rows = farm.run("compare", "raft-1", "--preset", "tiny", "--minutes", 0.005)
    detectors, estimators = ([row for row in rows if row["kind"] == kind] for kind in ("detector", "estimator"))
    assert (len(detectors), len(estimators)) == (9, 3 + 12 + 1)
    assert len({row["parameters_m"] for row in detectors}) == 9
    assert all(
        row["epochs"] and row["gflops"] and row["frames_per_s"] and 0 <= row["map50"] <= 100 for row in detectors
    )
    assert all(row["mape"] > 0 and row["r2"] < 1 for row in estimators)
    client = connect(farm.site)
    assert len(client.search_runs([client.get_experiment_by_name("cagecount-raft.compare").experiment_id])) == 1 + len(
        rows
    )


def test_after_a_layout_change_one_known_count_gives_estimates(farm):
    tilted = RAFT | {"sonar": RAFT["sonar"] | {"tilt_deg": 14}}
    farm.edit(lambda site: site["cages"]["raft-2"]["layouts"].append({"since": "2026-05-01", **tilted}))
    farm.write("configs/presets/tiny.yaml", preset(epochs=3, learning_rate=0.002))
    farm.calibrate("raft-2", 50, datetime(2026, 5, 1, 20), 6, layout=Layout(**tilted))
    farm.night("raft-2", 40, 65, 6, layout=Layout(**tilted))
    farm.score("raft-2")
    training = farm.run("train", "raft-2", "--preset", "tiny")
    [row] = training["estimates"]
    assert row["low"] <= 65 <= row["high"] < 130
    assert ("not validated" in training["decision"], "not validated" in row["reason"]) == (True, True)
