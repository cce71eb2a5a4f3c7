"""Taking recordings into the store."""

import hashlib
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from cagecount.errors import RecordingError, is_disk_full
from cagecount.labels.known_counts import KnownCount
from cagecount.services.archive import Archive
from cagecount.services.recordings.retention import discard_unless_wanted
from cagecount.services.recordings.sources import Source, fetched, identity
from cagecount.services.store.base import sha256
from cagecount.services.store.media import put_index
from cagecount.services.store.records import Pointer, Stored
from cagecount.sonar import Recording, open_recording
from cagecount.sonar.recording import start_from_name

QUIET_S = 600  # an inbox file that changed more recently may still be growing
STALLED_S = 86_400  # and one that is flawed may be a copy that waits for its link


def legible(name: object) -> str:
    """A disk from another system may have names that are not UTF-8."""
    return str(name).encode(errors="surrogateescape").decode(errors="replace")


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
    pointers = archive.shelf.undamaged("sources", Pointer, list(memos.values()))
    stored = {each.id for each in archive.shelf.undamaged("recordings", Stored).values()} if pointers else set()
    return {
        source: Intake(cage=archive.cage, file=legible(source), status="known", recording=pointers[memo].recording)
        for source, memo in memos.items()
        if memo in pointers and pointers[memo].recording in stored
    }


def take_in(archive: Archive, source: Source, count_if_new: int | None = None) -> Intake:
    try:
        memo = _memo(source)
        with fetched(archive.site, source) as file:
            return _take_in(archive, source, file, memo, count_if_new)
    except (RecordingError, OSError) as error:
        if is_disk_full(error):
            raise
        return Intake(cage=archive.cage, file=legible(source), status="error", problems=[legible(error)])


def clear(archive: Archive, file: Path, intake: Intake) -> bool:
    """Delete an inbox file that has settled, once its copy reads back as the same bytes or has expired."""
    if not intake.recording:
        return False
    stored, store, stat = archive.stored(intake.recording), archive.store, file.stat()
    # Some programs date a file back while they are still copying it.
    settled_at = stat.st_ctime + STALLED_S if stored.problems else stat.st_mtime + QUIET_S
    is_the_copy = store.is_local(stored.key) and store.exists(stored.key) and store.local(stored.key).samefile(file)
    if time.time() < settled_at or is_the_copy:
        return False
    if stored.id not in archive.expired() and not store.intact(stored.key):
        archive.forget_sources(stored.id)
    elif sha256(file.open("rb")) == stored.id:
        file.unlink()
    return not file.exists()


def _take_in(archive: Archive, source: Source, file: Path, memo: str, count_if_new: int | None) -> Intake:
    site, recording = archive.site, open_recording(file)
    start = _start(archive, recording)
    others = [Archive(site, cage) for cage in site.cages if cage != archive.cage]
    _refuse_if_elsewhere(others, recording)  # before the copy too, which may go over a bad link
    suffix = file.suffix.lower() if recording.extent.unit == "px" else ".aris"
    key = archive.store.put_by_content("recordings", file, suffix)
    facts = recording.summary() | {"start": start, "opening": recording.opening(), "ingested": site.today()}
    stored, name = Stored(id=key, name=legible(file.name), suffix=suffix, **facts), f"recordings/{key}"
    put_index(archive.store, stored.key, recording)

    with archive.store.lock("intake"):  # or two cages could take one recording at once
        try:
            if memo != _memo(source):
                raise RecordingError(f"{file.name} is still being written. Ingest it again when it is complete.")
            _refuse_if_elsewhere(others, recording, key)
        except RecordingError:
            discard_unless_wanted(archive.store, stored)
            raise
        if is_new := not archive.shelf.has(name):  # these come first, so that no kill leaves it without them
            _note_opening(archive, stored)
            if count_if_new is not None:
                archive.add_counts([KnownCount(recording=key, count=count_if_new)])
        archive.write(name, archive.shelf.find(name, Stored) or stored)
        gone = [state for state in ("withdrawn", "expired") if archive.shelf.has(f"{state}/{key}")]
        if "expired" in gone:
            discard_unless_wanted(archive.store, stored)
    archive.shelf.write(memo, Pointer(recording=key))
    problems = stored.problems + [f"it is {state}, and stays so" for state in gone]
    if not site.layout_on(archive.cage, site.date_of(start)):
        problems.append(f"it is of {start:%F}, before the cage's first layout; correct `since` in site.yaml")
    facts = {"recording": key, "frames": stored.frames, "problems": problems}
    return Intake(cage=archive.cage, file=legible(source), status="ingested" if is_new else "known", **facts)


def _with_opening(archive: Archive, opening: str | None) -> Stored | None:
    """The longest of the cage's recordings that begin with this frame."""
    pointer = archive.shelf.find(f"openings/{opening}", Pointer) if opening else None
    return archive.shelf.find(f"recordings/{pointer.recording}", Stored) if pointer else None


def _refuse_if_elsewhere(others: Sequence[Archive], recording: Recording, key: str | None = None) -> None:
    """Whole or cut off. Without its `key`, the file is hashed only if it begins as another does."""
    file, opening = recording.path, recording.opening()
    for other in others:
        held = key
        if twin := _with_opening(other, opening):
            held = twin.id if twin.frames != len(recording.frames) else key or sha256(file.open("rb"))
        if held and other.shelf.has(f"recordings/{held}") and not other.shelf.has(f"withdrawn/{held}"):
            raise RecordingError(f"{file.name} is already in cage {other.cage}. Withdraw it there to move it.")


def _note_opening(archive: Archive, stored: Stored) -> None:
    twin = _with_opening(archive, stored.opening)
    if twin and twin.frames > stored.frames:
        if archive.shelf.has(f"withdrawn/{twin.id}"):  # a cut-off copy does not bring it back
            archive.write(f"withdrawn/{stored.id}", Pointer(recording=stored.id))
    elif stored.opening:
        archive.shelf.write(f"openings/{stored.opening}", Pointer(recording=stored.id))


def _start(archive: Archive, recording: Recording) -> datetime:
    """By the sonar's clock, unless that lies in the future or before the cage's first layout, and the name does not."""
    site, name = archive.site, recording.path.name
    readings = [
        site.local_time(each.replace(microsecond=0))
        for each in (recording.start, start_from_name(recording.path))
        if each
    ]
    past = [each for each in readings if site.date_of(each) <= site.today() + timedelta(days=1)]
    if not past:
        cause = f"is dated {readings[0]:%F}, in the future" if readings else "has no date"
        raise RecordingError(f"{name} {cause}. Rename it to end in YYYY-MM-DD_HHMMSS, its start.")
    start = min(past, key=lambda each: not site.layout_on(archive.cage, site.date_of(each)))
    if start != readings[0]:
        recording.problems.append(f"the clock read {readings[0]:%F}, so the file's name dates it")
    return start


def _memo(source: Source) -> str:
    return f"sources/{hashlib.sha256(repr(identity(source)).encode()).hexdigest()}"
