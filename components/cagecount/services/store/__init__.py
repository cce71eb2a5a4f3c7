"""The object store: a folder, or a prefix in an S3 bucket."""

from functools import cache
from pathlib import Path

from cagecount.errors import ServiceError
from cagecount.fingerprint import fingerprint
from cagecount.services.addresses import expand
from cagecount.services.store.base import MOVED, Store
from cagecount.services.store.folder import FolderStore
from cagecount.site import Site

__all__ = ["MOVED", "FolderStore", "Store", "is_s3", "open_store", "reach_store"]


def is_s3(address: str | Path) -> bool:
    return str(address).lower().startswith("s3://")


def open_store(site: Site, address: str | None = None) -> Store:
    """The site's store, or another place as seen from the site."""
    if not is_s3(address := address or site.store):
        return FolderStore((site.folder / address).resolve())
    return _s3_store(address, expand(site.s3_url), site.work_path("store"), site.cache_gb)


def reach_store(site: Site) -> Store:
    """The site's store, once it has answered and is known to be in use."""
    (store := open_store(site)).greet()
    store.refuse_if_moved()
    if isinstance(store, FolderStore) and not store.root.is_relative_to(site.folder):
        _refuse_if_unmounted(store, site.work_path(f"store-in-use-{fingerprint(store.address)}"))
    return store


def _refuse_if_unmounted(store: FolderStore, witness: Path) -> None:
    """Or a new store would begin under the mount point, and vanish when the disk comes back."""
    if not witness.exists() and store.exists("cages"):
        witness.touch()
    if witness.exists() and not store.exists("cages"):
        raise ServiceError(f"The store {store.root} has gone. Mount its disk, or delete {witness} to start afresh.")


@cache
def _s3_store(address: str, endpoint: str, work: Path, cache_gb: float) -> Store:
    from cagecount.services.store.s3 import S3Store

    return S3Store(address, endpoint, work, cache_gb * 1e9)
