"""The store as a folder."""

import hashlib
import os
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import BaseFileLock, FileLock

from cagecount.errors import ServiceError
from cagecount.services.store.base import CHUNK_BYTES, Store

ABANDONED_S = 600  # a draft that has not grown for this long was left by a killed process


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self.root, self.address = root, str(root)

    def local(self, key: str) -> Path:
        return self.root / key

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
        with self.draft() as file, source.open("rb") as original, ThreadPoolExecutor(1) as hasher:
            while chunk := original.read(CHUNK_BYTES):
                hashed = hasher.submit(digest.update, chunk)
                file.write(chunk)
                hashed.result()
            self.commit(file, f"{prefix}/{digest.hexdigest()}{suffix}")
        return digest.hexdigest()

    def lock(self, name: str) -> BaseFileLock:
        self.sweep()
        return FileLock(self._hidden(name))

    def greet(self) -> None:
        if self.root.exists() and not self.root.is_dir():
            raise ServiceError(f"The store {self.root} is not a folder. Check `store` in site.yaml.")

    def sweep(self) -> None:
        for draft in self.root.glob(".draft-*"):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > ABANDONED_S:
                    draft.unlink()

    def _hidden(self, name: str) -> Path:
        (self.root / ".locks").mkdir(parents=True, exist_ok=True)
        return self.root / ".locks" / name

    @contextmanager
    def draft(self) -> Iterator[BinaryIO]:
        """A hidden file, which vanishes unless it is committed."""
        draft = self.root / f".draft-{uuid.uuid4().hex}"
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
        finally:
            draft.unlink(missing_ok=True)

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
