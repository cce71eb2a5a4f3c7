"""Flows that put things into the store, or take them out of use."""

from pathlib import Path
from typing import Any

from prefect import flow

from cagecount.errors import CagecountError
from cagecount.labels.known_counts import KnownCount, read_counts
from cagecount.population.diary import read_events
from cagecount.progress import track
from cagecount.services import intake, moving
from cagecount.services.archive import Archive
from cagecount.services.intake import Intake
from cagecount.services.label_import import named_in
from cagecount.services.sources import find_sources
from cagecount.services.store import is_s3
from cagecount.site import load_site
from cagecount_flows.tasks import step

take_in = step("ingest recording", intake.take_in)


@flow
def ingest(
    site: Path, cage: str | None = None, paths: list[str | Path] | None = None, known_count: int | None = None
) -> list[Intake]:
    """Files, folders or S3 prefixes, or else each cage's inbox, into the store. A bad file stops no other."""
    settings, results = load_site(site), []
    if cage is None and (paths or known_count is not None):
        raise CagecountError("Paths and a known count need a cage. Name it: `cagecount ingest CAGE PATH`.")
    for name in settings.cage_names(cage):
        archive, inbox = Archive(settings, name), settings.cages[name].inbox
        if not (paths or inbox) and cage:
            raise CagecountError(f"{cage} has no inbox. Name files to ingest, or set `inbox` in site.yaml.")
        with archive.lock():
            places = paths or ([inbox if is_s3(inbox) else settings.folder / inbox] if inbox else [])
            known = intake.remembered(archive, sources := find_sources(settings, places))
            taken = [known.get(each) or take_in(archive, each) for each in track(sources, f"Ingesting into {name}")]
            # An inbox keeps earlier nights' files, which a count given today does not describe.
            counted = [each for each in taken if each.recording and (paths or each.status == "ingested")]
            if known_count is not None and not counted and all(each.recording for each in taken):
                raise CagecountError("No new recording is there to take the count. Name the files that it is for.")
            if known_count is not None and counted:
                archive.add_counts([KnownCount(recording=each.recording, count=known_count) for each in counted])
            if settings.cages[name].clear_inbox and not paths:
                for source, each in zip(sources, taken, strict=True):
                    if isinstance(source, Path):
                        intake.clear(archive, source, each)
        results += taken
    return results


@flow
def import_counts(site: Path, cage: str, file: Path) -> dict[str, Any]:
    archive = Archive(load_site(site), cage)
    with archive.lock():
        recordings = archive.nameable()
        counts = read_counts(file, lambda row: named_in(archive, row, recordings).id, archive.site.day_starts_at)
        archive.add_counts(counts)
        return {"cage": cage, "rows": len(counts), "recordings_with_known_count": len(archive.known_counts())}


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
        if count_only:
            archive.add_counts([KnownCount(recording=stored.id, count=None)])
        else:
            archive.withdraw(stored)
    return {"cage": cage, "recording": stored.name, "withdrawn": "known count" if count_only else "recording"}


@flow
def move_store(site: Path, to: str) -> dict[str, Any]:
    """Copy the store to another folder or bucket, and point site.yaml there."""
    return {"objects": moving.move_store(load_site(site), to), "store": to}
