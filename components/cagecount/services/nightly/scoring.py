"""What becomes of a date: its model, its readings and their pooling."""

import datetime as dt
from collections.abc import Mapping, Sequence
from functools import partial
from operator import gt, lt
from typing import TYPE_CHECKING, Any

from cagecount.errors import ExpiredError, ServiceError
from cagecount.population.diary import growth
from cagecount.population.estimate import Estimate, Fault, Pooled, Reading, refusal
from cagecount.services.archive import Archive
from cagecount.services.store.records import Expired, Stored
from cagecount.services.workers import Job
from cagecount.site import Site

if TYPE_CHECKING:
    from cagecount.model import CageModel
    from cagecount.services.registry import Registry, Versioned


def _detect(cage: str, stored: Stored, layout: Any, version: Any, site: Site) -> None:
    from cagecount.services.registry import Registry

    Archive(site, cage).scan(stored, Registry(site, layout).load(version).detector)


def _planned(blank: Estimate, layout: str, versioned: "Versioned") -> tuple[Estimate, "CageModel"]:
    version, model = versioned
    update = {"layout": layout, "geometry": model.card.layout, "model_version": version}
    return blank.model_copy(update=update | {"detector": model.detector.fingerprint}), model


class Scorer:
    def __init__(self, archive: Archive) -> None:
        self.archive, self._registries = archive, dict[str, "Registry"]()
        self._outage: ServiceError | None = None

    def _registry(self, layout: str) -> "Registry":
        """A dead server is waited for once, not for each date."""
        from cagecount.services.registry import Registry

        if layout not in self._registries:
            if self._outage:
                raise self._outage
            try:
                self._registries[layout] = Registry(self.archive.site, layout)
            except ServiceError as error:
                self._outage = error
                raise
        return self._registries[layout]

    def jobs(self, dates: Mapping[dt.date, Sequence[Stored]]) -> list[Job]:
        """The detections that these dates still lack."""
        archive, jobs = self.archive, list[Job]()
        for date, recordings in dates.items():
            plan, model = self.plan(date, recordings)
            jobs += [
                partial(_detect, archive.cage, stored, plan.layout, plan.model_version)
                for stored in recordings
                if model
                and not model.objection(stored.settings)
                and not archive.store.exists(archive.scan_key(stored.id, model.detector.fingerprint))
            ]
        return jobs

    def unscored(self, date: dt.date, recordings: Sequence[Stored], status: Fault, reason: str = "") -> Estimate:
        unread = [Reading(recording=stored.id, name=stored.name) for stored in recordings]
        return Estimate(cage=self.archive.cage, date=date, status=status, reason=reason, readings=unread)

    def plan(self, date: dt.date, recordings: Sequence[Stored]) -> tuple[Estimate, "CageModel | None"]:
        """The model for a date, and the estimate as it stands if there is none."""
        site, cage = self.archive.site, self.archive.cage
        blank = self.unscored(date, recordings, "needs_retraining")
        if not recordings:
            void = date in map(self.archive.date_of, self.archive.recordings())
            return blank.model_copy(update={"status": "no_data", "reason": "nothing was recorded", "void": void}), None
        if earlier := self._before_expiry(recordings):
            return _planned(blank, *earlier)
        if not (found := site.layout_on(cage, date)):
            reason = "the date is before the cage's first layout; correct `since` in site.yaml"
            return blank.model_copy(update={"reason": reason}), None
        name, layout = found
        if not (champion := self._registry(name).champion):
            return blank.model_copy(update={"layout": name, "reason": self._untrained(date)}), None
        if differences := layout.differences(champion.model.card.layout):
            reason = f"the layout differs from the model's: {', '.join(differences)}"
            return blank.model_copy(update={"layout": name, "reason": reason}), None
        return _planned(blank, name, champion)

    def _before_expiry(self, recordings: Sequence[Stored]) -> tuple[str, "Versioned"] | None:
        """Of expired recordings only one model's detections are left, so their date stays with that model."""
        for key in self.archive.expired().intersection(each.id for each in recordings):
            record = self.archive.shelf.find(f"expired/{key}", Expired)
            if record and record.layout and record.model_version:
                return record.layout, self._registry(record.layout).versioned(record.model_version)
        return None

    def neighbours(self, estimate: Estimate) -> dict[int, "CageModel"]:
        """The layout's other models that gave the nearest numbers before and after this date."""
        numbered = [each for each in self.archive.estimates() if each.population is not None]
        before, after = ([each for each in numbered if order(each.date, estimate.date)] for order in (lt, gt))
        models = {each.model for each in before[-1:] + after[:1]} - {estimate.model}
        versions = {version for layout, version in models if layout == estimate.layout}
        registry = self._registry(str(estimate.layout))
        existing = registry.numbers() if versions else []
        return {version: registry.versioned(version).model for version in existing if version in versions}

    def _untrained(self, date: dt.date) -> str:
        site, cage = self.archive.site, self.archive.cage
        since = max(entry.since for entry in site.cages[cage].layouts if entry.since <= date)
        now, before = site.layout_on(cage, since), site.layout_on(cage, since - dt.timedelta(1))
        if not (now and before):
            return "there is no model yet"
        return f"the layout of {since} has no model yet: {', '.join(now[1].differences(before[1])) or 'it is new'}"

    def read(self, model: "CageModel", stored: Stored) -> Reading:
        detect = partial(self.archive.scan, stored, model.detector)
        try:
            return model.read(stored.id, stored.name, stored.settings, detect)
        except ExpiredError:
            return refusal(stored.id, stored.name, "no_data", "it has expired")

    def pool(self, model: "CageModel", date: dt.date, readings: Sequence[Reading]) -> Pooled:
        from cagecount.population.pooling import pool

        site = self.archive.site
        diaries = {cage: Archive(site, cage).diary() for cage in dict(model.card.calibrated_on) if cage in site.cages}
        calibrated = [(diaries[cage], day) for cage, day in model.card.calibrated_on if cage in diaries]
        return pool(readings, model.card.estimator, growth(self.archive.diary(), date, calibrated))
