"""A layout's model: a detector, and the estimator calibrated on exactly that detector's output."""

import datetime as dt
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from cagecount.detector.inference import DETECTOR_FILES, Detector
from cagecount.errors import DamagedError
from cagecount.estimator.calibration import Estimator
from cagecount.estimator.features import extract
from cagecount.labels import Scan
from cagecount.population import pooling
from cagecount.population.conditions import Conditions, setting_differences
from cagecount.population.estimate import Pooled, Reading, refusal
from cagecount.site import Layout
from cagecount.sonar import open_recording
from cagecount.sonar.recording import Settings

CARD, CHECKSUMS = "model.json", "checksums.json"


class ModelCard(BaseModel, frozen=True):
    """Everything of a model but its detector."""

    format: Literal[1] = 1
    layout: Layout
    settings: Settings
    conditions: Conditions
    estimator: Estimator
    preset: str
    detector_inputs: str  # a fingerprint of the labels and the preset that trained the detector
    calibrated_on: list[tuple[str, dt.date]]  # cages and dates
    used: list[str]  # recordings that this model or those it started from trained or tuned on
    held_out: list[str]


@dataclass(frozen=True)
class CageModel:
    detector: Detector
    card: ModelCard

    @classmethod
    def load(cls, folder: Path) -> Self:
        if (noted := folder / CHECKSUMS).exists() and noted.read_bytes() != _checksums(folder):
            raise DamagedError("The model's files are damaged. Restore MLflow's artifacts, or train from scratch.")
        return cls(Detector(folder), ModelCard.model_validate_json((folder / CARD).read_bytes()))

    def save(self) -> None:
        (self.detector.folder / CARD).write_text(self.card.model_dump_json(indent=2), encoding="utf-8")
        (self.detector.folder / CHECKSUMS).write_bytes(_checksums(self.detector.folder))

    def objection(self, settings: Settings) -> str | None:
        """Why the model does not apply to a recording with these settings."""
        differences = setting_differences(settings, self.card.settings)
        return f"the sonar's settings have changed: {', '.join(differences)}" if differences else None

    def read(self, recording: str, name: str, settings: Settings, detect: Callable[[], Scan]) -> Reading:
        """`detect` is called only if the model applies to these settings."""
        if objection := self.objection(settings):
            return refusal(recording, name, "needs_retraining", objection)
        sighted = self.card.conditions.sighted(scan := detect())
        if len(sighted.times_s) <= pooling.MIN_DURATION * len(scan.times_s):
            return refusal(recording, name, "no_data", "the sonar saw nothing: it was dry, blocked or silent")
        if displacement := self.card.conditions.displacement(sighted):
            return refusal(recording, name, "needs_retraining", displacement)
        return pooling.read(recording, name, extract(sighted), self.card.estimator)

    def estimate(self, *paths: Path | str) -> Pooled:
        """One estimate from recordings on disk, pooled as a night's are."""
        readings = []
        for path in map(Path, paths):
            recording = open_recording(path)
            readings.append(self.read(str(path), path.name, recording.settings, partial(self.detector.scan, recording)))
        return pooling.pool(readings, self.card.estimator)


def _checksums(folder: Path) -> bytes:
    files = (folder / name for name in (CARD, *DETECTOR_FILES))
    return json.dumps({file.name: zlib.crc32(file.read_bytes()) for file in files if file.exists()}).encode()
