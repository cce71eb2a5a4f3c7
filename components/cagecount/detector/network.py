"""YOLOv8 with a stride-4 head, and CSAM after each stand-alone backbone convolution."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn

from cagecount.detector.csam import CSAM
from cagecount.detector.decode import decode
from cagecount.detector.spec import NetworkSpec, Thresholds

# On import, Ultralytics writes a settings file and limits this process's children to one thread.
os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))
with tempfile.TemporaryDirectory() as _settings:
    os.environ.setdefault("YOLO_CONFIG_DIR", _settings)
    os.environ.setdefault("YOLO_VERBOSE", "false")
    from ultralytics.nn.modules import CBAM, Conv
    from ultralytics.nn.tasks import DetectionModel, yaml_model_load
    from ultralytics.utils.ops import xyxy2xywhn

    if os.environ["YOLO_CONFIG_DIR"] == _settings:
        del os.environ["YOLO_CONFIG_DIR"]

ATTENTION = {"csam": CSAM, "cbam": CBAM}
BACKBONE_LAYERS = 10
LOSS_GAINS = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # YOLOv8's


class Network(nn.Module, ABC):
    """What training and evaluation need. Images are 8-bit grey, `(batch, height, width)`."""

    @abstractmethod
    def loss(self, images: torch.Tensor, boxes: list[torch.Tensor]) -> torch.Tensor:
        """Summed over the batch, given each image's `xyxy` in pixels."""

    @abstractmethod
    def detect(self, images: np.ndarray, thresholds: Thresholds) -> list[np.ndarray]:
        """Each image's rows of `xyxy` and score."""

    def batches(self, images: np.ndarray) -> Iterator[torch.Tensor]:
        return (batch.to(next(self.parameters()).device) for batch in torch.from_numpy(images).split(8))


class Yolo(Network):
    """`layers` is Ultralytics' own model, so its weights have the names that stock files use."""

    def __init__(self, spec: NetworkSpec, seed: int = 0) -> None:
        super().__init__()
        torch.manual_seed(seed)
        config = yaml_model_load(Path(f"{spec.family}.yaml"))
        config |= {"scales": {"own": [spec.depth, spec.width, spec.max_channels]}, "scale": "own"}
        self.layers = DetectionModel(config | {"reg_max": spec.box_bins}, ch=1, nc=1, verbose=False)
        self.layers.args = LOSS_GAINS
        for layer in self.layers.model[:BACKBONE_LAYERS]:
            if isinstance(layer, Conv) and spec.attention in ATTENTION:
                # As part of the activation, attention survives the fusing of convolution and batch norm.
                layer.act = nn.Sequential(nn.SiLU(), ATTENTION[spec.attention](layer.conv.out_channels))

    def loss(self, images: torch.Tensor, boxes: list[torch.Tensor]) -> torch.Tensor:
        image_index = torch.cat([xyxy.new_full((len(xyxy),), index) for index, xyxy in enumerate(boxes)])
        batch = {
            "img": images.unsqueeze(1) / 255,
            "bboxes": xyxy2xywhn(torch.cat(boxes), w=images.shape[2], h=images.shape[1]),
            "batch_idx": image_index,
            "cls": torch.zeros_like(image_index),
        }
        return self.layers.loss(batch)[0].sum()

    def detect(self, images: np.ndarray, thresholds: Thresholds) -> list[np.ndarray]:
        predictor, found = self.predictor(), []
        for batch in self.batches(images):
            logits, bins = (output.cpu().numpy() for output in predictor(batch))
            found += [decode(*row, images.shape[1:], thresholds) for row in zip(logits, bins, strict=True)]
        return found

    def predictor(self) -> nn.Module:
        return _Predictor(deepcopy(self.layers).eval().fuse(verbose=False)).eval().requires_grad_(False)


class _Predictor(nn.Module):
    """From images to each cell's logit and the logits of its box's distance bins.

    Whole coordinates are left to `decode`: sixteen bits could not hold them.
    """

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        _, raw = self.layers(images.unsqueeze(1).to(next(self.parameters()).dtype) / 255)
        return raw["scores"][:, 0].float(), raw["boxes"].float()
