"""The regressors that a calibration chooses among, and those of the paper's study."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from cagecount.estimator.features import COUNTS, MOMENTS, SCHOOL, SWAY
from cagecount.estimator.regressors import Energy, Peaks, Polynomial, Regressor, WholeRecording

FEATURE_SETS = {
    "counts": COUNTS + MOMENTS,
    "school": COUNTS + SCHOOL + SWAY,
    "all": COUNTS + MOMENTS + SCHOOL + SWAY,
}


Candidate = Callable[[pd.DataFrame, np.ndarray], Regressor]


class EstimatorChoice(BaseModel, frozen=True):
    """The settings of a candidate, as Optuna tunes them. That on energy has no network."""

    features: Literal["counts", "school", "all", "peaks", "energy"]
    hidden_units: int
    top_k: int = 20  # of the peaks

    @property
    def reads_energy(self) -> bool:
        return self.features == "energy"

    def __call__(self, table: pd.DataFrame, fish: np.ndarray) -> Regressor:
        if self.features == "peaks":
            return Peaks.fit(table, fish, self.top_k, self.hidden_units)
        if self.reads_energy:
            return Energy.fit(table, fish)
        return WholeRecording.fit(table, fish, FEATURE_SETS[self.features], self.hidden_units)

    def __str__(self) -> str:
        inputs = f"top{self.top_k}" if self.features == "peaks" else self.features
        return "energy-curve" if self.reads_energy else f"bp-{inputs}-{self.hidden_units}"


PAPER = EstimatorChoice(features="peaks", hidden_units=30)


ENERGY = EstimatorChoice(features="energy", hidden_units=8)


CANDIDATES = {
    "auto": [
        EstimatorChoice(features="school", hidden_units=8),
        EstimatorChoice(features="counts", hidden_units=8),
        PAPER,
        ENERGY,
    ],
    "paper": [PAPER],
}


PAPER_STUDY: dict[str, Candidate] = {
    **{f"bp-top{k}": partial(Peaks.fit, top_k=k) for k in (10, 20, 30)},
    **{
        f"degree{degree}-{name}": partial(Polynomial.fit, top_k=k, degree=degree)
        for name, k in (("max", 1), ("top10", 10), ("top20", 20))
        for degree in (1, 2, 3, 4)
    },
}
