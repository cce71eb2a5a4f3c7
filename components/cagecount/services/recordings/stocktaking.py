"""What a cage's part of the store holds, and whether it is still as it was written."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from cagecount.errors import DamagedError
from cagecount.labels.samples import PICTURES
from cagecount.progress import track
from cagecount.services.archive import Archive
from cagecount.services.store.records import CountImport, EventImport, Project, Pushed, Stored

IRREPLACEABLE: dict[str, type[BaseModel]] = {
    "recordings": Stored,
    "counts": CountImport,
    "events": EventImport,
    "projects": Project,
    "pushed": Pushed,
}


def list_recordings(archive: Archive) -> list[dict[str, Any]]:
    successors, expired = archive.successors(), archive.expired()
    known, labels = archive.known_counts(), archive.labels()

    def status(key: str) -> str:
        if key not in successors:
            return "withdrawn"
        return "replaced" if successors[key].id != key else "expired" if key in expired else "stored"

    return [
        {
            "cage": archive.cage,
            "name": stored.name,
            "id": stored.id[:12],
            "start": stored.start.isoformat(" ", "seconds"),
            "frames": stored.frames,
            "known_count": known.get(stored.id),
            "labelled_frames": len(labels[stored.id].frames) if stored.id in labels else 0,
            "status": status(stored.id),
        }
        for stored in sorted(archive.every_recording(), key=lambda each: (each.start, each.name))
    ]


def find_damage(archive: Archive) -> Iterator[dict[str, str]]:
    """In all that cannot be made again. The next ingest and estimate then look afresh at what can."""
    archive.unsettle()
    for key, check in track(list(_checks(archive)), f"Checking {archive.cage}"):
        try:
            check()
        except DamagedError as error:
            archive.forget_sources(Path(key).stem)
            stored = archive.shelf.find(f"recordings/{Path(key).stem}", Stored)
            reason = f"{archive.cage}, {stored.name}: {error}" if stored else str(error)
            yield {"cage": archive.cage, "object": key, "reason": reason}


def _checks(archive: Archive) -> Iterator[tuple[str, Callable[[], object]]]:
    shelf, store = archive.shelf, archive.store

    def check_content(key: str) -> None:
        if not store.intact(key) and Path(key).stem not in archive.expired():  # it may have, meanwhile
            raise store.damaged(key)

    for folder, kind in IRREPLACEABLE.items():
        yield from ((shelf.key(name), partial(shelf.read_afresh, name, kind)) for name in shelf.names(folder))
    yield from ((shelf.key(name, ".parquet"), partial(archive.read_labels, name)) for name in shelf.names("labels"))
    gone = archive.expired() | archive.withdrawn()
    media = [stored.key for stored in shelf.undamaged("recordings", Stored).values() if stored.id not in gone]
    with suppress(DamagedError):
        media += [key for key in archive.labels() if key.startswith(PICTURES)]
    yield from ((key, partial(check_content, key)) for key in media)
