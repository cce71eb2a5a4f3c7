"""Taking recordings into the store."""

import hashlib
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from cagecount.errors import RecordingError
from cagecount.services.archive import Archive
from cagecount.services.media import put_index
from cagecount.services.records import Pointer, Stored
from cagecount.services.sources import Source, fetched, identity
from cagecount.services.store.base import sha256
from cagecount.sonar import open_recording

SETTLED_S = 600  # an inbox file that changed more recently may still be growing


class Intake(BaseModel):
    """What became of one file."""

    cage: str
    file: str
    status: Literal["ingested", "known", "error"]
    recording: str | None = None
    frames: int | None = None
    problems: list[str] = []


def remembered(archive: Archive, sources: Sequence[Source]) -> dict[Source, Intake]:
    """Without reading them, those that were ingested before at this place, size and time."""
    known = set(archive.shelf.names("sources"))
    memos = {source: memo for source in sources if (memo := _memo(source)) in known}
    pointers = archive.shelf.all("sources", Pointer, list(memos.values()))
    return {
        source: Intake(cage=archive.cage, file=str(source), status="known", recording=pointer.recording)
        for source, pointer in zip(memos, pointers, strict=True)
    }


def take_in(archive: Archive, source: Source) -> Intake:
    try:
        memo = _memo(source)
        with fetched(archive.site, source) as file:
            return _take_in(archive, source, file, memo)
    except (RecordingError, OSError) as error:
        return Intake(cage=archive.cage, file=str(source), status="error", problems=[str(error)])


def clear(archive: Archive, file: Path, intake: Intake) -> None:
    """Delete an inbox file that has settled, once its copy reads back as the same bytes."""
    if intake.recording and time.time() - file.stat().st_mtime > SETTLED_S:
        stored, store = archive.shelf.read(f"recordings/{intake.recording}", Stored), archive.store
        is_the_copy = store.is_local(stored.key) and store.exists(stored.key) and store.local(stored.key).samefile(file)
        if not is_the_copy and store.intact(stored.key) and sha256(file.open("rb")) == stored.id:
            file.unlink()


def _take_in(archive: Archive, source: Source, file: Path, memo: str) -> Intake:
    recording = open_recording(file)
    if recording.start is None:
        raise RecordingError(f"{file.name} has no date. Rename it to end in YYYY-MM-DD_HHMMSS, its start.")
    if archive.site.date_of(recording.start) > archive.site.today() + timedelta(days=1):
        raise RecordingError(f"{file.name} is dated {recording.start:%F}, in the future. Check the sonar's clock.")
    suffix = file.suffix.lower() if recording.extent.unit == "px" else ".aris"
    key = archive.store.put_by_content("recordings", file, suffix)
    if memo != _memo(source):
        raise RecordingError(f"{file.name} is still being written. Ingest it again when it is complete.")
    for other in (Archive(archive.site, name) for name in archive.site.cages if name != archive.cage):
        if other.shelf.has(f"recordings/{key}") and not other.shelf.has(f"withdrawn/{key}"):
            raise RecordingError(f"{file.name} is already in cage {other.cage}. Withdraw it there to move it.")

    summary = recording.summary() | {"start": archive.site.local_time(recording.start)}
    stored = Stored(id=key, name=file.name, suffix=suffix, **summary)
    put_index(archive.store, stored.key, recording)
    if is_new := not archive.shelf.has(f"recordings/{key}"):
        archive.write(f"recordings/{key}", stored)
    archive.shelf.write(memo, Pointer(recording=key))
    facts = {"recording": key, "frames": stored.frames, "problems": stored.problems}
    return Intake(cage=archive.cage, file=str(source), status="ingested" if is_new else "known", **facts)


def _memo(source: Source) -> str:
    return f"sources/{hashlib.sha256(repr(identity(source)).encode()).hexdigest()}"
