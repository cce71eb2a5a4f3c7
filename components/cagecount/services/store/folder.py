"""The store as a folder."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import BaseFileLock, FileLock

from cagecount.errors import DiskFullError, ServiceError
from cagecount.services import drafts
from cagecount.services.store.base import CHUNK_BYTES, Store

RESERVE_BYTES = 200_000_000  # that no recording may take, so that estimates and alerts can still be written
DAY_S = 86_400


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root, self.address = root, str(root)

    def local(self, key: str) -> Path:
        return self.root / key

    def checked(self, key: str) -> Path:
        if not self.is_verified(key):
            raise self.damaged(key)
        return self.local(key)

    def is_verified(self, key: str) -> bool:
        """Hashing would slow each night, so what was hashed today or yesterday and not touched since is trusted."""
        if self.exists(key) and any(self._voucher(key, days_ago).exists() for days_ago in (0, 1)):
            return True
        if intact := self.intact(key):
            self.vouch(key)
        return intact

    def vouch(self, key: str) -> None:
        today, yesterday = self._voucher(key, 0), self._voucher(key, 1)
        today.parent.mkdir(parents=True, exist_ok=True)
        today.touch()
        for day in set(today.parents[1].iterdir()) - {today.parent, yesterday.parent}:
            shutil.rmtree(day, ignore_errors=True)

    def _voucher(self, key: str, days_ago: int) -> Path:
        stat, day = self.local(key).stat(), int(time.time() // DAY_S) - days_ago
        return self.root / f".checked/{day}/{Path(key).stem}-{stat.st_size}-{stat.st_mtime_ns}"

    def is_local(self, key: str) -> bool:
        return True

    def exists(self, key: str) -> bool:
        return self.local(key).exists()

    def get(self, key: str) -> bytes:
        return self.local(key).read_bytes()

    def open(self, key: str) -> BinaryIO:
        return self.local(key).open("rb")

    def delete(self, key: str) -> None:
        self.local(key).unlink(missing_ok=True)

    def keys(self, prefix: str) -> list[str]:
        entries = list(os.scandir(self.local(prefix))) if self.exists(prefix) else []
        return sorted(f"{prefix}/{entry.name}" for entry in entries if entry.name[0] != "." and entry.is_file())

    def folders(self, prefix: str) -> list[str]:
        return sorted(f"{prefix}/{path.name}" for path in self.local(prefix).glob("*/"))

    def walk(self) -> list[str]:
        files = (Path(folder, name) for folder, _, names in os.walk(self.root, followlinks=True) for name in names)
        keys = (file.relative_to(self.root).as_posix() for file in files)
        return sorted(key for key in keys if "/." not in f"/{key}")

    def put(self, key: str, content: bytes) -> None:
        with self.draft() as file:
            file.write(content)
            self.commit(file, key)

    def add(self, key: str, content: bytes) -> bool:
        with FileLock(self._hidden("add")):
            if is_new := not self.exists(key):
                self.put(key, content)
        return is_new

    def put_by_content(self, prefix: str, source: Path, suffix: str) -> str:
        digest = hashlib.sha256()
        with self.draft(source.stat().st_size) as file, source.open("rb") as original, ThreadPoolExecutor(1) as hasher:
            while chunk := original.read(CHUNK_BYTES):
                hashed = hasher.submit(digest.update, chunk)
                file.write(chunk)
                hashed.result()
            self.commit(file, key := f"{prefix}/{digest.hexdigest()}{suffix}")
        self.vouch(key)
        return digest.hexdigest()

    def lock(self, name: str) -> BaseFileLock:
        drafts.sweep(self.root)
        return FileLock(self._hidden(name))

    def greet(self) -> None:
        if self.root.exists() and not self.root.is_dir():
            raise ServiceError(f"The store {self.root} is not a folder. Check `store` in site.yaml.")

    def room_bytes(self) -> int:
        self.root.mkdir(parents=True, exist_ok=True)
        drafts.sweep(self.root)
        return shutil.disk_usage(self.root).free - RESERVE_BYTES

    def _hidden(self, name: str) -> Path:
        (self.root / ".locks").mkdir(parents=True, exist_ok=True)
        return self.root / ".locks" / name

    @contextmanager
    def draft(self, large_bytes: int = 0) -> Iterator[BinaryIO]:
        """A hidden file, which vanishes unless it is committed. A large one must leave the disk its reserve."""
        if large_bytes and large_bytes > self.room_bytes():
            raise DiskFullError(self.root)
        with drafts.draft(self.root) as path, path.open("wb") as file:
            yield file

    def commit(self, file: BinaryIO, key: str) -> None:
        """Once this returns, the object outlives a power cut."""
        file.flush()
        os.fsync(file.fileno())
        file.close()
        (path := self.local(key)).parent.mkdir(parents=True, exist_ok=True)
        Path(file.name).replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
