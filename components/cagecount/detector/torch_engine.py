"""Batched inference in torch, for a GPU."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from cagecount.detector.export import load_network
from cagecount.detector.inference import Outputs

PIXELS_A_BATCH = 16 * 640 * 640


class TorchEngine:
    def __init__(self, folder: Path, device: str, dtype: torch.dtype) -> None:
        self._device, self._predictor = device, load_network(folder).predictor().to(device, dtype)

    def __call__(self, images: Iterable[np.ndarray]) -> Outputs:
        images = iter(images)
        for first in images:
            batch = np.stack([first, *islice(images, PIXELS_A_BATCH // first.size)])
            logits, bins = self._predictor(torch.from_numpy(batch).to(self._device))
            yield from zip(logits.cpu().numpy(), bins.cpu().numpy(), strict=True)
