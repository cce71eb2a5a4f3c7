"""The mapping between a recording's own coordinates and the pixels of an image."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

Unit = Literal["m", "px"]
Shape = tuple[int, int]  # height, width


class Extent(NamedTuple):
    """What a recording covers: metres with y ahead of the sonar, or video pixels with y down."""

    x_min: float
    y_min: float
    x_max: float
    y_max: float
    unit: Unit

    @property
    def width(self) -> float:
        return self.x_max - self.x_min

    @property
    def height(self) -> float:
        return self.y_max - self.y_min

    def shape(self, long_side: int, multiple: int = 2) -> Shape:
        """An image of about the extent's aspect, with `long_side` pixels along its longer side."""
        scale = long_side / max(self.width, self.height) / multiple
        rows, columns = (math.ceil(side * scale - 0.25) for side in (self.height, self.width))
        return max(rows, 1) * multiple, max(columns, 1) * multiple


@dataclass(frozen=True)
class Canvas:
    """An image that holds an extent, centred and undistorted. Pixel (0, 0) spans 0 to 1."""

    shape: Shape
    scale: tuple[float, float]  # pixels per unit along x and y; negative where y points up
    offset: tuple[float, float]  # the pixel position of the origin

    @classmethod
    def fit(cls, extent: Extent, shape: Shape) -> Self:
        height, width = shape
        x_scale = min(width / extent.width, height / extent.height)
        y_scale = -x_scale if extent.unit == "m" else x_scale
        x_offset = (width - x_scale * (extent.x_min + extent.x_max)) / 2
        y_offset = (height - y_scale * (extent.y_min + extent.y_max)) / 2
        return cls(shape, (x_scale, y_scale), (x_offset, y_offset))

    def to_pixels(self, xyxy: np.ndarray) -> np.ndarray:
        return _ordered(xyxy.reshape(-1, 2, 2) * self.scale + self.offset)

    def from_pixels(self, xyxy: np.ndarray) -> np.ndarray:
        return _ordered((xyxy.reshape(-1, 2, 2) - self.offset) / self.scale)


def _ordered(corners: np.ndarray) -> np.ndarray:
    return np.sort(corners, axis=1).reshape(-1, 4)
