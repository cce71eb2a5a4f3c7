"""Moving a site's store to another folder or bucket."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

from cagecount.errors import CagecountError
from cagecount.progress import track
from cagecount.services.archive import Archive
from cagecount.services.store import MOVED, FolderStore, Store, open_store
from cagecount.services.store.media import open_media, put_index
from cagecount.site import Site
from cagecount.site.file import with_setting

ORIGIN = "moving-from"  # marks a destination until the move is complete


def move_store(site: Site, address: str) -> int:
    """Copy and verify every object, and then point site.yaml there. The old store is kept, closed to writing."""
    site_file = (site.folder / "site.yaml").resolve()
    edited, mode = with_setting(site_file, "store", address), site_file.stat().st_mode
    old, new = open_store(site), open_store(site, address)
    old.greet()
    new.greet()
    if any(f"{a.address}/".startswith(f"{b.address}/") for a, b in ((old, new), (new, old))):
        raise CagecountError(f"{address} is the store, or overlaps it. Choose another place.")
    there = set(new.walk())
    if there and not (ORIGIN in there and new.get(ORIGIN).decode() == old.address):
        raise CagecountError(f"{address} is not empty. Choose an empty folder or prefix.")
    with ExitStack() as locks:
        for cage in site.cages:
            locks.enter_context(old.lock(Archive(site, cage).lock_name))
        if old.exists(MOVED) and old.get(MOVED).decode() != new.address:
            old.refuse_if_moved()
        new.put(ORIGIN, old.address.encode())
        keys = [key for key in old.walk() if key not in (MOVED, ORIGIN)]
        for key in track(keys, "Copying the store"):
            _copy(old, new, key, key in there)
        for key in there - {*keys, ORIGIN}:  # since an interrupted move, the old store has dropped it
            new.delete(key)
        old.put(MOVED, new.address.encode())
        with (folder := FolderStore(site_file.parent)).draft() as file:
            os.fchmod(file.fileno(), mode)  # it may hold secrets
            file.write(edited.encode())
            folder.commit(file, site_file.name)
        new.delete(ORIGIN)
    return len(keys)


def _copy(old: Store, new: Store, key: str, is_there: bool) -> None:
    if not re.fullmatch(r"(recordings|pictures)/[0-9a-f]{64}\.\w+", key):
        new.put(key, old.get(key))
    elif not is_there:
        folder, suffix = key.partition("/")[0], Path(key).suffix
        if (digest := new.put_by_content(folder, old.local(key), suffix)) != Path(key).stem:
            new.delete(f"{folder}/{digest}{suffix}")
            raise old.damaged(key)
        put_index(new, key, open_media(old, key))
