"""The stock's diary: fish put in and taken out, and samples of their size."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from cagecount.tables import Row, read_table, read_times

Kind = Literal["stocking", "harvest", "mortality", "sample"]

WORD_STEMS: dict[str, Kind] = {
    "stock": "stocking",
    "restock": "stocking",
    "harvest": "harvest",
    "mort": "mortality",
    "dea": "mortality",
    "sampl": "sample",
    "weigh": "sample",
}
SAMPLE_VALID_DAYS = 14  # from a calibration recording
Measure = Literal["length_cm", "weight_g"]
LENGTH_POWERS: dict[Measure, float] = {"length_cm": 1, "weight_g": 1 / 3}


class Event(BaseModel, frozen=True):
    date: dt.date
    kind: Kind
    count: int = 0
    length_cm: float | None = None
    weight_g: float | None = None

    @property
    def change(self) -> int:
        return {"stocking": self.count, "sample": 0}.get(self.kind, -self.count)


def read_events(path: Path) -> list[Event]:
    _, rows = read_table(path, ("date", "event"))
    return [_event(row, first.date()) for row, [(first, _)] in zip(rows, read_times(rows, "date"), strict=True)]


def _event(row: Row, date: dt.date) -> Event:
    kinds = [kind for stem, kind in WORD_STEMS.items() if row.text("event").casefold().startswith(stem)]
    if not kinds:
        raise row.error(f"event '{row.text('event')}' is not stocking, harvest, mortality or sample.")
    sizes = {key: row.number(key, may_be_thousands=True) for key in ("length_cm", "weight_g") if row.text(key)}
    if any(size <= 0 for size in sizes.values()) or (kinds[0] == "sample" and not sizes):
        raise row.error("a sample needs length_cm or weight_g, and sizes must be above 0.")
    return Event(date=date, kind=kinds[0], count=0 if kinds[0] == "sample" else row.whole("count"), **sizes)


def sampled(events: Sequence[Event], measure: Measure, date: dt.date) -> float | None:
    """The latest such measurement up to a date."""
    taken = [event for event in events if getattr(event, measure) and event.date <= date]
    return getattr(max(taken, key=lambda event: event.date), measure) if taken else None


def growth(events: Sequence[Event], date: dt.date, calibrated: Sequence[tuple[Sequence[Event], dt.date]]) -> float:
    """The sampled length over the nearest one at calibration, given those cages' diaries and dates."""
    for measure, power in LENGTH_POWERS.items():
        now = sampled(events, measure, date)
        then = [
            size
            for diary, day in calibrated
            for event in diary
            if (size := getattr(event, measure)) and abs((event.date - day).days) <= SAMPLE_VALID_DAYS
        ]
        if now and then:
            return (now / min(max(now, min(then)), max(then))) ** power
    return 1.0
