"""What a site file may say."""

import os
import re
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, PositiveFloat, StringConstraints, field_validator, model_validator

from cagecount.errors import SiteError
from cagecount.section import Section, nearest

Name = Annotated[str, StringConstraints(min_length=1, max_length=64)]
MAX_NAME_BYTES = 240  # of a cage's name as the store escapes it, which must fit a file's name


def key_part(name: str) -> str:
    """A user's name as one safe part of a key or path. Distinct names stay distinct."""
    return "".join(char if char.isalnum() or char == "-" else f"_{ord(char):x}_" for char in name)


class Mount(Section):
    """Where the sonar hangs and looks: pan to the left of straight across, tilt below the horizon."""

    depth_m: float = Field(ge=0)
    pan_deg: float = Field(ge=-180, le=180)
    tilt_deg: float = Field(ge=-90, le=90)


class Layout(Section):
    net_m: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # length, width, depth
    sonar: Mount

    def differences(self, earlier: "Layout") -> list[str]:
        now, then = ({"net_m": layout.net_m, **layout.sonar.model_dump()} for layout in (self, earlier))
        return [f"{key} is {now[key]}, was {then[key]}" for key in now if now[key] != then[key]]


class LayoutEntry(Section):
    """From a date on, a cage has a layout of its own or one of the site's named ones."""

    since: date
    name: Name | None = None
    net_m: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    sonar: Mount | None = None

    @field_validator("since", mode="before")
    @classmethod
    def _year_first(cls, since: Any) -> Any:
        found = re.fullmatch(r"(\d{4})(?:[-/.年](\d\d?)[-/.月](\d\d?)日?|(\d\d)(\d\d))", str(since))
        return "-".join(part.zfill(2) for part in found.groups() if part) if found else since

    @model_validator(mode="after")
    def _named_or_described(self) -> Self:
        if not (self.name is None) == (self.net_m is not None) == (self.sonar is not None):
            raise ValueError("give either the name of a shared layout, or both net_m and sonar")
        return self


class Cage(Section):
    layouts: list[LayoutEntry] = Field(min_length=1)
    inbox: str | None = None
    clear_inbox: bool = False
    cron: str = "0 6 * * *"
    mean_weight_g: PositiveFloat | None = None
    feed_rate_percent: PositiveFloat | None = None  # of the biomass, each day

    @model_validator(mode="after")
    def _one_layout_a_date(self) -> Self:
        if len({entry.since for entry in self.layouts}) < len(self.layouts):
            raise ValueError("two layouts have the same date in since")
        return self


class Site(Section):
    timezone: ZoneInfo
    cages: dict[Name, Cage] = Field(min_length=1)
    layouts: dict[Name, Layout] = {}
    day_starts_at: time = time()
    sonar_clock: Literal["local", "utc"] = "local"
    notify: list[str] = Field([], repr=False)
    max_error_percent: PositiveFloat = 25
    retrain_automatically: bool = False
    store: str = "store"
    s3_url: str | None = None
    cache_gb: PositiveFloat = 20
    keep_recordings_days: int | None = Field(None, ge=1, le=36_500)
    mlflow_url: str | None = None
    prefect_url: str | None = None
    optuna_url: str | None = None
    label_studio_url: str | None = None
    dask_url: str | None = None
    training_pool: Name | None = None
    _folder: Path

    @field_validator("timezone", mode="before")
    @classmethod
    def _zone_in_any_case(cls, name: Any) -> ZoneInfo:
        try:
            return ZoneInfo(str(name))
        except (KeyError, ValueError, OSError):
            for zone in available_timezones():
                if zone.lower() == str(name).lower().replace(" ", "_"):
                    return ZoneInfo(zone)
        raise ValueError("name the zone by its region and city, such as Asia/Shanghai or Europe/Oslo")

    @field_validator("day_starts_at", mode="before")
    @classmethod
    def _hour_of_one_digit(cls, start: Any) -> str:
        return re.sub(r"^(?=\d:)", "0", str(start))

    @field_validator("sonar_clock", mode="before")
    @classmethod
    def _clock_in_any_case(cls, clock: Any) -> str:
        return str(clock).lower()

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        for name, cage in self.cages.items():
            if len(key_part(name).encode()) > MAX_NAME_BYTES:
                raise ValueError(f"the name of cage '{name}' is too long for a folder; use fewer spaces and signs")
            for entry in cage.layouts:
                if entry.name and entry.name not in self.layouts:
                    raise ValueError(f"cage '{name}' uses layout '{entry.name}'; describe it under layouts")
        if len({name.casefold() for name in self.cages}) < len(self.cages):
            raise ValueError("two cage names differ only in letter case")
        for place in (self.store, *(cage.inbox or "" for cage in self.cages.values())):
            if "://" in place and not re.match(r"(?i)s3://[\w.-]+(/|$)", place):
                raise ValueError("a store or an inbox is a folder, or s3://BUCKET/PREFIX; the server goes in s3_url")
        return self

    @property
    def folder(self) -> Path:
        return self._folder

    def seen_from(self, folder: Path) -> Self:
        """The same site for a worker whose own caches are in that folder."""
        site = self.model_copy(update={} if "://" in self.store else {"store": str(self.folder / self.store)})
        site._folder = folder
        return site

    def work_path(self, *parts: str) -> Path:
        """A place for what can be made again: caches, locks and Prefect's own database."""
        path = self.folder.joinpath(".cagecount", *parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def cage_names(self, name: str | None = None) -> list[str]:
        """The one cage asked for, or else all."""
        if name is not None and name not in self.cages:
            if os.path.lexists(name):
                raise SiteError(f"'{name}' is a path. Put the cage's name before it, such as {next(iter(self.cages))}.")
            raise SiteError(f"site.yaml has no cage '{name}'. Did you mean '{nearest(name, self.cages)}'?")
        return list(self.cages) if name is None else [name]

    def layout_on(self, cage: str, day: date) -> tuple[str, Layout] | None:
        """The name and description of a cage's layout on a date; None before its first.

        A cage's own layouts are numbered, so that a corrected date or measure keeps its name.
        """
        begun = [entry for entry in self.cages[cage].layouts if entry.since <= day]
        if not begun:
            return None
        entry = max(begun, key=lambda entry: entry.since)
        if entry.name:
            return entry.name, self.layouts[entry.name]
        return f"{cage}.{len(begun)}", Layout.model_validate(entry.model_dump(include={"net_m", "sonar"}))

    def current_layout(self, cage: str) -> tuple[str, Layout]:
        [cage] = self.cage_names(cage)
        if not (layout := self.layout_on(cage, self.today())):
            raise SiteError(f"Every layout of {cage} begins in the future. Correct `since` in site.yaml.")
        return layout

    def cages_sharing(self, cage: str) -> list[str]:
        """All that have its current layout today, itself too."""
        return [each for each in self.cages if self.layout_on(each, self.today()) == self.current_layout(cage)]

    def local_time(self, clock_reading: datetime) -> datetime:
        """The site's wall-clock time for a reading of the sonar's clock."""
        if self.sonar_clock == "local":
            return clock_reading
        return clock_reading.replace(tzinfo=ZoneInfo("UTC")).astimezone(self.timezone).replace(tzinfo=None)

    def date_of(self, local_time: datetime) -> date:
        """The date that a wall-clock time belongs to: that on which its day began."""
        return (local_time - timedelta(hours=self.day_starts_at.hour, minutes=self.day_starts_at.minute)).date()

    def today(self) -> date:
        return self.date_of(datetime.now(self.timezone))
