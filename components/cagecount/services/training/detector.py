"""From a dataset's labels to a saved detector: its start, its trials and its thresholds."""

import hashlib
import shutil
import uuid
from pathlib import Path

import numpy as np
from optuna.trial import Trial
from pydantic import BaseModel

from cagecount.detector.decode import decode
from cagecount.detector.evaluation import EVERY_BOX, count_error, evaluate
from cagecount.detector.export import save_detector
from cagecount.detector.inference import WEIGHTS, Detector
from cagecount.detector.network import Yolo
from cagecount.detector.spec import DetectorSpec, NetworkSpec, Recipe, Thresholds
from cagecount.detector.weights import is_slim, read_weights, sized_like, transfer
from cagecount.fingerprint import fingerprint
from cagecount.presets import load_preset
from cagecount.report import run_figures
from cagecount.services.store import open_store
from cagecount.services.tracking import Run
from cagecount.services.training.dataset import Dataset
from cagecount.services.training.trials import DetectorTrials, specs
from cagecount.services.training.tuning import Params, Study, load_spaces
from cagecount.services.workers import Spread
from cagecount.site import Site


class Options(BaseModel, frozen=True):
    preset: str = "fast"
    trials: int = 1
    minutes: float | None = None
    weights: Path | None = None
    from_scratch: bool = False


class DetectorTraining:
    def __init__(self, data: Dataset, options: Options) -> None:
        self.data, self.options = data, options
        self.preset, self.spaces = load_preset(options.preset, data.site.folder), load_spaces(data.site)
        self.training, self.validation, self.held_out = data.split()
        self.labels = data.labels_fingerprint(self.training + self.validation)
        self.inputs = fingerprint(
            self.labels, self.preset.model_dump(exclude={"estimator"}), self.preset.network.input_shape(data.extent)
        )
        self.start = options.weights or (None if options.from_scratch else self._champion_weights())
        self.tensors = read_weights(self.start) if self.start else None
        self.network = self.preset.network
        if self.tensors and options.weights and not is_slim(self.tensors):  # a user's weights keep their activations
            self.network = self.network.model_copy(update={"slim": False})
        self.network = sized_like(self.network, self.tensors) if self.tensors else self.network

    def study(self, name: str, preset: Params) -> Study:
        kind, trials = name.partition("-")[0], self.options.trials
        space = getattr(self.spaces, kind)
        name = f"{name}-{fingerprint(space, preset)}"
        if kind == "detector":
            return Study(name, space, preset, trials, self.options.minutes and 60 * self.options.minutes)
        return Study(name, space, preset, self.spaces.quick_trials)

    def run(self, run: Run, folder: Path, spread: Spread | None = None) -> Detector:
        """With the same labels and nothing to tune, the champion's detector is kept, and so are its detections."""
        incumbent, asked = self.data.incumbent, self.options
        unchanged = incumbent and incumbent.model.card.detector_inputs == self.inputs
        if incumbent and unchanged and asked.trials == 1 and not (asked.weights or asked.from_scratch):
            shutil.copytree(incumbent.model.detector.folder, folder, dirs_exist_ok=True)
            run.params({"detector_kept_from": incumbent.version})
            names = {*NetworkSpec.model_fields, *Recipe.model_fields}
            run.inherit(self.data.registry.run_of(incumbent.version), names, ("epoch_", "map50_before_export"))
        else:
            self._train(run, folder, spread)
        self._assess(run, detector := Detector(folder))
        return detector

    def _champion_weights(self) -> Path | None:
        """Of the latest that has this preset, as it now stands: weights set the network's size."""
        wanted = self.options.preset, self.preset.network.slim
        alike = (
            each for each in self.data.champions() if (each.card.preset, each.detector.spec.network.slim) == wanted
        )
        return next((each.detector.folder / WEIGHTS for each in alike), None)

    def _train(self, run: Run, folder: Path, spread: Spread | None) -> None:
        data, start = self.data, hashlib.sha256(self.start.read_bytes()).hexdigest() if self.start else None
        frames, store = (data.frames(self.training), data.frames(self.validation)), open_store(data.site)
        trials = DetectorTrials(f"tuning/{fingerprint(self.inputs, start)}", *frames, data.extent, self.tensors)
        # A study's name is kept beside its trials' weights, so it never outlives them.
        store.add(trials.name_key, f"detector-{data.registry.name}-{uuid.uuid4().hex[:8]}".encode())
        preset = self.network.model_dump() | self.preset.recipe.model_dump()
        study = self.study(store.get(trials.name_key).decode(errors="replace"), preset)
        best = study.minimise(data.site, trials, run, spread)
        spec, recipe = specs(preset | best.params)
        network = Yolo(spec)
        transfer(trials.weights(data.site, study.name, best), network)
        run.params(spec.model_dump() | recipe.model_dump() | {"best_trial": best.number, "warm_start": bool(start)})
        for epoch, metrics in enumerate(best.user_attrs["curve"]):
            run.epoch(epoch, metrics)
        run.metrics({"map50_before_export": 100 - best.values[0]})

        shape = spec.input_shape(self.data.extent)
        saved = DetectorSpec(network=spec, shape=shape, frames_per_s=self.preset.frames_per_s)
        save_detector(network, saved, folder)
        thresholds = self._thresholds(run, Detector(folder))
        saved.model_copy(update={"thresholds": thresholds}).save(folder)

    def _outputs(self, detector: Detector) -> tuple[list, list[tuple[np.ndarray, np.ndarray]]]:
        samples = self.data.samples(self.validation, detector.spec.shape, detector.spec.network.motion)
        outputs = detector.engine(sample.image for sample in samples)
        return samples, [(logits.copy(), bins.copy()) for logits, bins in outputs]

    def _thresholds(self, run: Run, detector: Detector) -> Thresholds:
        """The confidence with the best F1, and from there, when tuning, the least error in counts."""
        samples, outputs = self._outputs(detector)
        found = [decode(*output, detector.spec.shape, EVERY_BOX) for output in outputs]
        preset = Thresholds(confidence=evaluate(found, [sample.xyxy for sample in samples]).best_confidence)
        if self.options.trials == 1:
            return preset

        def objective(site: Site, params: Params, trial: Trial, child: Run) -> float:
            found = [decode(*output, detector.spec.shape, Thresholds(**params)) for output in outputs]
            child.metrics({"count_error": (error := count_error(found, [sample.xyxy for sample in samples]))})
            return error

        study = self.study(f"thresholds-{detector.fingerprint}-{self.labels}", preset.model_dump())
        return preset.model_copy(update=study.minimise(self.data.site, objective, run).params)

    def _assess(self, run: Run, detector: Detector) -> None:
        samples, outputs = self._outputs(detector)
        labels, spec = [sample.xyxy for sample in samples], detector.spec
        evaluation = evaluate([decode(*output, spec.shape, EVERY_BOX) for output in outputs], labels)
        found = [decode(*output, spec.shape, spec.thresholds) for output in outputs]
        run.params(spec.thresholds.model_dump() | {"detector": detector.fingerprint})
        run.metrics({"map50": evaluation.map50, "count_error": count_error(found, labels)})
        run.figures(
            {
                "precision-recall": run_figures.precision_recall(evaluation),
                "sample-detections": run_figures.sample_detections(samples, found),
            }
        )
