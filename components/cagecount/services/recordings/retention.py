"""Deleting raw recordings that the site no longer wants. Their records, detections and estimates stay."""

import datetime as dt

from cagecount.services.archive import Archive
from cagecount.services.nightly.schedule import pending
from cagecount.services.store import Store
from cagecount.services.store.media import index_key
from cagecount.services.store.records import Expired, Pushed, Stored
from cagecount.services.store.shelf import Shelf


def discard_unless_wanted(store: Store, stored: Stored) -> bool:
    """Its content. Any cage may want it: also one that has left the site file."""
    shelves = [Shelf(store, prefix) for prefix in store.folders("cages")]
    holders = [shelf for shelf in shelves if shelf.has(f"recordings/{stored.id}")]
    unexpired = [shelf for shelf in holders if not shelf.has(f"expired/{stored.id}")]
    if unexpired and (unexpired == holders or not all(shelf.has(f"withdrawn/{stored.id}") for shelf in unexpired)):
        return False
    store.delete(index_key(stored.key))
    store.delete(stored.key)
    return True


def expire(archive: Archive) -> int:
    """Returns how many were deleted. The caller holds the cage's lock."""
    if (days := archive.site.keep_recordings_days) is None:
        return 0
    newest = max(map(archive.date_of, archive.recordings()), default=archive.site.today())
    last_day = min(archive.site.today(), newest) - dt.timedelta(days + 1)  # one clock that runs ahead deletes nothing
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
    kept = archive.kept().union(*(each.frames for each in archive.shelf.all("pushed", Pushed)))
    needed = {*archive.known_counts(), *archive.labels(), *(successors[key].id for key in kept & successors.keys())}
    waiting, deleted = pending(archive), 0
    scored = {each.date: each for each in archive.estimates() if each.date not in waiting}
    for stored in old:
        whole = successors[stored.id]
        if whole.id not in needed and (estimate := scored.get(archive.date_of(whole))):
            record = Expired(recording=stored.id, layout=estimate.layout, model_version=estimate.model_version)
            archive.shelf.write(f"expired/{stored.id}", record)
            deleted += discard_unless_wanted(archive.store, stored)
    return deleted
