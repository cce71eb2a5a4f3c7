"""Which dates of a cage are waiting to be scored."""

import datetime as dt
from collections import defaultdict
from collections.abc import Sequence

from cagecount.fingerprint import fingerprint
from cagecount.population.estimate import Estimate
from cagecount.services.archive import SETTLED, Archive
from cagecount.services.store.records import Settled, Stored, Watch

UNSCORED = ("needs_retraining", "failed")  # such a date is tried again by every run


def pending(archive: Archive, rescore_from: dt.date | None = None) -> dict[dt.date, list[Stored]]:
    """By date, the recordings to pool. Those with a known count are calibration data."""
    known, recordings = archive.known_counts(), archive.recordings()
    latest = {estimate.date: estimate for estimate in archive.estimates()}
    dates = defaultdict[dt.date, list[Stored]](list, {date: [] for date in latest})
    for stored in recordings:
        if stored.id not in known:
            dates[archive.date_of(stored)].append(stored)
    if watched := archive.shelf.find("watch", Watch):
        since, recorded = watched.since, set(map(archive.date_of, recordings))
        for days in range((archive.site.today() - since).days):
            if (date := since + dt.timedelta(days)) not in recorded:
                dates.setdefault(date, [])
    return {
        date: dates[date]
        for date in sorted(dates)
        if date >= (rescore_from or dt.date.max) or not _stands(archive, latest.get(date), dates[date])
    }


def is_settled(archive: Archive) -> bool:
    """One read that spares looking through a cage's whole past."""
    settled = archive.shelf.find(SETTLED, Settled)
    return bool(settled and settled.settings == _settings(archive) and settled.day in (None, archive.site.today()))


def settle(archive: Archive) -> None:
    """Once nothing is pending and every alert is out. The caller holds the cage's lock."""
    day = archive.site.today() if archive.shelf.has("watch") else None
    if not pending(archive) and all(all(alert.delivered.values()) for alert in archive.alerts()):
        archive.shelf.write(SETTLED, Settled(settings=_settings(archive), day=day))


def _settings(archive: Archive) -> str:
    site = archive.site
    layouts = [(entry.since, site.layout_on(archive.cage, entry.since)) for entry in site.cages[archive.cage].layouts]
    return fingerprint(layouts, site.day_starts_at, site.timezone.key)


def watch(archive: Archive) -> None:
    """From the schedule's first run on, a finished day without recordings is a fault."""
    if not archive.shelf.find("watch", Watch):
        today, recorded = archive.site.today(), set(map(archive.date_of, archive.recordings()))
        archive.write("watch", Watch(since=today if today in recorded else today - dt.timedelta(1)))


def _stands(archive: Archive, estimate: Estimate | None, recordings: Sequence[Stored]) -> bool:
    if estimate is None or estimate.status in UNSCORED:
        return False
    name, geometry = archive.site.layout_on(archive.cage, estimate.date) or (None, None)
    same_recordings = {each.recording for each in estimate.readings} == {each.id for each in recordings}
    same_layout = not recordings or estimate.layout == name or estimate.geometry == geometry
    can_stay = same_layout or not archive.expired().isdisjoint(each.id for each in recordings)
    return same_recordings and can_stay and all(each.fault != "failed" for each in estimate.readings)
