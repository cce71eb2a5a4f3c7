"""One cage's part of the store. docs/formats.md lists the keys."""

import datetime as dt
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from cagecount.errors import CagecountError, DamagedError, ExpiredError, LockLostError, RecordingError
from cagecount.labels import Boxes, Scan
from cagecount.labels.known_counts import KnownCount
from cagecount.labels.samples import PICTURES, fingerprint_labels
from cagecount.labels.versions import replay
from cagecount.population.alerts import Alert
from cagecount.population.diary import Event
from cagecount.population.estimate import Estimate
from cagecount.population.trend import follow
from cagecount.services.store import open_store, parquet
from cagecount.services.store.media import open_media
from cagecount.services.store.records import CountImport, EventImport, Pointer, Stored
from cagecount.services.store.seal import seal_json
from cagecount.services.store.shelf import Shelf
from cagecount.site import Site, key_part
from cagecount.sonar import Recording
from cagecount.tables import Row

if TYPE_CHECKING:
    from cagecount.detector.inference import Detector

SETTLED = "settled"

log = logging.getLogger("cagecount")


class Archive:
    """Imports and estimates are only ever added: where two speak of the same thing, the later holds."""

    def __init__(self, site: Site, cage: str) -> None:
        [self.cage] = site.cage_names(cage)
        self.site, self.store, self.lock_name = site, open_store(site), f"cage-{key_part(cage)}"
        self.shelf = Shelf(self.store, f"cages/{key_part(cage)}")
        self._damaged = set[str]()

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held while the cage is changed."""
        try:
            with self.store.lock(self.lock_name), self.shelf.exclusive():
                self.store.refuse_if_moved()
                yield
        except LockLostError:  # another machine may have added what this one has not seen
            self.unsettle()
            raise

    def write(self, name: str, record: BaseModel) -> None:
        self.unsettle()
        self.shelf.write(name, record)

    def append(self, folder: str, record: BaseModel) -> None:
        self.unsettle()
        self.shelf.append(f"{folder}/", 6, seal_json(record.model_dump_json()))

    def unsettle(self) -> None:
        self.shelf.delete(SETTLED)

    # Recordings

    def every_recording(self) -> list[Stored]:
        return self.shelf.all("recordings", Stored)

    def stored(self, recording: str) -> Stored:
        return self.shelf.read(f"recordings/{recording}", Stored)

    def _marked(self, folder: str) -> set[str]:
        return {name.partition("/")[2] for name in self.shelf.names(folder)}

    def withdrawn(self) -> set[str]:
        return self._marked("withdrawn")

    def expired(self) -> set[str]:
        return self._marked("expired")

    def kept(self) -> set[str]:
        return self._marked("kept")

    def keep(self, recordings: Iterable[str]) -> None:
        """From ever expiring."""
        for key in set(recordings) - self.kept():
            self.shelf.write(f"kept/{key}", Pointer(recording=key))

    def successors(self) -> dict[str, Stored]:
        """By id, the recording that stands for each: a cut-off copy yields to its whole self, under any name."""
        withdrawn = self.withdrawn()
        every = [each for each in self.every_recording() if each.id not in withdrawn]
        by_name, by_opening, successors = dict[object, Stored](), dict[str, Stored](), dict[str, Stored]()
        for each in sorted(every, key=lambda each: (each.frames, each.id), reverse=True):
            twin = by_opening.setdefault(each.opening or each.id, each)
            whole = successors[twin.id] if twin.frames > each.frames else each
            successors[each.id] = by_name.setdefault((each.name, each.start), whole)
        return successors

    def recordings(self) -> list[Stored]:
        in_use = {each.id: each for each in self.successors().values()}
        return sorted(in_use.values(), key=lambda each: (each.start, each.name))

    def unexpired(self) -> list[Stored]:
        expired = self.expired()
        return [each for each in self.recordings() if each.id not in expired]

    def nameable(self) -> list[Stored]:
        """Those in use, and withdrawn ones of other names: a file that still lists them is no mistake."""
        in_use = self.recordings()
        names = {each.name for each in in_use}
        return in_use + [each for each in self.every_recording() if each.name not in names]

    def find(self, name: str, among: Sequence[Stored]) -> Stored:
        """By file name, with any folder, letter case or suffix, or by the start of its id."""
        wanted = PureWindowsPath(name).name.casefold()
        found = [each for each in among if each.name.casefold() == wanted] or [
            each
            for each in among
            if each.name.casefold().rpartition(".")[0] == wanted or (len(wanted) >= 8 and each.id.startswith(wanted))
        ]
        if not found:
            raise CagecountError(f"{self.cage} has no recording '{name}'. `cagecount recordings` lists those ingested.")
        if len(found) > 1:
            choices = ", ".join(f"{each.id[:12]} ({each.start})" for each in found)
            raise CagecountError(f"Several recordings are called '{name}'. Give one's id instead: {choices}.")
        return found[0]

    def named_in(self, row: Row, among: Sequence[Stored]) -> Stored:
        try:
            return self.find(row.text("recording"), among)
        except CagecountError as error:
            raise row.error(str(error)) from error

    def open(self, stored: Stored, whole: bool = False) -> Recording:
        """Ask for it `whole` if most of its frames will be drawn."""
        try:
            return open_media(self.store, stored.key, whole)
        except (DamagedError, RecordingError, FileNotFoundError) as error:
            if stored.id in self.expired():
                raise ExpiredError(f"{stored.name} has expired under `keep_recordings_days`.") from None
            self.forget_sources(stored.id)
            raise self.store.damaged(stored.key) from error

    def forget_sources(self, recording: str) -> None:
        """So that the next ingest copies it again, if its file is still there."""
        for name, pointer in self.shelf.undamaged("sources", Pointer).items():
            if pointer.recording == recording:
                self.shelf.delete(name)

    def withdraw(self, stored: Stored) -> None:
        for key, successor in self.successors().items():
            if successor.id == stored.id:
                self.write(f"withdrawn/{key}", Pointer(recording=key))

    def date_of(self, stored: Stored) -> dt.date:
        return self.site.date_of(stored.start)

    # What people know

    def add_counts(self, counts: Sequence[KnownCount]) -> None:
        if any(each.count is None for each in counts):  # a withdrawn count may yet be corrected
            self.keep(self.known_counts())
        self.append("counts", CountImport(counts=list(counts)))

    def known_counts(self) -> dict[str, int]:
        successors, known, withdrawn = self.successors(), dict[str, int](), set[tuple[str, int | None]]()
        expired = self.expired()
        for entry in (entry for each in self.shelf.all("counts", CountImport) for entry in each.counts):
            for key in entry.covers(successors) - expired:
                if entry.count is None and entry.period:
                    known.pop(key, None)
                elif entry.count is None:
                    withdrawn.add((key, known.pop(key, None)))
                elif (key, entry.count) not in withdrawn:  # importing the same file again does not bring it back
                    known[key] = entry.count
        return known

    def _label_versions(self) -> Iterator[tuple[dict[str, Boxes], str | None]]:
        """Each import, and each pull with its project."""
        return map(self.read_labels, self.shelf.names("labels"))

    def read_labels(self, name: str) -> tuple[dict[str, Boxes], str | None]:
        try:
            return parquet.load_labels(self.store.get(key := self.shelf.key(name, ".parquet")))
        except ValueError as error:
            raise self.store.damaged(key) from error

    def add_labels(self, labels: Mapping[str, Boxes], project: str | None = None) -> int:
        """Returns the version of the cage's labels. A pull that finds its project unchanged makes no new one."""
        if project:
            before = {source: own for own, source in self._label_versions()}.get(project, {})
            if fingerprint_labels(before) == fingerprint_labels(labels):
                return self.labels_version()
        return self.shelf.append("labels/", 6, parquet.dump_labels(labels, project), ".parquet")

    def labels_version(self) -> int:
        return len(self.shelf.names("labels"))

    def labels(self) -> dict[str, Boxes]:
        """By the id of a recording in use, or by the key of a picture."""
        successors, frames = self.successors(), defaultdict[str, dict](dict)
        for key, frame, rows in replay(self._label_versions()):
            if key in successors or key.startswith(PICTURES):
                frames[successors[key].id if key in successors else key][frame] = rows
        return {key: Boxes.from_frames(rows) for key, rows in frames.items()}

    def add_events(self, file: str, events: Sequence[Event], replaces_all: bool = False) -> None:
        self.append("events", EventImport(file=file, events=list(events), replaces_all=replaces_all))

    def diary(self) -> list[Event]:
        """An import replaces events of the same date and kind, and what its file said before of the dates it spans."""
        kept: list[tuple[str, Event]] = []
        for each in self.shelf.all("events", EventImport):
            keys = {(event.date, event.kind) for event in each.events}
            first, last = min(keys)[0], max(keys)[0]
            kept = [
                (file, event)
                for file, event in ([] if each.replaces_all else kept)
                if (event.date, event.kind) not in keys and not (file == each.file and first <= event.date <= last)
            ] + [(each.file, event) for event in each.events]
        return sorted((event for _, event in kept), key=lambda event: event.date)

    # What cagecount found

    def scan_key(self, recording: str, detector: str) -> str:
        return f"detections/{detector}/{recording}.parquet"

    def cached_scan(self, recording: str, detector: str) -> Scan | None:
        with suppress(FileNotFoundError, ValueError, DamagedError):  # a damaged one is made again
            return parquet.load_scan(self.store.get(self.scan_key(recording, detector)))
        return None

    def scan(self, stored: Stored, detector: "Detector") -> Scan:
        """The detector's output, computed once."""
        if scan := self.cached_scan(stored.id, detector.fingerprint):
            return scan
        scan = detector.scan(self.open(stored, whole=True))
        self.store.put(self.scan_key(stored.id, detector.fingerprint), parquet.dump_scan(scan))
        return scan

    def add_estimate(self, estimate: Estimate) -> None:
        self.unsettle()
        self.shelf.append(f"estimates/{estimate.date}_", 4, seal_json(estimate.model_dump_json()))

    def estimates(self) -> list[Estimate]:
        """Each date's latest revision, in date order. A date whose record is damaged is left to be scored again."""
        latest = {name.rpartition("_")[0]: name for name in self.shelf.names("estimates")}
        undamaged = self.shelf.undamaged("estimates", Estimate, list(latest.values()))
        for name in {*latest.values()} - undamaged.keys() - self._damaged:
            log.warning("%s is damaged. The next estimate scores that date again.", self.shelf.key(name))
            self._damaged.add(name)
            self.unsettle()
        today = self.site.today()  # a clock that ran ahead may have found later days without recordings
        return [each for each in undamaged.values() if not each.void and (each.readings or each.date <= today)]

    def history(self) -> list[dict[str, Any]]:
        estimates = self.estimates()
        trend = follow(estimates, self.diary()).population
        return [estimate.row(trend.get(estimate.date)) for estimate in estimates]

    def put_alert(self, alert: Alert) -> None:
        self.write(f"alerts/{alert.date}_{alert.kind}", alert)

    def alerts(self) -> list[Alert]:
        """A damaged one is raised again: better twice than never."""
        return list(self.shelf.undamaged("alerts", Alert).values())
