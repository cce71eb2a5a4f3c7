"""The BP network's arithmetic, and its training with Bayesian regularisation.

Levenberg–Marquardt minimises `beta * |errors|² + alpha * |weights|²`. After each step the two
precisions are re-estimated from the evidence (MacKay 1992; Foresee and Hagan 1997).
"""

import numpy as np
import torch

MAX_STEPS = 200
MAX_DAMPING = 1e10
TOLERANCE = 1e-5


def forward(weights: torch.Tensor, x: torch.Tensor, units: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The outputs, and their derivatives by each weight, propagated back through the two layers."""
    first, second, bias = weights.split([len(weights) - units - 1, units, 1])
    ones = x.new_ones(len(x), 1)
    x = torch.cat([x, ones], dim=1)
    hidden = torch.sigmoid(x @ first.view(-1, units))
    by_first = x[:, :, None] * (hidden * (1 - hidden) * second)[:, None, :]
    return hidden @ second + bias, torch.cat([by_first.flatten(1), hidden, ones], dim=1)


def train(x: torch.Tensor, y: torch.Tensor, units: int) -> tuple[torch.Tensor, float, float]:
    """The weights, the noise's precision and the effective number of parameters."""
    count = (x.shape[1] + 2) * units + 1
    weights = torch.tensor(np.random.default_rng(0).normal(0, 0.3, count))
    alpha, beta, damping, effective = 1.0, 2.0, 1.0, 0.0  # a strong prior first: it finds the smooth fit

    def cost(weights: torch.Tensor) -> float:
        errors = forward(weights, x, units)[0] - y
        return float(beta * errors @ errors + alpha * weights @ weights)

    for step in range(MAX_STEPS):
        outputs, jacobian = forward(weights, x, units)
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
