"""Whether a recording was made as the calibration's were, by a sonar that could see."""

import warnings
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from cagecount.labels import Scan
from cagecount.sonar.recording import Settings

SOUND_SPEED = "sound_speed_m_s"
RANGE_TOLERANCE = 0.03
TILT_TOLERANCE_DEG = 5
NET_TOLERANCE = 0.06  # of the image's height
BLIND_CONTRAST = 0.4  # as a share of the usual
BLIND_BACKGROUND = 12  # grey levels below the usual


def setting_differences(now: Settings, then: Settings) -> list[str]:
    if now.keys() != then.keys():
        return [f"model is {now['model']}, was {then['model']}"]

    def differs(key: str) -> bool:
        if not key.startswith("range_"):
            return key != SOUND_SPEED and now[key] != then[key]
        # The range is the same if it was set again in metres, or left as it was in microseconds.
        scales = 1, float(then[SOUND_SPEED]) / float(now[SOUND_SPEED])
        gap = min(abs(float(now[key]) * scale - float(then[key])) for scale in scales)
        return gap > RANGE_TOLERANCE * float(then["range_end_m"])

    return [f"{key} is {now[key]}, was {then[key]}" for key in now if differs(key)]


class Conditions(BaseModel, frozen=True):
    """Medians over the calibration recordings. None is unknown."""

    background: float
    contrast: float
    tilt_deg: list[float | None]  # pitch and roll; the heading turns with the raft
    net_view: list[float | None]

    @classmethod
    def of(cls, scans: Sequence[Scan]) -> Self:
        return cls(
            background=np.median([np.median(scan.visibility[:, 0]) for scan in scans]),
            contrast=np.median([np.quantile(scan.visibility[:, 1], 0.05) for scan in scans]),
            tilt_deg=_medians([_medians(scan.attitude_deg[:, 1:]) for scan in scans]),
            net_view=_medians([scan.net_view for scan in scans]),
        )

    def sighted(self, scan: Scan) -> Scan:
        """Without the frames in which the sonar was dry, blocked or silent."""
        background, contrast = scan.visibility.T
        dark = (background < self.background - BLIND_BACKGROUND) & (scan.boxes.counts == 0)
        return scan.take((contrast > BLIND_CONTRAST * self.contrast) & ~dark)

    def displacement(self, scan: Scan) -> str | None:
        """How the sonar has been knocked out of position, if it has."""
        tilts = zip(("pitch", "roll"), _medians(scan.attitude_deg[:, 1:]), self.tilt_deg, strict=True)
        for name, now, then in tilts:
            if now is not None and then is not None and abs(now - then) > TILT_TOLERANCE_DEG:
                return f"the sonar has moved: its {name} is {now:.0f}°, was {then:.0f}°"
        shifts = np.abs(scan.net_view - np.array(self.net_view, float))
        if (shifts > NET_TOLERANCE).sum() >= 2:
            return f"the sonar or the net has moved: the net is {np.nanmax(shifts):.0%} of the range from its place"
        return None


def _medians(rows: Sequence | np.ndarray) -> list[float | None]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # columns of NaN alone
        return [None if np.isnan(value) else value for value in np.nanmedian(np.array(rows, float), axis=0)]
