"""The store's small JSON objects. Estimates and alerts are defined with their logic, in `population`."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel

from cagecount.labels.known_counts import KnownCount
from cagecount.population.diary import Event
from cagecount.sonar.recording import Settings


class Record(BaseModel, frozen=True):
    format: Literal[1] = 1


class Stored(Record, frozen=True):
    """A recording in a cage."""

    id: str  # the SHA-256 of its content
    name: str
    suffix: str
    start: dt.datetime  # on the site's wall clock
    frames: int
    duration_s: float
    settings: Settings
    problems: list[str]
    opening: str | None = None  # the SHA-256 of its first frame, which a cut-off copy shares
    ingested: dt.date | None = None

    @property
    def key(self) -> str:
        """Of its content."""
        return f"recordings/{self.id}{self.suffix}"


class Pointer(Record, frozen=True):
    """To a recording: from its source file or first frame, or as a mark on it."""

    recording: str


class Expired(Pointer, frozen=True):
    """Its content is deleted, so only this model's detections are left of it."""

    layout: str | None
    model_version: int | None


class CountImport(Record, frozen=True):
    counts: list[KnownCount]


class EventImport(Record, frozen=True):
    file: str
    events: list[Event]
    replaces_all: bool = False


class Watch(Record, frozen=True):
    """From this date on, the schedule expects recordings every day."""

    since: dt.date


class Settled(Record, frozen=True):
    """Nothing of the cage is pending while its settings have this fingerprint. Any change removes the record."""

    settings: str
    day: dt.date | None  # on which that holds, if the schedule expects recordings every day


class Project(Record, frozen=True):
    """In Label Studio."""

    id: int
    created: str


class Pushed(Record, frozen=True):
    frames: dict[str, list[int]]  # by recording
