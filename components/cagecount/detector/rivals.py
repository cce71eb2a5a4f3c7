"""The detectors of the paper's comparison, all at one width and input size."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.ssd import SSD
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from cagecount.detector.evaluation import EVERY_BOX
from cagecount.detector.network import BACKBONE_LAYERS, Network, Yolo
from cagecount.detector.spec import NetworkSpec, Thresholds
from cagecount.sonar.canvas import Shape

TAPS = (2, 4, 6, 9)  # the backbone's layers at strides 4, 8, 16 and 32
MAX_BOXES = 300


def rivals(spec: NetworkSpec, shape: Shape) -> dict[str, Callable[[], Network]]:
    spec = spec.model_copy(update={"slim": False, "motion": False})

    def yolo(family: str, attention: str) -> Callable[[], Network]:
        return partial(Yolo, spec.model_copy(update={"family": family, "attention": attention}))

    return {
        "yolov8": yolo("yolov8", "none"),
        "yolov8-cbam": yolo("yolov8", "cbam"),
        "yolov8-csam": yolo("yolov8", "csam"),
        "yolov8-p2": yolo("yolov8-p2", "none"),
        "yolov8-p2-cbam": yolo("yolov8-p2", "cbam"),
        "yolov8-p2-csam": yolo("yolov8-p2", "csam"),
        "yolov5": yolo("yolov5", "none"),
        "faster-rcnn": partial(_faster_rcnn, spec, shape),
        "ssd": partial(_ssd, spec, shape),
    }


def measure(network: Network, images: np.ndarray, frames: int = 128) -> dict[str, float]:
    """Size, arithmetic for one image, and speed from images in memory to boxes, in torch."""
    with FlopCounterMode(display=False) as counter:
        network.detect(images[:1], Thresholds())
    images = np.resize(images, (frames, *images.shape[1:]))
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        network.detect(images, Thresholds())
        seconds.append(time.perf_counter() - started)
    return {
        "parameters_m": sum(weight.numel() for weight in network.parameters()) / 1e6,
        "gflops": counter.get_total_flops() / 1e9,
        "frames_per_s": len(images) / min(seconds),
    }


class _Backbone(nn.Module):
    """YOLOv8's backbone. Torchvision's own ones could not learn from scratch on the same budget."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.layers = Yolo(spec.model_copy(update={"attention": "none"})).layers.model[:BACKBONE_LAYERS]
        self.channels = [self.layers[tap].cv2.conv.out_channels for tap in TAPS]

    def forward(self, features: torch.Tensor) -> dict[str, torch.Tensor]:
        maps = {}
        for index, layer in enumerate(self.layers):
            maps[str(index)] = features = layer(features)
        return {str(tap): maps[str(tap)] for tap in TAPS}


class _Torchvision(Network):
    def __init__(self, model: nn.Module, shape: Shape) -> None:
        super().__init__()
        model.transform = GeneralizedRCNNTransform(min(shape), max(shape), [0], [1])
        self.model = model

    def loss(self, images: torch.Tensor, boxes: list[torch.Tensor]) -> torch.Tensor:
        targets = [{"boxes": xyxy, "labels": xyxy.new_ones(len(xyxy), dtype=torch.long)} for xyxy in boxes]
        return torch.stack([*self.model(list(images.unsqueeze(1) / 255), targets).values()]).sum() * len(images)

    @torch.no_grad()
    def detect(self, images: np.ndarray, thresholds: Thresholds) -> list[np.ndarray]:
        self.eval()
        outputs = [found for batch in self.batches(images) for found in self.model(list(batch.unsqueeze(1) / 255))]
        rows = [torch.column_stack([found["boxes"], found["scores"]]).cpu().numpy() for found in outputs]
        return [found[found[:, 4] > thresholds.confidence] for found in rows]


def _anchor_sizes_px(shape: Shape) -> list[float]:
    """From a small fish up, doubling with each stride."""
    return [max(shape) / 40 * 2**level for level in range(len(TAPS))]


def _faster_rcnn(spec: NetworkSpec, shape: Shape) -> Network:
    body = _Backbone(spec)
    width = body.channels[1]
    backbone = nn.Sequential(body, FeaturePyramidNetwork(body.channels, width))
    backbone.out_channels = width
    sizes = tuple((size, 1.4 * size) for size in _anchor_sizes_px(shape))
    model = FasterRCNN(
        backbone,
        rpn_anchor_generator=AnchorGenerator(sizes, ((0.4, 1, 2.5),) * len(sizes)),
        rpn_pre_nms_top_n_train=500,
        rpn_pre_nms_top_n_test=300,
        rpn_post_nms_top_n_train=300,
        rpn_post_nms_top_n_test=150,
        box_roi_pool=MultiScaleRoIAlign([str(tap) for tap in TAPS], 5, 1),
        box_head=TwoMLPHead(width * 5**2, 8 * width),
        box_predictor=FastRCNNPredictor(8 * width, 2),
        box_batch_size_per_image=64,
        box_score_thresh=EVERY_BOX.confidence,
        box_nms_thresh=EVERY_BOX.overlap,
        box_detections_per_img=MAX_BOXES,
    )
    return _Torchvision(model, shape)


def _ssd(spec: NetworkSpec, shape: Shape) -> Network:
    backbone = _Backbone(spec)
    backbone.out_channels = backbone.channels  # type: ignore[assignment]
    scales = [size / np.sqrt(np.prod(shape)) for size in _anchor_sizes_px(shape)]
    anchors = DefaultBoxGenerator([[2, 4]] * len(TAPS), scales=[*scales, 2 * scales[-1]])
    limits = {"score_thresh": EVERY_BOX.confidence, "nms_thresh": EVERY_BOX.overlap}
    return _Torchvision(SSD(backbone, anchors, shape, 2, detections_per_img=MAX_BOXES, **limits), shape)
