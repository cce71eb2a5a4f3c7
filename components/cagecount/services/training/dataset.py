"""All that the cages of one layout offer for training."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from cagecount.detector.inference import Detector
from cagecount.errors import CagecountError, NotEnoughDataError
from cagecount.estimator.calibration import Calibration, Estimator
from cagecount.estimator.carrying import can_carry
from cagecount.estimator.features import extract
from cagecount.estimator.levels import MIN_RECORDINGS, hold_out, shortfall
from cagecount.labels import Boxes, Scan
from cagecount.labels.samples import PICTURES, Sample, draw_samples, fingerprint_labels, split_by_recording
from cagecount.model import CageModel
from cagecount.population.conditions import Conditions, setting_differences
from cagecount.population.pooling import MIN_DURATION
from cagecount.progress import track
from cagecount.services.archive import Archive
from cagecount.services.registry import Registry
from cagecount.services.store import open_store
from cagecount.services.store.media import open_media
from cagecount.services.store.records import Stored
from cagecount.site import Site
from cagecount.sonar.canvas import Shape

LabelledFrames = dict[str, Boxes]  # by the store's key of a recording or a picture


class Entry(NamedTuple):
    archive: Archive
    stored: Stored


def draw_frames(site: Site, frames: LabelledFrames, shape: Shape, motion: bool = False) -> list[Sample]:
    store = open_store(site)
    recordings = (open_media(store, key, whole=store.is_local(key)) for key in frames)
    return draw_samples(zip(recordings, frames.values(), strict=True), shape, motion)


class Dataset:
    """For a cage's current layout, at the sonar settings of its latest date."""

    def __init__(self, site: Site, cage: str) -> None:
        self.site, self.cage = site, cage
        open_store(site).refuse_if_moved()
        name, self.layout = site.current_layout(cage)
        self.registry = Registry(site, name)
        archives = [
            Archive(site, each)
            for each, settings in site.cages.items()
            if any(site.layout_on(each, entry.since) == (name, self.layout) for entry in settings.layouts)
        ]
        self.entries = {
            stored.id: Entry(archive, stored)
            for archive in archives
            for stored in archive.unexpired()
            if site.layout_on(archive.cage, archive.date_of(stored)) == (name, self.layout)
        }
        if not self.entries:
            raise NotEnoughDataError(
                f"{cage} has no recordings since its current layout began, so it lacks labels and known counts "
                "to train on. Run `cagecount ingest`, or correct `since` in site.yaml."
            )
        latest = {each: self._latest(each) for each in site.cages_sharing(cage)}
        example = latest[cage] or next(filter(None, latest.values()), next(iter(self.entries.values())))
        self.settings, self.extent = example.stored.settings, example.archive.open(example.stored).extent

        self.sharing = sharing = list(dict.fromkeys(entry.archive for entry in self.entries.values()))
        alike = {stored.id for stored in self._alike(entry.stored for entry in self.entries.values())}
        counts = {key: count for archive in sharing for key, count in archive.known_counts().items() if count}
        self.known = {key: counts[key] for key in sorted(counts.keys() & alike)}
        self._unlike = len(counts.keys() & self.entries.keys() - alike)
        labels = {key: boxes for archive in sharing for key, boxes in archive.labels().items()}
        self.labels = {
            key: labels[key]
            for key in sorted(labels.keys() & self.entries.keys())
            if self.entries[key].stored.settings.keys() == self.settings.keys()  # metres, or else pixels
        } | {key: boxes for key, boxes in labels.items() if key.startswith(PICTURES)}

        # A champion for other settings is no incumbent: it cannot read these recordings.
        champion = self.registry.champion
        applies = champion and champion.model.card.layout == self.layout and not champion.model.objection(self.settings)
        self.incumbent = champion if applies else None
        self._last_recordings = latest

    def _cages_left_behind(self) -> list[str]:
        """Those that share the layout and still record at the champion's settings, which these are not."""
        champion = self.registry.champion
        if not (champion and champion.model.objection(self.settings)):
            return []
        last = self._last_recordings.items()
        return [cage for cage, entry in last if entry and not champion.model.objection(entry.stored.settings)]

    def _latest(self, cage: str) -> Entry | None:
        """A recording of the cage's last date, with the settings that most of them have."""
        own = [entry for entry in self.entries.values() if entry.archive.cage == cage]
        newest = [
            entry for entry in own if entry.archive.date_of(entry.stored) == entry.archive.date_of(own[-1].stored)
        ]

        def alike(entry: Entry) -> int:
            return sum(not setting_differences(other.stored.settings, entry.stored.settings) for other in newest)

        return max(newest, key=alike, default=None)

    def _alike(self, recordings: Iterable[Stored]) -> list[Stored]:
        return [stored for stored in recordings if not setting_differences(stored.settings, self.settings)]

    def split(self) -> tuple[list[str], list[str], set[str]]:
        """The labelled recordings to train and to validate the detector on, and those held out of everything."""
        if cages := self._cages_left_behind():
            raise CagecountError(
                f"{self.cage}'s sonar settings now differ from those of {', '.join(cages)}, which share its model. "
                f"Set the sonar back, or give {self.cage} a layout of its own in site.yaml."
            )
        missing = []
        try:
            split_by_recording(self.labels)
        except NotEnoughDataError as error:
            missing.append(str(error))
        if not self.prior and (message := shortfall(np.array(list(self.known.values())))):
            if self.latest_model and not self.incumbent and len(self.known) < MIN_RECORDINGS:
                message += f" Or {MIN_RECORDINGS} (better 6) at one level may anchor the previous model's curve."
            unlike = f" {self._unlike} more have other sonar settings than the latest recordings."
            missing.append(message + unlike * bool(self._unlike))
        if missing:
            raise NotEnoughDataError("\n".join(missing))
        held_out = self.held_out(self.labels)
        return *split_by_recording({key: own for key, own in self.labels.items() if key not in held_out}), held_out

    def held_out(self, labelled: Collection[str]) -> set[str]:
        if self.prior:  # one recording could judge nothing, and the anchor needs them all
            return set()
        card = self.registry.champion.model.card if self.registry.champion else None
        return hold_out(self.known, card.held_out if card else (), card.used if card else (), labelled)

    def champions(self) -> Iterator[CageModel]:
        """This layout's, and then those of the cage's earlier ones, latest first."""
        site = self.site
        for since in sorted((entry.since for entry in site.cages[self.cage].layouts), reverse=True):
            layout = site.layout_on(self.cage, since) if since <= site.today() else None
            if layout and (champion := Registry(site, layout[0]).champion):
                yield champion.model

    @cached_property
    def prior(self) -> Estimator | None:
        """An earlier model's estimator, if the known counts are too few to calibrate and enough to anchor it."""
        fish = np.array(list(self.known.values()))
        validated = self.incumbent and not self.incumbent.model.card.estimator.carried
        if len(fish) < MIN_RECORDINGS or not shortfall(fish) or validated or not self.latest_model:
            return None
        return earlier if can_carry(earlier := self.latest_model.card.estimator, fish) else None

    @cached_property
    def latest_model(self) -> CageModel | None:
        return next(self.champions(), None)

    def frames(self, keys: Iterable[str]) -> LabelledFrames:
        return {key if key.startswith(PICTURES) else self.entries[key].stored.key: self.labels[key] for key in keys}

    def samples(self, keys: Iterable[str], shape: Shape, motion: bool = False) -> list[Sample]:
        return draw_frames(self.site, self.frames(keys), shape, motion)

    def labels_fingerprint(self, keys: Iterable[str]) -> str:
        return fingerprint_labels({key: self.labels[key] for key in keys})

    def scan(self, key: str, detector: Detector) -> Scan:
        return self.entries[key].archive.scan(self.entries[key].stored, detector)

    def calibration(self, keys: Iterable[str], detector: Detector) -> tuple[Calibration, Conditions]:
        """Of those recordings in which the sonar could see for long enough."""
        scans = {key: self.scan(key, detector) for key in track(sorted(keys), "Detecting in calibration recordings")}
        conditions = Conditions.of([scan for scan in scans.values() if len(scan.times_s)])
        scans = {key: conditions.sighted(scan) for key, scan in scans.items()}
        shortest = MIN_DURATION * np.median([scan.duration_s for scan in scans.values()])
        scans = {key: scan for key, scan in scans.items() if scan.duration_s > shortest}
        fish = np.array([self.known[key] for key in scans], float)
        too_few = len(fish) < MIN_RECORDINGS and f"At least {MIN_RECORDINGS} must be usable."
        if message := too_few if self.prior else shortfall(fish, spare=1):
            raise NotEnoughDataError(f"Some calibration recordings are blank or too short. {message}")
        nights = [
            f"{archive.cage} {archive.date_of(stored)}" for archive, stored in map(self.entries.__getitem__, scans)
        ]
        return Calibration(pd.DataFrame(map(extract, scans.values())), fish, np.array(nights)), conditions
