"""What `mlflow.pyfunc.load_model` returns. Registered versions name this module, so it cannot move."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cagecount.model import CageModel


class PathsToEstimates:
    def __init__(self, model: CageModel) -> None:
        self.model = model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """One row for each path in a list, an array or a table of one column."""
        keys = ("population", "low", "high", "status", "reason")
        estimates = [(str(path), self.model.estimate(path)) for path in np.ravel(model_input)]
        rows = [(path, *(getattr(estimate, key) for key in keys)) for path, estimate in estimates]
        return pd.DataFrame(rows, columns=["recording", *keys])


def _load_pyfunc(data_path: str) -> PathsToEstimates:
    return PathsToEstimates(CageModel.load(Path(data_path)))
