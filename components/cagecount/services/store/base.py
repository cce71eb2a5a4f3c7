"""What every store does. Objects appear whole or not at all."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from cagecount.errors import DamagedError, SiteError

CHUNK_BYTES = 1 << 22
MOVED = "moved-to"  # closes a store that has been moved


def sha256(file: BinaryIO) -> str:
    digest = hashlib.sha256()
    with file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


class Store(ABC):
    """Reading an absent key raises FileNotFoundError."""

    address: str

    @abstractmethod
    def exists(self, key: str) -> bool: ...

    @abstractmethod
    def get(self, key: str) -> bytes: ...

    @abstractmethod
    def put(self, key: str, content: bytes) -> None: ...

    @abstractmethod
    def add(self, key: str, content: bytes) -> bool:
        """Put, unless the key is taken."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """If it exists."""

    @abstractmethod
    def keys(self, prefix: str) -> list[str]:
        """The objects directly under a prefix, sorted."""

    @abstractmethod
    def folders(self, prefix: str) -> list[str]:
        """The prefixes directly under one, sorted."""

    @abstractmethod
    def walk(self) -> list[str]:
        """Every object, sorted."""

    @abstractmethod
    def put_by_content(self, prefix: str, source: Path, suffix: str) -> str:
        """Copy a file of any size to `prefix/<its SHA-256><suffix>`. Returns the hash."""

    @abstractmethod
    def local(self, key: str) -> Path:
        """Where an object that was put by content can be read on this machine."""

    @abstractmethod
    def checked(self, key: str) -> Path:
        """The same, or DamagedError unless its content was lately seen to match its name."""

    @abstractmethod
    def is_local(self, key: str) -> bool:
        """Whether `local` costs nothing."""

    @abstractmethod
    def open(self, key: str) -> BinaryIO:
        """For reading parts of the stored object itself."""

    @abstractmethod
    def lock(self, name: str) -> AbstractContextManager[Any]:
        """Waits for any other holder, on any machine. A holder that dies loses it."""

    @abstractmethod
    def greet(self) -> None:
        """Fail within seconds if the store is out of reach."""

    def refuse_if_moved(self) -> None:
        if self.exists(MOVED):
            raise SiteError(f"The store has moved to {self.get(MOVED).decode()}. Set `store` in site.yaml to that.")

    def get_many(self, keys: Sequence[str]) -> list[bytes]:
        """One that is damaged, or has just been deleted, comes back empty."""
        return list(map(self._get_or_empty, keys))

    def _get_or_empty(self, key: str) -> bytes:
        with suppress(DamagedError, FileNotFoundError):
            return self.get(key)
        return b""

    def intact(self, key: str) -> bool:
        """Whether an object that was put by content still reads back as that content."""
        return self.exists(key) and sha256(self.open(key)) == Path(key).stem

    def damaged(self, key: str) -> DamagedError:
        otherwise = {"recordings": "ingest its file again", "pictures": "import it again"}.get(key.partition("/")[0])
        return DamagedError(
            f"{self.address}/{key} is {'damaged or missing' if otherwise else 'damaged'}. "
            f"Restore it from a backup, or {otherwise or 'delete it to go on without it'}."
        )
