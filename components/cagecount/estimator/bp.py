"""A BP network with one sigmoid hidden layer, trained with Bayesian regularisation.

Levenberg–Marquardt minimises `beta * |errors|² + alpha * |weights|²`. After each step the two
precisions are re-estimated from the evidence (MacKay 1992; Foresee and Hagan 1997).
"""

from typing import Self

import numpy as np
import torch
from pydantic import BaseModel

MAX_STEPS = 200
MAX_DAMPING = 1e10
TOLERANCE = 1e-5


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
    def fit(cls, inputs: np.ndarray, targets: np.ndarray, hidden_units: int = 30, seed: int = 0) -> Self:
        mean, spread = inputs.mean(axis=0), inputs.std(axis=0)
        scale, output_scale = np.where(spread > 1e-9, spread, 1), targets.std() or 1
        x = torch.tensor((inputs - mean) / scale, dtype=torch.float64)
        y = torch.tensor((targets - targets.mean()) / output_scale, dtype=torch.float64)
        weights, beta, effective = _train(x, y, hidden_units, seed)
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
        x = torch.tensor((inputs - self.input_mean) / self.input_scale, dtype=torch.float64)
        outputs, _ = _forward(torch.tensor(self.weights, dtype=torch.float64), x, self.hidden_units)
        return outputs.numpy() * self.output_scale + self.output_mean


def _forward(weights: torch.Tensor, x: torch.Tensor, units: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The outputs, and their derivatives by each weight, propagated back through the two layers."""
    first, second, bias = weights.split([len(weights) - units - 1, units, 1])
    ones = x.new_ones(len(x), 1)
    x = torch.cat([x, ones], dim=1)
    hidden = torch.sigmoid(x @ first.view(-1, units))
    by_first = x[:, :, None] * (hidden * (1 - hidden) * second)[:, None, :]
    return hidden @ second + bias, torch.cat([by_first.flatten(1), hidden, ones], dim=1)


def _train(x: torch.Tensor, y: torch.Tensor, units: int, seed: int) -> tuple[torch.Tensor, float, float]:
    count = (x.shape[1] + 2) * units + 1
    weights = torch.tensor(np.random.default_rng(seed).normal(0, 0.3, count))
    alpha, beta, damping, effective = 1.0, 2.0, 1.0, 0.0  # a strong prior first: it finds the smooth fit

    def cost(weights: torch.Tensor) -> float:
        errors = _forward(weights, x, units)[0] - y
        return float(beta * errors @ errors + alpha * weights @ weights)

    for step in range(MAX_STEPS):
        outputs, jacobian = _forward(weights, x, units)
        errors = outputs - y
        # The Hessian is `beta * JᵀJ + alpha`, so one decomposition serves every damping and the evidence.
        _, singular, basis = torch.linalg.svd(jacobian, full_matrices=False)
        if step >= 5:  # the evidence is only meaningful near a minimum
            effective = float((beta * singular**2 / (beta * singular**2 + alpha)).sum())
            alpha = effective / max(float(weights @ weights), 1e-9)
            beta = max(len(y) - effective, 1e-3) / max(float(errors @ errors), 1e-9)
        curvature = beta * singular**2
        gradient, before = beta * jacobian.T @ errors + alpha * weights, cost(weights)
        while damping < MAX_DAMPING:
            ridge = alpha + damping
            stiff = basis.T @ (curvature / (curvature + ridge) * (basis @ gradient))
            trial = weights - (gradient - stiff) / ridge
            if (after := cost(trial)) < before:
                weights, damping = trial, damping / 10
                break
            damping *= 10
        if damping >= MAX_DAMPING or (step > 5 and before - after < TOLERANCE * before):
            break
    return weights, beta, effective
