"""One cage's part of the store. docs/formats.md lists the keys."""

import datetime as dt
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any, TypeVar

from filelock import BaseFileLock, FileLock
from pydantic import BaseModel, ValidationError

from cagecount.errors import CagecountError, NewerFormatError
from cagecount.labels import Boxes, Scan
from cagecount.labels.known_counts import KnownCount
from cagecount.population.alerts import Alert
from cagecount.population.diary import Event
from cagecount.population.estimate import Estimate
from cagecount.population.trend import follow
from cagecount.services import parquet
from cagecount.services.records import CountImport, EventImport, Pointer, Stored
from cagecount.services.store import FolderStore, key_part
from cagecount.site import Site
from cagecount.sonar import Recording, open_recording

if TYPE_CHECKING:
    from cagecount.detector.inference import Detector

AnyRecord = TypeVar("AnyRecord", bound=BaseModel)


class Archive:
    """Imports and estimates are only ever added: where two speak of the same thing, the later holds."""

    def __init__(self, site: Site, cage: str) -> None:
        [self.cage] = site.cage_names(cage)
        self.site, self.store = site, FolderStore(site.folder / site.store)
        self._prefix, self._cache = f"cages/{key_part(cage)}", dict[str, Any]()

    def lock(self) -> BaseFileLock:
        """Held while the cage is changed. It dies with its process."""
        return FileLock(self.site.work_path("locks", f"cage-{key_part(self.cage)}"))

    def has(self, name: str) -> bool:
        return self.store.exists(f"{self._prefix}/{name}.json")

    def read(self, name: str, kind: type[AnyRecord]) -> AnyRecord:
        if name not in self._cache:
            content = self.store.get(key := f"{self._prefix}/{name}.json")
            try:
                self._cache[name] = kind.model_validate_json(content)
            except ValidationError as error:
                if error.errors()[0]["loc"] == ("format",):
                    raise NewerFormatError from error
                raise CagecountError(f"{self.store.path(key)} is damaged. Restore it from a backup.") from error
        return self._cache[name]

    def write(self, name: str, record: BaseModel) -> None:
        self.store.put(f"{self._prefix}/{name}.json", record.model_dump_json().encode())
        self._cache.pop(name, None)

    def _names(self, folder: str) -> list[str]:
        keys = self.store.keys(f"{self._prefix}/{folder}")
        return [key.removeprefix(f"{self._prefix}/").rpartition(".")[0] for key in keys]

    def _all(self, folder: str, kind: type[AnyRecord]) -> list[AnyRecord]:
        return [self.read(name, kind) for name in self._names(folder)]

    def _next(self, folder: str) -> str:
        return f"{folder}/{len(self._names(folder)) + 1:06}"

    # Recordings

    def _successors(self) -> dict[str, Stored]:
        """By id, the recording that stands for each: a file caught in mid-copy yields to its whole self."""
        withdrawn = {pointer.recording for pointer in self._all("withdrawn", Pointer)}
        every = [each for each in self._all("recordings", Stored) if each.id not in withdrawn]
        longest = {(each.name, each.start): each for each in sorted(every, key=lambda each: each.frames)}
        return {each.id: longest[each.name, each.start] for each in every}

    def recordings(self) -> list[Stored]:
        in_use = {each.id: each for each in self._successors().values()}
        return sorted(in_use.values(), key=lambda each: (each.start, each.name))

    def nameable(self) -> list[Stored]:
        """Those in use, and withdrawn ones of other names: a file that still lists them is no mistake."""
        in_use = self.recordings()
        names = {each.name for each in in_use}
        return in_use + [each for each in self._all("recordings", Stored) if each.name not in names]

    def find(self, name: str, among: Sequence[Stored]) -> Stored:
        """By file name, with any folder, letter case or suffix, or by the start of its id."""
        wanted = PureWindowsPath(name).name.casefold()
        found = [each for each in among if each.name.casefold() == wanted] or [
            each
            for each in among
            if each.name.casefold().rpartition(".")[0] == wanted or (len(wanted) >= 8 and each.id.startswith(wanted))
        ]
        if not found:
            raise CagecountError(f"{self.cage} has no recording '{name}'. Ingest it first, or check the name.")
        if len(found) > 1:
            choices = ", ".join(f"{each.id[:12]} ({each.start})" for each in found)
            raise CagecountError(f"Several recordings are called '{name}'. Give one's id instead: {choices}.")
        return found[0]

    def path_of(self, stored: Stored) -> Path:
        return self.store.path(f"recordings/{stored.id}{stored.suffix}")

    def open(self, stored: Stored) -> Recording:
        return open_recording(self.path_of(stored))

    def withdraw(self, stored: Stored) -> None:
        for key, successor in self._successors().items():
            if successor.id == stored.id:
                self.write(f"withdrawn/{key}", Pointer(recording=key))

    def date_of(self, stored: Stored) -> dt.date:
        return self.site.date_of(stored.start)

    # What people know

    def add_counts(self, counts: Sequence[KnownCount]) -> None:
        self.write(self._next("counts"), CountImport(counts=list(counts)))

    def known_counts(self) -> dict[str, int]:
        successors, known, withdrawn = self._successors(), dict[str, int](), set[tuple[str, int | None]]()
        for entry in (entry for each in self._all("counts", CountImport) for entry in each.counts):
            for key in {stored.id for key, stored in successors.items() if entry.covers(key, stored.start)}:
                if entry.count is None:
                    withdrawn.add((key, known.pop(key, None)))
                elif (key, entry.count) not in withdrawn:  # importing the same file again does not bring it back
                    known[key] = entry.count
        return known

    def add_labels(self, labels: Mapping[str, Boxes]) -> None:
        self.store.put(f"{self._prefix}/{self._next('labels')}.parquet", parquet.dump_labels(labels))

    def labels(self) -> dict[str, Boxes]:
        successors, frames = self._successors(), defaultdict[str, dict](dict)
        for key in self.store.keys(f"{self._prefix}/labels"):
            for recording, boxes in parquet.load_labels(self.store.get(key)).items():
                if recording in successors:
                    frames[successors[recording].id] |= boxes.by_frame()
        return {recording: Boxes.from_frames(rows) for recording, rows in frames.items()}

    def add_events(self, file: str, events: Sequence[Event], replaces_all: bool = False) -> None:
        self.write(self._next("events"), EventImport(file=file, events=list(events), replaces_all=replaces_all))

    def diary(self) -> list[Event]:
        """An import replaces events of the same date and kind, and what its file said before of the dates it spans."""
        kept: list[tuple[str, Event]] = []
        for each in self._all("events", EventImport):
            keys = {(event.date, event.kind) for event in each.events}
            first, last = min(keys)[0], max(keys)[0]
            kept = [
                (file, event)
                for file, event in ([] if each.replaces_all else kept)
                if (event.date, event.kind) not in keys and not (file == each.file and first <= event.date <= last)
            ] + [(each.file, event) for event in each.events]
        return sorted((event for _, event in kept), key=lambda event: event.date)

    # What cagecount found

    def cached_scan(self, recording: str, detector: str) -> Scan | None:
        key = f"detections/{detector}/{recording}.parquet"
        return parquet.load_scan(self.store.get(key)) if self.store.exists(key) else None

    def scan(self, stored: Stored, detector: "Detector") -> Scan:
        """The detector's output, computed once."""
        if scan := self.cached_scan(stored.id, detector.fingerprint):
            return scan
        scan = detector.scan(self.open(stored))
        self.store.put(f"detections/{detector.fingerprint}/{stored.id}.parquet", parquet.dump_scan(scan))
        return scan

    def add_estimate(self, estimate: Estimate) -> None:
        revision = 1
        while self.has(name := f"estimates/{estimate.date}_{revision:04}"):
            revision += 1
        self.write(name, estimate)

    def estimates(self) -> list[Estimate]:
        """Each date's latest revision, in date order."""
        latest = {name.rpartition("_")[0]: name for name in self._names("estimates")}
        return [estimate for name in latest.values() if not (estimate := self.read(name, Estimate)).void]

    def history(self) -> list[dict[str, Any]]:
        estimates = self.estimates()
        trend = follow(estimates, self.diary()).population
        return [estimate.row(trend.get(estimate.date)) for estimate in estimates]

    def put_alert(self, alert: Alert) -> None:
        self.write(f"alerts/{alert.date}_{alert.kind}", alert)

    def alerts(self) -> list[Alert]:
        return self._all("alerts", Alert)
