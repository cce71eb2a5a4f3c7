"""How many fish a cage really held, for a recording or for a period."""

from collections.abc import Callable, Mapping
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from cagecount.tables import Row, read_table, read_times


class Dated(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def start(self) -> datetime: ...


class KnownCount(BaseModel, frozen=True):
    """A period also covers recordings that arrive later. A count of None withdraws earlier ones."""

    count: int | None
    recording: str | None = None
    period: tuple[datetime, datetime] | None = None

    def covers(self, recordings: Mapping[str, Dated]) -> set[str]:
        """Given, by id, the recording that stands for each."""
        if self.period:
            return {each.id for each in recordings.values() if self.period[0] <= each.start <= self.period[1]}
        return {each.id} if (each := recordings.get(self.recording or "")) else set()


def read_counts(path: Path, find: Callable[[Row], str], day_starts_at: time) -> list[KnownCount]:
    """`find` gives the key of the recording that a row names."""
    form, rows = read_table(path, ("recording", "count"), ("from", "to", "count"))
    if "recording" in form:
        by_recording: dict[str, int] = {}
        for row in rows:
            name = row.filled("recording")
            if by_recording.setdefault(find(row), row.whole("count")) != row.whole("count"):
                raise row.error(f"{name} has another count further up.")
        return [KnownCount(recording=key, count=count) for key, count in by_recording.items()]

    periods, turn = [], timedelta(hours=day_starts_at.hour, minutes=day_starts_at.minute)
    for row, spans in zip(rows, read_times(rows, "from", "to"), strict=True):
        # A bare date is one of the site's days.
        shifts = [turn * (last - first > timedelta(hours=23)) for first, last in spans]
        start, end = spans[0][0] + shifts[0], spans[1][1] + shifts[1]
        if start > end:
            raise row.error("the period ends before it begins.")
        periods.append((start, end, row.whole("count"), row))
    periods.sort(key=lambda period: period[:2])
    latest_end, its_count = datetime.min, 0
    for start, end, count, row in periods:
        if latest_end - start > timedelta(minutes=1) and count != its_count:
            raise row.error("the period overlaps one with another count. Give times of day, or other dates.")
        latest_end, its_count = max((latest_end, its_count), (end, count))
    return [KnownCount(period=(start, end), count=count) for start, end, count, _ in periods]
