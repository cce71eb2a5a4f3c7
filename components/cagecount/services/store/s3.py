"""The store as a prefix in an S3 bucket, with a bounded cache of recordings on this machine."""

import hashlib
import os
import socket
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

from cagecount.services.store.base import Store, sha256
from cagecount.services.store.bucket import THREADS, Bucket, ConditionFailedError, RangedReader, md5
from cagecount.services.store.folder import FolderStore
from cagecount.services.store.lease import lease


class S3Store(Store):
    def __init__(self, address: str, endpoint: str, work: Path, cache_bytes: float) -> None:
        self.address, self.bucket = address.rstrip("/"), Bucket(address, endpoint)
        self._root = f"{self.bucket.path.strip('/')}/".lstrip("/")
        self._cache, self._cache_bytes = FolderStore(work), cache_bytes

    def _call(self, operation: str, key: str, **options: Any) -> dict[str, Any]:
        return self.bucket.call(operation, self._root + key, **options)

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._call("head_object", key))
        return False

    def get(self, key: str) -> bytes:
        answer = self._call("get_object", key)
        noted = {name.lower(): value for name, value in answer["Metadata"].items()}.get("sha256")
        if noted and noted != hashlib.sha256(answer["Body"]).hexdigest():  # other tools' copies have no note
            raise self.damaged(key)
        return answer["Body"]

    def get_many(self, keys: Sequence[str]) -> list[bytes]:
        with ThreadPoolExecutor(2 * THREADS) as threads:
            return list(threads.map(self._get_or_empty, keys))

    def put(self, key: str, content: bytes, **condition: str) -> None:
        checks = {"ContentMD5": md5(content), "Metadata": {"sha256": hashlib.sha256(content).hexdigest()}}
        self._call("put_object", key, Body=content, **checks, **condition)

    def add(self, key: str, content: bytes) -> bool:
        try:
            self.put(key, content, IfNoneMatch="*")
        except ConditionFailedError:
            return self.get(key) == content  # a retry after a lost answer meets its own first attempt
        return True

    def delete(self, key: str) -> None:
        self._call("delete_object", key)
        self._cache.delete(key)

    def keys(self, prefix: str) -> list[str]:
        return self._listed(f"{prefix}/", Delimiter="/")

    def folders(self, prefix: str) -> list[str]:
        found = self.bucket.objects(f"{self._root}{prefix}/", "CommonPrefixes", Delimiter="/")
        return sorted(each["Prefix"].removeprefix(self._root).rstrip("/") for each in found)

    def walk(self) -> list[str]:
        return self._listed("")

    def _listed(self, prefix: str, **options: str) -> list[str]:
        keys = (each["Key"].removeprefix(self._root) for each in self.bucket.objects(self._root + prefix, **options))
        return sorted(key for key in keys if "/." not in f"/{key}" and not f"/{key}".endswith("/"))

    def put_by_content(self, prefix: str, source: Path, suffix: str) -> str:
        """By way of the cache, so that what is sent is what was hashed, and scoring need not fetch it back."""
        self._make_room(source.stat().st_size, spare=source)
        key = f"{prefix}/{(digest := self._cache.put_by_content(prefix, source, suffix))}{suffix}"
        self.bucket.upload(self._root + key, self._cache.local(key))
        return digest

    def is_local(self, key: str) -> bool:
        return self._cache.exists(key)

    def checked(self, key: str) -> Path:
        if not self._cache.is_verified(key):
            self._cache.delete(key)
        try:
            return self.local(key)
        except FileNotFoundError:
            raise self.damaged(key) from None

    def local(self, key: str) -> Path:
        if not self.is_local(key):
            self._make_room(size := self._call("head_object", key)["ContentLength"])
            with self._cache.draft(size) as file:
                self.bucket.download(self._root + key, file)
                file.flush()
                if sha256(Path(file.name).open("rb")) != Path(key).stem:  # noqa: SIM115
                    raise self.damaged(key)
                self._cache.commit(file, key)
            self._cache.vouch(key)
        path = self._cache.local(key)
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
        return path

    def _make_room(self, size: int, spare: Path | None = None) -> None:
        """Those used longest ago go first, also for a disk that is filling up."""
        files = []
        for path in map(self._cache.local, self._cache.walk()):
            with suppress(FileNotFoundError):
                files.append((path.stat().st_atime_ns, path.stat().st_size, path))
        limit = min(self._cache_bytes, self._cache.room_bytes() + sum(own_size for _, own_size, _ in files))
        for _, own_size, path in sorted(files, reverse=True):
            if (size := size + own_size) > limit and path != spare:
                path.unlink(missing_ok=True)

    def open(self, key: str) -> BinaryIO:
        return cast(BinaryIO, RangedReader(self.bucket, self._root + key))

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        owner = hashlib.sha256(f"{socket.gethostname()}:{uuid.getnode()}:{self._cache.root}".encode()).hexdigest()
        with self._cache.lock(name), lease(self.bucket, f"{self._root}.locks/{name}", owner):
            yield

    def greet(self) -> None:
        self.bucket.greet()
