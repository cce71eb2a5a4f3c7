"""From a detector to a registered model, and the decision whether it becomes the champion."""

from importlib.metadata import version as installed_version
from pathlib import Path

import numpy as np
from optuna.trial import Trial
from pydantic import BaseModel

import cagecount
from cagecount.detector.inference import Detector
from cagecount.estimator.calibration import Calibration, Estimator
from cagecount.estimator.candidates import CANDIDATES, EstimatorChoice
from cagecount.estimator.carrying import carry
from cagecount.estimator.metrics import mape, r_squared
from cagecount.fingerprint import fingerprint
from cagecount.model import CageModel, ModelCard
from cagecount.report import run_figures
from cagecount.services.nightly.scoring import Scorer
from cagecount.services.tracking import Run, connect
from cagecount.services.training.dataset import Dataset
from cagecount.services.training.detector import DetectorTraining
from cagecount.services.training.tuning import Params
from cagecount.site import Site


class Outcome(BaseModel):
    model: str
    version: int
    promoted: bool
    decision: str
    run_id: str


def _inputs(plan: DetectorTraining) -> dict[str, str]:
    data = plan.data
    fingerprints = {"labels_fingerprint": plan.labels, "counts_fingerprint": fingerprint(data.known)}
    return {"layout": data.layout.model_dump_json(), **fingerprints}


def has_news(plan: DetectorTraining) -> bool:
    """Whether the layout, the labels or the known counts have changed since the last whole training."""
    registry = plan.data.registry
    runs = (connect(plan.data.site).get_run(registry.run_of(version)) for version in registry.numbers()[-1:])
    return not any(run.info.status == "FINISHED" and _inputs(plan).items() <= run.data.params.items() for run in runs)


def describe(plan: DetectorTraining, run: Run) -> None:
    data, sources = plan.data, sorted(Path(cagecount.__file__).parent.rglob("*.py"))
    run.params(
        {
            **_inputs(plan),
            "cage": data.cage,
            "sonar_settings": data.settings,
            "preset": plan.options.preset,
            "trials": plan.options.trials,
            "code_version": f"{installed_version('cagecount')}+{fingerprint(*map(Path.read_bytes, sources))[:8]}",
            "labels_versions": {archive.cage: archive.labels_version() for archive in data.sharing},
            "labelled_frames": sum(len(data.labels[key].frames) for key in plan.training + plan.validation),
            "known_counts": len(data.known),
            "held_out_recordings": len(plan.held_out),
        }
    )


def calibrate(plan: DetectorTraining, detector: Detector, run: Run) -> CageModel:
    data = plan.data
    keys = data.known.keys() - plan.held_out
    calibration, conditions = data.calibration(keys, detector)
    if data.prior:
        estimator = carry(data.prior, calibration)
        run.metrics({"anchor_mape": mape(estimator.predict(calibration.table), calibration.fish)})
    else:
        estimator = _validated(plan, calibration, run)
    run.params({"estimator": estimator.name})
    run.metrics({"recording_noise": estimator.noise})

    champion = data.registry.champion
    card = ModelCard(
        layout=data.layout,
        settings=data.settings,
        conditions=conditions,
        estimator=estimator,
        preset=plan.options.preset,
        detector_inputs=plan.inputs,
        calibrated_on=sorted(
            {(each.archive.cage, each.archive.date_of(each.stored)) for each in map(data.entries.__getitem__, keys)}
        ),
        used=sorted({*keys, *plan.training, *plan.validation, *(champion.model.card.used if champion else ())}),
        held_out=sorted(plan.held_out),
    )
    (model := CageModel(detector, card)).save()
    return model


def _validated(plan: DetectorTraining, calibration: Calibration, run: Run) -> Estimator:
    choice = calibration.choose(CANDIDATES[plan.preset.estimator])
    if plan.options.trials > 1 and not choice.reads_energy:
        choice = _tune(plan, calibration, choice, run)
    left_out, fish = calibration.left_out(choice), calibration.fish
    run.metrics({"left_out_mape": mape(left_out, fish), "left_out_r2": r_squared(left_out, fish)})
    run.figures({"predicted-against-actual": run_figures.predicted_against_actual(left_out, fish)})
    return calibration.fit(choice)


def _tune(plan: DetectorTraining, calibration: Calibration, preset: EstimatorChoice, run: Run) -> EstimatorChoice:
    def objective(site: Site, params: Params, trial: Trial, child: Run) -> float:
        child.metrics({"left_out_mape": (error := calibration.error(EstimatorChoice(**params)))})
        return error

    inputs = fingerprint(calibration.table.to_numpy().tobytes(), calibration.fish.tobytes())
    best = plan.study(f"estimator-{inputs}", preset.model_dump()).minimise(plan.data.site, objective, run)
    return calibration.choose([preset, preset.model_copy(update=best.params)])


def register(data: Dataset, model: CageModel, run: Run) -> Outcome:
    promoted, decision = _judge(data, model, run)
    version = data.registry.register(run, model, f"Its training was cut off: {decision}.")
    if promoted:
        data.registry.promote(version)
    decision = f"{'Promoted' if promoted else 'Not promoted'}: {decision}."
    data.registry.record(version, decision)
    run.tags({"decision": decision, "model_version": version, "mlflow.runName": f"version {version}"})
    return Outcome(model=data.registry.name, version=version, promoted=promoted, decision=decision, run_id=run.id)


def _judge(data: Dataset, challenger: CageModel, run: Run) -> tuple[bool, str]:
    """On the held-out recordings that either model gives a number for. No number is 100 % wrong."""

    def estimate(model: CageModel, key: str) -> float:
        archive, stored = data.entries[key]
        scorer = Scorer(archive)
        return np.exp(
            scorer.pool(model, archive.date_of(stored), [scorer.read(model, stored)]).log_population or -np.inf
        )

    limit = data.site.max_error_percent
    if challenger.card.estimator.carried:
        scatter = run.client.get_run(run.id).data.metrics["anchor_mape"]
        return scatter <= limit, (
            f"not validated; the previous curve is anchored on {len(data.known)} recordings, "
            f"which scatter by {scatter:.1f} %, against the limit of {limit:g} %"
        )
    keys, models = challenger.card.held_out, [challenger, *([data.incumbent.model] if data.incumbent else [])]
    estimates = np.array([[estimate(model, key) for key in keys] for model in models])
    if not (usable := estimates.any(axis=0)).any():
        return False, "no usable known count is new to both models; add some, or use `models promote`"
    error, *incumbent_errors = (
        mape(row[usable], np.array([data.known[key] for key in keys])[usable]) for row in estimates
    )
    run.metrics({"held_out_mape": error})
    figure = f"{error:.1f} % error on {usable.sum()} held-out recordings"
    if not data.incumbent or data.incumbent.model.card.estimator.carried:  # a validated model replaces one that is not
        return error <= limit, f"{figure}, against the limit of {limit:g} %"
    run.metrics({"champion_held_out_mape": incumbent_errors[0]})
    return error < incumbent_errors[
        0
    ], f"{figure}, against {incumbent_errors[0]:.1f} % for version {data.incumbent.version}"
