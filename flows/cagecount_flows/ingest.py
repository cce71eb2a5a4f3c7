"""Flows that put things into the store, or take them out of use."""

from pathlib import Path
from typing import Any

from prefect import flow

from cagecount.errors import CagecountError
from cagecount.labels.box_csv import read_boxes
from cagecount.labels.known_counts import KnownCount, read_counts
from cagecount.population.diary import read_events
from cagecount.progress import track
from cagecount.services import intake
from cagecount.services.archive import Archive
from cagecount.services.intake import Intake
from cagecount.services.records import Stored
from cagecount.site import load_site
from cagecount.sonar import Recording
from cagecount.tables import Row
from cagecount_flows.tasks import step

take_in = step("ingest recording", intake.take_in)


@flow
def ingest(
    site: Path, cage: str | None = None, paths: list[Path] | None = None, known_count: int | None = None
) -> list[Intake]:
    """Files or folders, or else each cage's inbox, into the store. A bad file stops no other."""
    settings, results = load_site(site), []
    if cage is None and (paths or known_count is not None):
        raise CagecountError("Paths and a known count need a cage. Name it: `cagecount ingest CAGE PATH`.")
    for name in settings.cage_names(cage):
        archive, inbox = Archive(settings, name), settings.cages[name].inbox
        if not (paths or inbox) and cage:
            raise CagecountError(f"{cage} has no inbox. Name files to ingest, or set `inbox` in site.yaml.")
        with archive.lock():
            sources = paths or ([settings.folder / inbox] if inbox else [])
            files = track(intake.find_files(sources), f"Ingesting into {name}")
            taken = [intake.remembered(archive, file) or take_in(archive, file) for file in files]
            # An inbox keeps earlier nights' files, which a count given today does not describe.
            counted = [each for each in taken if each.recording and (paths or each.status == "ingested")]
            if known_count is not None and not counted and all(each.recording for each in taken):
                raise CagecountError("No new recording is there to take the count. Name the files that it is for.")
            if known_count is not None and counted:
                archive.add_counts([KnownCount(recording=each.recording, count=known_count) for each in counted])
            if settings.cages[name].clear_inbox and not paths:
                for each in taken:
                    intake.clear(archive, each)
        results += taken
    return results


@flow
def import_counts(site: Path, cage: str, file: Path) -> dict[str, Any]:
    archive = Archive(load_site(site), cage)
    with archive.lock():
        recordings = archive.nameable()
        counts = read_counts(file, lambda row: _named(archive, row, recordings).id, archive.site.day_starts_at)
        archive.add_counts(counts)
        return {"cage": cage, "rows": len(counts), "recordings_with_known_count": len(archive.known_counts())}


@flow
def import_labels(site: Path, cage: str, file: Path) -> dict[str, Any]:
    archive = Archive(load_site(site), cage)
    with archive.lock():
        recordings = archive.nameable()

        def find(row: Row) -> tuple[str, Recording]:
            return (stored := _named(archive, row, recordings)).id, archive.open(stored)

        archive.add_labels(labels := read_boxes(file, find))
    frames, boxes = (sum(len(getattr(each, part)) for each in labels.values()) for part in ("frames", "xyxy"))
    return {"cage": cage, "recordings": len(labels), "frames": frames, "boxes": boxes}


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


def _named(archive: Archive, row: Row, recordings: list[Stored]) -> Stored:
    try:
        return archive.find(row.text("recording"), recordings)
    except CagecountError as error:
        raise row.error(str(error)) from error
