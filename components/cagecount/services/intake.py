"""Taking recordings into the store."""

import hashlib
import time
from collections.abc import Iterable
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from cagecount.errors import RecordingError
from cagecount.services.archive import Archive
from cagecount.services.records import Pointer, Stored
from cagecount.sonar import SUFFIXES, open_recording

SETTLED_S = 600  # an inbox file that changed more recently may still be growing


class Intake(BaseModel):
    """What became of one file."""

    cage: str
    file: str
    status: Literal["ingested", "known", "error"]
    recording: str | None = None
    frames: int | None = None
    problems: list[str] = []


def find_files(paths: Iterable[Path]) -> list[Path]:
    """Named files as they are, and the recordings in folders, without hidden files and recycle bins."""
    files = []
    for path in paths:
        inside = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.suffix.lower() in SUFFIXES)
        shown = (path / file for file in inside if not any(part[0] in ".$" for part in file.parts))
        files += [file for file in shown if not file.is_dir()] if path.is_dir() else [path]
    return list(dict.fromkeys(files))


def remembered(archive: Archive, file: Path) -> Intake | None:
    """Without reading it, if a file of this path, size and time was ingested before."""
    if not (file.is_file() and archive.has(memo := _memo(file))):
        return None
    return Intake(cage=archive.cage, file=str(file), status="known", recording=archive.read(memo, Pointer).recording)


def take_in(archive: Archive, file: Path) -> Intake:
    try:
        return _take_in(archive, file)
    except (RecordingError, OSError) as error:
        return Intake(cage=archive.cage, file=str(file), status="error", problems=[str(error)])


def clear(archive: Archive, intake: Intake) -> None:
    """Delete an inbox file that has settled, once its copy reads back as the same bytes."""
    file = Path(intake.file)
    if intake.recording and time.time() - file.stat().st_mtime > SETTLED_S:
        stored = archive.read(f"recordings/{intake.recording}", Stored)
        copy = archive.path_of(stored)
        if copy.is_file() and not copy.samefile(file) and _hash(copy) == _hash(file) == stored.id:
            file.unlink()


def _take_in(archive: Archive, file: Path) -> Intake:
    memo = _memo(file) if file.is_file() else ""
    recording = open_recording(file)
    if recording.start is None:
        raise RecordingError(f"{file.name} has no date. Rename it to end in YYYY-MM-DD_HHMMSS, its start.")
    if archive.site.date_of(recording.start) > archive.site.today() + timedelta(days=1):
        raise RecordingError(f"{file.name} is dated {recording.start:%F}, in the future. Check the sonar's clock.")
    suffix = file.suffix.lower() if recording.extent.unit == "px" else ".aris"
    key = archive.store.put_by_content("recordings", file, suffix)
    if memo != _memo(file):
        raise RecordingError(f"{file.name} is still being written. Ingest it again when it is complete.")
    for other in (Archive(archive.site, name) for name in archive.site.cages if name != archive.cage):
        if other.has(f"recordings/{key}") and not other.has(f"withdrawn/{key}"):
            raise RecordingError(f"{file.name} is already in cage {other.cage}. Withdraw it there to move it.")

    summary = recording.summary() | {"start": archive.site.local_time(recording.start)}
    stored, is_new = (
        Stored(id=key, name=file.name, suffix=suffix, **summary),
        not archive.has(f"recordings/{key}"),
    )
    if is_new:
        archive.write(f"recordings/{key}", stored)
    archive.write(memo, Pointer(recording=key))
    facts = {"recording": key, "frames": stored.frames, "problems": stored.problems}
    return Intake(cage=archive.cage, file=str(file), status="ingested" if is_new else "known", **facts)


def _memo(file: Path) -> str:
    stat = file.stat()
    return f"sources/{hashlib.sha256(repr((str(file.resolve()), stat.st_size, stat.st_mtime_ns)).encode()).hexdigest()}"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
