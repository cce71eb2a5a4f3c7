"""What is stored for one cage and date."""

import datetime as dt
from typing import Any, Literal

from pydantic import BaseModel

from cagecount.site import Layout

Fault = Literal["needs_retraining", "failed", "no_data"]
Status = Literal["ok", "low_confidence", "extrapolated", "saturated"] | Fault
COLUMNS = ("cage", "date", "population", "low", "high", "status", "reason", "recordings", "model_version", "trend")


class Reading(BaseModel, frozen=True):
    """One recording's part in an estimate. It has a weight, or else the reason why it was dropped."""

    recording: str
    name: str
    population: float | None = None
    weight: float = 0
    fish_size: float | None = None
    dropped: str | None = None
    fault: Fault | None = None


def refusal(recording: str, name: str, fault: Fault, why: str) -> Reading:
    return Reading(recording=recording, name=name, fault=fault, dropped=why)


class Pooled(BaseModel, frozen=True):
    status: Status
    reason: str = ""
    population: int | None = None
    low: int | None = None
    high: int | None = None
    log_population: float | None = None  # unrounded, for the trend
    log_variance: float | None = None  # the part that changes from night to night
    readings: list[Reading] = []


class Estimate(Pooled, frozen=True):
    format: Literal[1] = 1
    cage: str
    date: dt.date
    layout: str | None = None
    geometry: Layout | None = None
    model_version: int | None = None
    detector: str | None = None  # its fingerprint, under which the detections are cached
    other_versions: dict[int, float] = {}  # this date's `log_population` by the models of the dates around it
    void: bool = False  # the date's recordings have all become calibration data

    @property
    def model(self) -> tuple[str | None, int | None]:
        return self.layout, self.model_version

    def row(self, trend: float | None) -> dict[str, Any]:
        own = self.model_dump(mode="json", include=set(COLUMNS))
        own |= {"recordings": [each.name for each in self.readings], "trend": None if trend is None else round(trend)}
        return {key: own[key] for key in COLUMNS}
