"""Training any detector on images in memory."""

import math
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from cagecount.detector.augment import augment
from cagecount.detector.evaluation import EVERY_BOX, Evaluation, evaluate
from cagecount.detector.network import Network
from cagecount.detector.spec import Recipe
from cagecount.detector.transplant import Transplanter
from cagecount.labels.samples import Sample

WARM_UP = 0.05  # as a share of the training
FINAL_RATE = 0.01  # as a share of the highest
MIN_EPOCH = 64  # frames; with transplants, few labelled ones can be shown again and differ each time
MIN_TO_CHOOSE = 50  # validation boxes; with fewer, the best epoch would be the luckiest, and the last is kept

OnEpoch = Callable[[int, dict[str, float]], None]
AnyNetwork = TypeVar("AnyNetwork", bound=Network)


def train(
    network: AnyNetwork,
    training: Sequence[Sample],
    validation: Sequence[Sample],
    recipe: Recipe,
    on_epoch: OnEpoch = lambda epoch, metrics: None,
) -> AnyNetwork:
    """The network at its best validation mAP50."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser, rng = _optimiser(network, recipe), np.random.default_rng(recipe.seed)
    transplant = Transplanter(training, recipe.transplants)
    shown = max(len(training), MIN_EPOCH if recipe.transplants else 0)
    batches = math.ceil(shown / recipe.batch)
    can_choose = sum(len(each.xyxy) for each in validation) >= MIN_TO_CHOOSE
    # The budget is on the processor's clock, so that a busy machine does not cut a training short.
    started, budget_s = time.thread_time(), 60 * (recipe.minutes or math.inf)

    best, best_map50, best_epoch, progress = network, -1.0, 0, 0.0
    for epoch in range(recipe.epochs):
        network.train()
        total_loss = 0.0
        for step, rows in enumerate(np.array_split(np.resize(rng.permutation(len(training)), shown), batches), 1):
            progress = max((epoch + step / batches) / recipe.epochs, (time.thread_time() - started) / budget_s)
            for group in optimiser.param_groups:
                group["lr"] = recipe.learning_rate * _schedule(progress)
            images, boxes = zip(*(augment(transplant(training[row], rng), recipe, rng) for row in rows), strict=True)
            loss = network.loss(
                torch.tensor(np.stack(images), device=device),
                [torch.tensor(xyxy, dtype=torch.float32, device=device) for xyxy in boxes],
            )
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 10, foreach=True)
            optimiser.step()
            total_loss += loss.item()
        map50, rate = validate(network, validation).map50, optimiser.param_groups[0]["lr"]
        on_epoch(epoch, {"loss": total_loss / shown, "learning_rate": rate, "map50": map50})
        if map50 >= best_map50 or not can_choose:
            best, best_map50, best_epoch = deepcopy(network), map50, epoch
        if progress >= 1 or epoch - best_epoch >= recipe.patience:
            break
    return best.eval()


def validate(network: Network, samples: Sequence[Sample]) -> Evaluation:
    found = network.detect(np.stack([sample.image for sample in samples]), EVERY_BOX)
    return evaluate(found, [sample.xyxy for sample in samples])


def _schedule(progress: float) -> float:
    """A linear warm-up into a cosine decay."""
    decay = (1 + math.cos(math.pi * min(progress, 1))) / 2
    return min(progress / WARM_UP, 1) * (FINAL_RATE + (1 - FINAL_RATE) * decay)


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0},
    ]
    if recipe.optimiser == "SGD":
        return torch.optim.SGD(groups, recipe.learning_rate, recipe.momentum, nesterov=recipe.momentum > 0)
    return torch.optim.AdamW(groups, recipe.learning_rate, (recipe.momentum, 0.99), foreach=True)
