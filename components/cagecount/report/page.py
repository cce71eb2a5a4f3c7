"""The site's report: one HTML page that needs no other file."""

import base64
import datetime as dt
from dataclasses import dataclass, field
from itertools import pairwise

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from cagecount.labels import Scan
from cagecount.population.estimate import Estimate
from cagecount.population.trend import Trend
from cagecount.report.charts import Axes, sparkline

HISTORY_DAYS = 120
NEWS_DAYS = 7  # for which a loss stays in the overview


@dataclass
class CageView:
    name: str
    estimates: list[Estimate] = field(default_factory=list)
    trend: Trend = field(default_factory=Trend)
    scans: dict[str, Scan] = field(default_factory=dict)  # of the latest date, by recording
    busiest: list[tuple[str, np.ndarray]] = field(default_factory=list)  # captions and pictures
    weight_g: float | None = None
    feed_rate_percent: float | None = None
    error: str | None = None

    @property
    def latest(self) -> Estimate | None:
        return self.estimates[-1] if self.estimates else None

    @property
    def shown(self) -> list[Estimate]:
        return [each for each in self.estimates if (self.estimates[-1].date - each.date).days < HISTORY_DAYS]

    @property
    def axes(self) -> Axes:
        highs = [
            *(each.high or each.low or 0 for each in self.shown),
            *(self.trend.population.get(each.date, 0) for each in self.shown),
        ]
        return Axes(self.shown[0].date, self.shown[-1].date, max(highs))

    @property
    def model_changes(self) -> list[Estimate]:
        modelled = (each for each in self.shown if each.model_version)
        return [now for before, now in pairwise(modelled) if now.model != before.model]

    @property
    def biomass_kg(self) -> float | None:
        fish = self.trend.population.get(self.latest.date) if self.latest else None
        return fish * self.weight_g / 1000 if fish is not None and self.weight_g else None

    @property
    def peak(self) -> int:
        return max((int(scan.boxes.counts.max(initial=0)) for scan in self.scans.values()), default=0)


def render_page(cages: list[CageView], now: dt.datetime, today: dt.date) -> str:
    environment = Environment(
        loader=PackageLoader("cagecount.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "jpeg": _jpeg,
        "sparkline": sparkline,
        "pairwise": pairwise,
        "whole": "{:,.0f}".format,
    }
    return environment.get_template("page.html").render(cages=cages, now=now, today=today, news_days=NEWS_DAYS)


def _jpeg(picture: np.ndarray) -> str:
    encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.tobytes()).decode()}"
