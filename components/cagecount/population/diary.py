"""The stock's diary: fish put in and taken out, and samples of their size."""

import datetime as dt
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from cagecount.tables import Row, read_table, read_times
from cagecount.tables.text import fold

Kind = Literal["stocking", "harvest", "mortality", "sample"]

WORDS: dict[Kind, str] = {
    "stocking": "(re)?stock(ing|ings|ed)?",
    "harvest": "harvest(s|ed|ing)?",
    "mortality": "mort(s|ality|alities)?|deaths?|dead",
    "sample": "sampl(e|es|ed|ing)|weigh(t|ed|ing)",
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
    kinds = [kind for kind, words in WORDS.items() if re.fullmatch(words, fold(row.filled("event")).rstrip("."))]
    if not kinds:
        raise row.error(f"event '{row.text('event')}' is not stocking, harvest, mortality or sample.")
    sizes = {key: row.number(key, may_be_thousands=True) for key in ("length_cm", "weight_g") if row.text(key)}
    for measure in LENGTH_POWERS.keys() - sizes.keys() if kinds[0] == "sample" else ():
        heading = f"(mean|avg|average)?{measure.partition('_')[0]}(kg|mm|m|lbs?|in)?"
        if other := [name for name, cell in row.cells.items() if cell and re.fullmatch(heading, name)]:
            raise row.error(f"the column '{other[0]}' is not read. Give it as {measure}.")
    if any(size <= 0 for size in sizes.values()) or (kinds[0] == "sample" and not sizes):
        raise row.error("a sample needs length_cm or weight_g, and sizes must be above 0.")
    return Event(date=date, kind=kinds[0], count=0 if kinds[0] == "sample" else row.whole("count"), **sizes)


def last_sample(events: Sequence[Event], measure: Measure, date: dt.date) -> Event | None:
    taken = [event for event in events if getattr(event, measure) and event.date <= date]
    return max(taken, key=lambda event: event.date, default=None)


def growth(events: Sequence[Event], date: dt.date, calibrated: Sequence[tuple[Sequence[Event], dt.date]]) -> float:
    """The last sampled length over the nearest one at calibration, given those cages' diaries and dates."""
    ratios = {dt.date.min: 1.0}
    for measure, power in LENGTH_POWERS.items():
        then = [
            size
            for diary, day in calibrated
            for event in diary
            if (size := getattr(event, measure)) and abs((event.date - day).days) <= SAMPLE_VALID_DAYS
        ]
        if then and (sample := last_sample(events, measure, date)):
            now = getattr(sample, measure)
            ratios.setdefault(sample.date, (now / min(max(now, min(then)), max(then))) ** power)
    return ratios[max(ratios)]
