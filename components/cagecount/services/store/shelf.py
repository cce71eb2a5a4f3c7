"""Small JSON records under one prefix of the store, quick to read when there are thousands."""

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from cagecount.errors import DamagedError, NewerFormatError
from cagecount.services.store import Store
from cagecount.services.store.seal import is_broken, seal_json

AnyRecord = TypeVar("AnyRecord", bound=BaseModel)
PACKED = ("recordings", "sources", "estimates")  # folders that grow each night, and whose records never change
LOOSE = 20  # records beyond a folder's pack, before it is made again


class Shelf:
    """A name is a key without the prefix and `.json`."""

    def __init__(self, store: Store, prefix: str) -> None:
        self.store, self.prefix = store, prefix
        self._records, self._packs = dict[str, Any](), dict[str, dict[str, str]]()
        self._listings: dict[str, list[str]] | None = None

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """While nobody else writes, listings stay true and packs may be made."""
        self._records, self._listings = {}, {}
        try:
            yield
        finally:
            self._listings = None

    def key(self, name: str, suffix: str = ".json") -> str:
        return f"{self.prefix}/{name}{suffix}"

    def has(self, name: str) -> bool:
        return name in self._records or self.store.exists(self.key(name))

    def names(self, folder: str) -> list[str]:
        listings = {} if self._listings is None else self._listings
        if folder not in listings:
            keys = self.store.keys(f"{self.prefix}/{folder}")
            listings[folder] = [key[len(self.prefix) + 1 :].rpartition(".")[0] for key in keys]
        return listings[folder]

    def read(self, name: str, kind: type[AnyRecord]) -> AnyRecord:
        return self._records[name] if name in self._records else self.read_afresh(name, kind)

    def read_afresh(self, name: str, kind: type[AnyRecord]) -> AnyRecord:
        return self._parse(name, self.store.get(self.key(name)), kind)

    def find(self, name: str, kind: type[AnyRecord]) -> AnyRecord | None:
        """None if it is absent or damaged."""
        with suppress(FileNotFoundError, DamagedError):
            return self.read(name, kind)
        return None

    def all(self, folder: str, kind: type[AnyRecord]) -> list[AnyRecord]:
        records = self.undamaged(folder, kind, names := self.names(folder))
        return [records[name] if name in records else self.read(name, kind) for name in names]

    def undamaged(self, folder: str, kind: type[AnyRecord], names: Sequence[str] | None = None) -> dict[str, AnyRecord]:
        """By name, without the damaged ones."""
        names = self.names(folder) if names is None else names
        wanted = [name for name in names if name not in self._records]
        pack = self._pack(folder) if folder in PACKED and len(wanted) > LOOSE else {}
        loose = [name for name in wanted if name not in pack]
        fetched = dict(zip(loose, self.store.get_many([self.key(name) for name in loose]), strict=True))
        for name in wanted:
            with suppress(DamagedError):
                self._parse(name, fetched[name] if name in fetched else pack[name].encode(), kind)
        if folder in PACKED and len(loose) > LOOSE and self._listings is not None:
            pack |= {name: content.decode() for name, content in fetched.items() if name in self._records}
            self.store.put(self.key(f"packs/{folder}", ".json.gz"), gzip.compress(json.dumps(pack).encode(), 3))
        return {name: self._records[name] for name in names if name in self._records}

    def write(self, name: str, record: BaseModel) -> None:
        self.store.put(self.key(name), seal_json(record.model_dump_json()))
        self._changed(name)

    def delete(self, name: str) -> None:
        self.store.delete(self.key(name))
        self._records.pop(name, None)
        (self._listings or {}).pop(name.partition("/")[0], None)

    def append(self, stem: str, digits: int, content: bytes, suffix: str = ".json") -> int:
        """Under the next number after `stem`. Nothing is ever overwritten."""
        taken = [name[len(stem) :] for name in self.names(stem.partition("/")[0]) if name.startswith(stem)]
        number = max((int(each) for each in taken if each.isdecimal()), default=0) + 1
        while not self.store.add(self.key(name := f"{stem}{number:0{digits}}", suffix), content):
            number += 1
        self._changed(name)
        return number

    def _changed(self, name: str) -> None:
        self._records.pop(name, None)
        if self._listings and (folder := name.partition("/")[0]) in self._listings:
            self._listings[folder] = sorted({*self._listings[folder], name})

    def _pack(self, folder: str) -> dict[str, str]:
        """A copy of the folder's records in one object. It can be made again."""
        if folder not in self._packs:
            self._packs[folder] = {}
            with suppress(FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error, ValueError, DamagedError):
                self._packs[folder] = json.loads(
                    gzip.decompress(self.store.get(self.key(f"packs/{folder}", ".json.gz")))
                )
        return self._packs[folder]

    def _parse(self, name: str, content: bytes, kind: type[AnyRecord]) -> AnyRecord:
        if is_broken(content):
            raise self.store.damaged(self.key(name))
        try:
            self._records[name] = kind.model_validate_json(content)
        except ValidationError as error:
            if error.errors()[0]["loc"] == ("format",):
                raise NewerFormatError from error
            raise self.store.damaged(self.key(name)) from error
        return self._records[name]
