"""A BP network with one sigmoid hidden layer. Only fitting imports torch, which would double scoring's memory."""

from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit


class BPNetwork(BaseModel, frozen=True):
    """A fitted network, as plain numbers. Inputs and output are standardised inside."""

    hidden_units: int
    weights: list[float]
    input_mean: list[float]
    input_scale: list[float]
    output_mean: float
    output_scale: float
    noise: float  # the standard deviation that the evidence gives the targets
    effective_parameters: float

    @classmethod
    def fit(cls, inputs: np.ndarray, targets: np.ndarray, hidden_units: int = 30) -> Self:
        import torch

        from cagecount.estimator.bayesian import train

        mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
        scale, output_scale = np.where(spread > 1e-9, spread, 1), targets.std() or 1
        x = torch.tensor((inputs - mean) / scale, dtype=torch.float64)
        y = torch.tensor((targets - targets.mean()) / output_scale, dtype=torch.float64)
        weights, beta, effective = train(x, y, hidden_units)
        return cls(
            hidden_units=hidden_units,
            weights=weights.tolist(),
            input_mean=mean.tolist(),
            input_scale=scale.tolist(),
            output_mean=targets.mean(),
            output_scale=output_scale,
            noise=output_scale / beta**0.5,
            effective_parameters=effective,
        )

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        first, second, bias = np.split(np.array(self.weights), [-self.hidden_units - 1, -1])
        x = np.column_stack([(inputs - self.input_mean) / self.input_scale, np.ones(len(inputs))])
        return (expit(x @ first.reshape(-1, self.hidden_units)) @ second + bias) * self.output_scale + self.output_mean
