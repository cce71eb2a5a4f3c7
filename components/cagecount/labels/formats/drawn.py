"""What every export says of one picture."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cagecount.errors import TableError
from cagecount.tables.text import fold

FISH, NO_BOX = "fish", "(not a box)"
MARGIN = 0.5  # tools let a box overhang its picture, but not by this share of it


@dataclass(frozen=True, eq=False)
class Drawn:
    picture: str  # its name or path, as the export gives it
    classes: Sequence[str]
    xyxy: np.ndarray  # as shares of its width and height
    size: tuple[float, float] | None = None  # width and height in pixels, where the export says

    @classmethod
    def of(
        cls, picture: str, boxes: Sequence[tuple[str, Sequence[float]]], size: tuple[float, float] | None = None
    ) -> "Drawn":
        """From each box's class and two opposite corners: in pixels if the size is given, and else in shares."""
        if size and not min(size) > 0:
            raise TableError(f"The size of {picture} is given as {size[0]:g} × {size[1]:g}. Nothing was imported.")
        corners = np.array([box for _, box in boxes], float).reshape(-1, 2, 2) / (size or 1)
        if not (np.abs(corners - 0.5) <= 0.5 + MARGIN).all():
            raise TableError(f"A box lies far outside {picture}. Check the export's units. Nothing was imported.")
        xyxy = np.sort(corners, axis=1).clip(0, 1).reshape(-1, 4)
        drawn = (xyxy[:, 2] > xyxy[:, 0]) & (xyxy[:, 3] > xyxy[:, 1])  # a stray click has no area
        classes = [fold(name) for (name, _), kept in zip(boxes, drawn, strict=True) if kept]
        return cls(picture, classes, xyxy[drawn], size)

    def only(self, classes: Collection[str]) -> "Drawn | None":
        """None if it has only boxes of other classes: those may be fish by another name, so it is not known empty."""
        kept = np.array([name in classes for name in self.classes], bool)
        if len(kept) and not kept.any():
            return None
        return replace(self, classes=[name for name in self.classes if name in classes], xyxy=self.xyxy[kept])


def fish_classes(drawings: Sequence[Drawn], asked: Collection[str] = ()) -> set[str]:
    """Those asked for, or the only class there is, or the one called fish."""
    found = {name for drawn in drawings for name in drawn.classes}
    if found == {NO_BOX}:
        raise TableError("The export has points, ellipses or brush marks, and no boxes. Nothing was imported.")
    found.discard(NO_BOX)
    chosen = {fold(name) for name in asked} or (found if len(found) <= 1 else {FISH})
    if not chosen <= found:
        raise TableError(f"The export has the classes {', '.join(sorted(found))}. Say which are fish with --classes.")
    return chosen
