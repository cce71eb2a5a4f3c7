"""The object store, as a folder. Objects appear whole or not at all."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

CHUNK_BYTES = 1 << 22


def key_part(name: str) -> str:
    """A user's name as one safe part of a key or path. Distinct names stay distinct."""
    return "".join(char if char.isalnum() or char == "-" else f"_{ord(char):x}_" for char in name)


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, key: str) -> Path:
        """Where the object can be read on this machine."""
        return self.root / key

    def exists(self, key: str) -> bool:
        return self.path(key).exists()

    def get(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def keys(self, prefix: str) -> list[str]:
        """The objects directly under a prefix, sorted."""
        names = os.listdir(self.path(prefix)) if self.exists(prefix) else []  # noqa: PTH208
        return sorted(f"{prefix}/{name}" for name in names if not name.startswith("."))

    def put(self, key: str, content: bytes) -> None:
        with self._draft() as file:
            file.write(content)
            self._commit(file, key)

    def put_by_content(self, prefix: str, source: Path, suffix: str) -> str:
        """Copy and hash a file in one pass, to `prefix/<hash><suffix>`. Returns the hash."""
        digest = hashlib.sha256()
        with self._draft() as file, source.open("rb") as original:
            while chunk := original.read(CHUNK_BYTES):
                digest.update(chunk)
                file.write(chunk)
            self._commit(file, f"{prefix}/{digest.hexdigest()}{suffix}")
        return digest.hexdigest()

    @contextmanager
    def _draft(self) -> Iterator[BinaryIO]:
        draft = self.root / f".draft-{uuid.uuid4().hex}"
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
        finally:
            draft.unlink(missing_ok=True)

    def _commit(self, file: BinaryIO, key: str) -> None:
        file.flush()
        os.fsync(file.fileno())
        file.close()
        self.path(key).parent.mkdir(parents=True, exist_ok=True)
        Path(file.name).replace(self.path(key))
