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
TOP_DOWN_LAYERS, SLIM_TAPS = 9, [18, 15, 12, 9]  # the layers at strides 4, 8, 16 and 32
MIXING = [[1.0, 0, 0], [3, -3, 0], [3, 0, -3]]  # the frame, and its amplified differences from its two neighbours
LOSS_GAINS = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)  # YOLOv8's


class Network(nn.Module, ABC):
    """What training and evaluation need. Images are 8-bit grey, `(batch, height, width)`, with any channels last."""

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
        if spec.slim:
            config["head"] = [*config["head"][:TOP_DOWN_LAYERS], [SLIM_TAPS, 1, "Detect", ["nc"]]]
        channels = len(MIXING) if spec.motion else 1
        self.layers = DetectionModel(config | {"reg_max": spec.box_bins}, ch=channels, nc=1, verbose=False)
        self.layers.args = LOSS_GAINS
        if spec.motion:
            self.layers.model[0].register_buffer("mixing", torch.tensor(MIXING))
        if spec.slim:
            _slim_down(self.layers)
        for layer in self.layers.model[int(spec.slim) : BACKBONE_LAYERS]:
            if isinstance(layer, Conv) and spec.attention in ATTENTION:
                # As part of the activation, attention survives the fusing of convolution and batch norm.
                layer.act = nn.Sequential(layer.act, ATTENTION[spec.attention](layer.conv.out_channels))

    def _mixing(self) -> torch.Tensor:
        """From grey levels to what the first convolution sees."""
        stem = self.layers.model[0]
        return getattr(stem, "mixing", stem.conv.weight.new_ones(1, 1)) / 255

    def loss(self, images: torch.Tensor, boxes: list[torch.Tensor]) -> torch.Tensor:
        image_index = torch.cat([xyxy.new_full((len(xyxy),), index) for index, xyxy in enumerate(boxes)])
        batch = {
            "img": nn.functional.conv2d(_planes(images).float(), self._mixing()[..., None, None]),
            "bboxes": xyxy2xywhn(torch.cat(boxes), w=images.shape[2], h=images.shape[1]),
            "batch_idx": image_index,
            "cls": torch.zeros_like(image_index),
        }
        return self.layers.loss(batch)[0].sum()

    def detect(self, images: np.ndarray, thresholds: Thresholds) -> list[np.ndarray]:
        predictor, found = self.predictor(), []
        for batch in self.batches(images):
            logits, bins = (output.cpu().numpy() for output in predictor(batch))
            found += [decode(*row, images.shape[1:3], thresholds) for row in zip(logits, bins, strict=True)]
        return found

    def predictor(self) -> nn.Module:
        layers = deepcopy(self.layers).eval().fuse(verbose=False).requires_grad_(False)
        stem = layers.model[0].conv.weight
        stem.copy_(torch.einsum("oiyx,ij->ojyx", stem, self._mixing()))
        return _Predictor(layers).eval()


def _slim_down(layers: DetectionModel) -> None:
    head = layers.model[-1]
    for branch in (head.cv2, head.cv3):
        for level, stack in enumerate(branch):
            branch[level] = nn.Sequential(nn.Conv2d(stack[0].conv.in_channels, stack[-1].out_channels, 1))
    head.bias_init()
    for module in layers.modules():
        if isinstance(module, Conv) and isinstance(module.act, nn.SiLU):
            module.act = nn.ReLU()


def _planes(images: torch.Tensor) -> torch.Tensor:
    return images.unsqueeze(1) if images.ndim == 3 else images.permute(0, 3, 1, 2)


class _Predictor(nn.Module):
    """From images to each cell's logit and the logits of its box's distance bins.

    Whole coordinates are left to `decode`: sixteen bits could not hold them.
    """

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        _, raw = self.layers(_planes(images).to(next(self.parameters()).dtype))
        return raw["scores"][:, 0].float(), raw["boxes"].float()
