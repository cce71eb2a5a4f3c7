"""Work in progress on disk, which neither an error nor a kill leaves behind."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from cagecount.site import Site

PATTERN = ".draft-" + "[0-9a-f]" * 32


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """A new hidden path. It is abandoned when the block ends, or the process."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".draft-{uuid.uuid4().hex}"
    with FileLock(f"{path}.lock", thread_local=False):
        yield path


def abandoned(folder: Path) -> Iterator[Path]:
    """Each is removed once the caller has dealt with it."""
    for path in {*folder.glob(PATTERN), *(lock.with_suffix("") for lock in folder.glob(f"{PATTERN}.lock"))}:
        with suppress(Timeout, PermissionError), FileLock(lock := Path(f"{path}.lock"), timeout=0):
            yield path
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            lock.unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    list(abandoned(folder))


@contextmanager
def draft(folder: Path) -> Iterator[Path]:
    """A path for a file or a folder, which vanishes unless it is renamed."""
    sweep(folder)
    try:
        with claimed(folder) as path:
            yield path
    finally:
        sweep(folder)


def create_database(path: Path, make_tables: Callable[[str], object]) -> None:
    """Unless it exists. A SQLite file that was cut off while its tables were made could never be opened."""
    if not path.exists():
        with draft(path.parent) as folder:
            folder.mkdir()
            make_tables(f"sqlite:///{folder / path.name}")
            (folder / path.name).rename(path)


@contextmanager
def scratch(site: Site) -> Iterator[Path]:
    """An empty folder, for the length of the block."""
    with draft(site.work_path()) as folder:
        folder.mkdir()
        yield folder
