"""Flows that put things into the store, or take them out of use."""

import datetime as dt
import logging
from collections import Counter
from pathlib import Path
from typing import Any

from prefect import flow

from cagecount.errors import CagecountError, DamagedError
from cagecount.labels.known_counts import KnownCount, read_counts
from cagecount.population.diary import read_events
from cagecount.progress import track
from cagecount.services.archive import Archive
from cagecount.services.recordings import intake, retention
from cagecount.services.recordings.intake import Intake
from cagecount.services.recordings.sources import find_sources
from cagecount.services.store import is_s3, reach_store
from cagecount.site import load_site
from cagecount_flows.tasks import step

log = logging.getLogger("cagecount")
take_in = step("ingest recording", intake.take_in)


@flow
def ingest(
    site: Path, cage: str | None = None, paths: list[str | Path] | None = None, known_count: int | None = None
) -> list[Intake]:
    """Files, folders or S3 prefixes, or else each cage's inbox, into the store. A bad file stops no other."""
    settings, results = load_site(site), []
    if cage is None and (paths or known_count is not None):
        raise CagecountError("Paths and a known count need a cage. Name it: `cagecount ingest CAGE PATH`.")
    reach_store(settings)
    for name in settings.cage_names(cage):
        if not (paths or settings.cages[name].inbox) and cage:
            raise CagecountError(f"{cage} has no inbox. Name files to ingest, or set `inbox` in site.yaml.")
        with (archive := Archive(settings, name)).lock():
            try:
                results += _ingest_cage(archive, paths, known_count)
            finally:  # also on a full disk, for the next run's sake
                _expire(archive)
    reach_store(settings)  # notes that a new store is now in use
    return results


def _expire(archive: Archive) -> None:
    try:
        if deleted := retention.expire(archive):
            log.info("%s: %d recordings have expired under `keep_recordings_days`.", archive.cage, deleted)
    except DamagedError as error:
        log.warning("%s: no recording expires until this is put right. %s", archive.cage, error)


def _ingest_cage(archive: Archive, paths: list[str | Path] | None, known_count: int | None) -> list[Intake]:
    site, cage = archive.site, archive.site.cages[archive.cage]
    inbox = [cage.inbox if is_s3(cage.inbox) else site.folder / cage.inbox] if cage.inbox else []
    taken = intake.remembered(archive, sources := find_sources(site, paths or inbox))
    cleared = 0
    # Those that are in already go first: clearing them may make the room for the others.
    for source in track(sorted(sources, key=lambda each: each not in taken), f"Ingesting into {archive.cage}"):
        taken[source] = taken.get(source) or take_in(archive, source, known_count)
        if cage.clear_inbox and not paths and isinstance(source, Path):
            try:
                cleared += intake.clear(archive, source, taken[source])
            except OSError as error:
                taken[source].problems.append(f"it stays in the inbox: {error.strerror}")
    if cleared:
        log.info("%s: %d files were cleared from the inbox.", archive.cage, cleared)
    results = [taken[source] for source in sources]
    if known_count is not None:
        # An inbox keeps earlier nights' files, which a count given today does not describe.
        earlier = [each.recording for each in results if paths and each.status == "known"]
        if not earlier and all(each.status == "known" for each in results):
            raise CagecountError("No new recording is there to take the count. Name the files that it is for.")
        if earlier:
            _add_counts(archive, [KnownCount(recording=key, count=known_count) for key in earlier])
    return results


def _add_counts(archive: Archive, counts: list[KnownCount]) -> None:
    """And say what that has changed, and where it has not taken."""
    before, successors = archive.known_counts(), archive.successors()
    archive.add_counts(counts)
    after, covered = archive.known_counts(), {key for each in counts for key in each.covers(successors)}
    changes = Counter((before.get(key), after[key]) for key in covered & after.keys() if before.get(key) != after[key])
    for (old, new), recordings in sorted(changes.items(), key=lambda change: change[0][1]):
        log.info("Known count %d, %s: %d recordings.", new, "new" if old is None else f"which was {old}", recordings)
    for key in sorted(covered - after.keys()):
        log.warning("%s takes no count: it has expired, or that count was withdrawn.", successors[key].name)


@flow
def import_counts(site: Path, cage: str, file: Path) -> dict[str, Any]:
    archive = Archive(load_site(site), cage)
    with archive.lock():
        recordings = archive.nameable()
        counts = read_counts(file, lambda row: archive.named_in(row, recordings).id, archive.site.day_starts_at)
        _add_counts(archive, counts)
        return {"cage": cage, "rows": len(counts), "recordings_with_known_count": len(archive.known_counts())}


@flow
def withdraw_counts(site: Path, cage: str, first: dt.date, last: dt.date) -> dict[str, Any]:
    """Of every recording on these dates, and of those that arrive for them later."""
    if first > last:
        raise CagecountError("The period ends before it begins.")
    archive = Archive(load_site(site), cage)
    start, end = (dt.datetime.combine(day, archive.site.day_starts_at) for day in (first, last))
    with archive.lock():
        before = archive.known_counts()
        archive.add_counts([KnownCount(period=(start, end + dt.timedelta(hours=24, seconds=-1)), count=None)])
        return {"cage": cage, "withdrawn": len(before) - len(archive.known_counts())}


@flow
def import_events(site: Path, cage: str, file: Path, replace: bool = False) -> dict[str, Any]:
    archive = Archive(load_site(site), cage)
    with archive.lock():
        archive.add_events(file.name, events := read_events(file), replace)
    return {"cage": cage, "events": len(events)}


@flow
def withdraw(site: Path, cage: str, recording: str, count_only: bool = False) -> dict[str, Any]:
    """Take a recording, or only its known count, out of use. Its bytes stay in the store."""
    archive = Archive(load_site(site), cage)
    with archive.lock():
        stored = archive.find(recording, archive.recordings())
        if count_only and stored.id not in archive.known_counts():
            raise CagecountError(f"{stored.name} has no known count. `cagecount recordings` lists those that do.")
        if count_only:
            archive.add_counts([KnownCount(recording=stored.id, count=None)])
        else:
            archive.withdraw(stored)
    return {"cage": cage, "recording": stored.name, "withdrawn": "known count" if count_only else "recording"}
