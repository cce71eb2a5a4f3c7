"""All that counting needs from a recording, once its frames have been looked at."""

from dataclasses import dataclass

import numpy as np

from cagecount.labels.boxes import Boxes
from cagecount.sonar.canvas import Extent


@dataclass(frozen=True, eq=False)
class Scan:
    """Detections, and beside them one row for each scanned frame."""

    boxes: Boxes
    extent: Extent
    times_s: np.ndarray  # (k,)
    attitude_deg: np.ndarray  # (k, 3) heading, pitch and roll; NaN where unknown
    visibility: np.ndarray  # (k, 2) background and contrast in grey levels
    net_view: np.ndarray  # how far away the net is, from left to right; see `quality.net_view`
    fish_size: float  # the diagonal of a typical fish, in the extent's unit; NaN without fish
    energy: np.ndarray  # (k,) see `sonar.energy`; NaN where unknown

    def take(self, keep: np.ndarray) -> "Scan":
        """Only the frames where the mask is true."""
        rows = self.times_s[keep], self.attitude_deg[keep], self.visibility[keep]
        return Scan(self.boxes.take(keep), self.extent, *rows, self.net_view, self.fish_size, self.energy[keep])

    @property
    def duration_s(self) -> float:
        """The time that the frames stand for. Gaps do not count."""
        return float(np.median(np.diff(self.times_s))) * len(self.times_s) if len(self.times_s) > 1 else 0.0
