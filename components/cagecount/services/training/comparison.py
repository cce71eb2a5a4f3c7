"""The paper's study on one layout's data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cagecount.detector.network import Network
from cagecount.detector.rivals import measure, rivals
from cagecount.detector.spec import Recipe
from cagecount.detector.training import train, validate
from cagecount.errors import CagecountError
from cagecount.estimator.calibration import out_of_fold
from cagecount.estimator.candidates import CANDIDATES, PAPER_STUDY
from cagecount.estimator.levels import folds_within, levels_of
from cagecount.estimator.metrics import mape, r_squared
from cagecount.labels.samples import split_by_recording
from cagecount.presets import Preset
from cagecount.progress import track
from cagecount.services.tracking import Run
from cagecount.services.training.dataset import Dataset

Row = dict[str, Any]


class DetectorStudy:
    """Every row gets the same frames, recipe and time, and is judged on recordings that chose nothing."""

    def __init__(self, data: Dataset, preset: Preset, minutes: float, only: Sequence[str]) -> None:
        rest, test = split_by_recording(data.labels)
        shape = preset.network.input_shape(data.extent)
        parts = *split_by_recording({key: data.labels[key] for key in rest}), test
        self.training, self.validation, self.test = (data.samples(keys, shape) for keys in parts)
        plain = {name: Recipe.model_fields[name].default for name in ("zoom", "shift", "gain", "transplants")}
        self.recipe = preset.recipe.model_copy(update=plain | {"minutes": minutes, "epochs": 10**6, "patience": 10**6})
        self.builders, self.trained = rivals(preset.network, shape), dict[str, tuple[Network, Run, Row]]()
        if unknown := set(only) - self.builders.keys():
            raise CagecountError(f"There is no detector '{unknown.pop()}'. Choose from {', '.join(self.builders)}.")
        self.names = list(only or self.builders)

    def train(self, name: str, parent: Run) -> None:
        with parent.child(name) as run:
            epochs = []

            def on_epoch(epoch: int, metrics: dict[str, float]) -> None:
                epochs.append(epoch)
                run.epoch(epoch, metrics)

            run.params(
                {
                    "minutes": self.recipe.minutes,
                    "training_frames": len(self.training),
                    "test_frames": len(self.test),
                }
            )
            network = train(self.builders[name](), self.training, self.validation, self.recipe, on_epoch)
            self.trained[name] = (
                network,
                run,
                {"epochs": len(epochs), "map50": validate(network, self.test).map50},
            )

    def rows(self) -> list[Row]:
        """Timed one after another, so that the speeds compare."""
        images, rows = np.stack([sample.image for sample in self.test]), []
        for name, (network, run, metrics) in self.trained.items():
            run.metrics(metrics := measure(network, images) | metrics)
            rows.append({"kind": "detector", "name": name, **metrics})
        return rows


def estimator_rows(data: Dataset, parent: Run) -> list[Row]:
    """On the champion's detections: at levels that the fit has seen, as in the paper, and at levels left out."""
    if not data.incumbent or data.prior:
        return []
    calibration, _ = data.calibration(data.known, data.incumbent.model.detector)
    fish, levels, rows = calibration.fish, levels_of(calibration.fish), []
    default = CANDIDATES["auto"][0]
    for name, candidate in track((PAPER_STUDY | {str(default): default}).items(), "Comparing estimators"):
        seen, unseen = (
            out_of_fold(candidate, calibration.table, fish, folds) for folds in (folds_within(levels), levels)
        )
        metrics = {"mape": mape(seen, fish), "r2": r_squared(seen, fish), "left_out_mape": mape(unseen, fish)}
        with parent.child(name) as run:
            run.metrics(metrics)
        rows.append({"kind": "estimator", "name": name, **metrics})
    return rows
