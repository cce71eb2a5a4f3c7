"""The numbers that define a network and its training."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from cagecount.section import Section
from cagecount.sonar.canvas import Extent, Shape

SPEC_FILE = "detector.json"
STRIDE = 32  # of the coarsest head


class NetworkSpec(Section):
    family: Literal["yolov8", "yolov8-p2", "yolov5"] = "yolov8-p2"  # p2 has the stride-4 head
    attention: Literal["none", "cbam", "csam"] = "csam"
    depth: PositiveFloat
    width: PositiveFloat
    max_channels: PositiveInt
    box_bins: int = Field(ge=2)
    long_side_px: int = Field(ge=2 * STRIDE, le=4096)
    square: bool = False
    slim: bool = False  # ReLU, a top-down neck, one-layer heads, and no attention on the largest map
    motion: bool = False  # it also sees the frames around each

    @model_validator(mode="after")
    def _slim_has_four_heads(self) -> Self:
        if self.slim and self.family != "yolov8-p2":
            raise ValueError("only the family yolov8-p2 can be slim")
        return self

    def input_shape(self, extent: Extent) -> Shape:
        shape = extent.shape(self.long_side_px, STRIDE)
        return (max(shape), max(shape)) if self.square else shape


class Recipe(Section):
    optimiser: Literal["AdamW", "SGD"]
    learning_rate: PositiveFloat
    momentum: float = Field(ge=0, lt=1)
    weight_decay: float = Field(ge=0)
    batch: PositiveInt
    epochs: PositiveInt
    patience: PositiveInt  # epochs without a better validation mAP50 before stopping
    minutes: PositiveFloat | None = None  # of computing; the schedule shortens to fit
    zoom: float = Field(0.15, ge=0, lt=1)  # the limits of the random changes to each training image
    shift: float = Field(0.1, ge=0, lt=1)
    gain: float = Field(0.15, ge=0, lt=1)
    transplants: int = Field(0, ge=0, le=100)  # the most labelled fish that are set into each
    seed: int = Field(0, ge=0)


class Thresholds(Section):
    confidence: float = Field(0.25, gt=0, lt=1)
    overlap: float = Field(0.5, gt=0, le=1)  # the IoU above which NMS drops the weaker box


class DetectorSpec(Section):
    """What is stored beside the weights."""

    format: Literal[1] = 1
    network: NetworkSpec
    shape: Shape
    thresholds: Thresholds = Thresholds()
    frames_per_s: PositiveFloat | None = None  # every frame unless given

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / SPEC_FILE).read_bytes())

    def save(self, folder: Path) -> None:
        (folder / SPEC_FILE).write_text(self.model_dump_json(indent=2))
