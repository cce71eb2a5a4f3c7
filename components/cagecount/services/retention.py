"""Deleting raw recordings that the site no longer wants. Their records, detections and estimates stay."""

import datetime as dt

from cagecount.services.archive import Archive
from cagecount.services.media import delete_media
from cagecount.services.records import Expired, Pushed
from cagecount.services.scoring import pending


def expire(archive: Archive) -> int:
    """Returns how many were deleted. The caller holds the cage's lock."""
    if (days := archive.site.keep_recordings_days) is None:
        return 0
    last_day = archive.site.today() - dt.timedelta(days + 1)
    successors, present = archive.successors(), set(archive.store.keys("recordings"))
    old = [
        stored
        for stored in archive.every_recording()
        if stored.key in present
        and (whole := successors.get(stored.id))
        and max(archive.date_of(whole), whole.ingested or dt.date.min) <= last_day
    ]
    if not old:
        return 0
    pushed = {key for each in archive.shelf.all("pushed", Pushed) for key in each.frames if key in successors}
    needed = {*archive.known_counts(), *archive.labels(), *(successors[key].id for key in pushed)}
    waiting, deleted = pending(archive), 0
    scored = {each.date: each for each in archive.estimates() if each.date not in waiting}
    for stored in old:
        whole = successors[stored.id]
        if whole.id not in needed and (estimate := scored.get(archive.date_of(whole))):
            record = Expired(recording=stored.id, layout=estimate.layout, model_version=estimate.model_version)
            archive.shelf.write(f"expired/{stored.id}", record)
            delete_media(archive.store, stored.key)
            deleted += 1
    return deleted
