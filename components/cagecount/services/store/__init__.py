"""The object store: a folder, or a prefix in an S3 bucket."""

from functools import cache
from pathlib import Path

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
    return store


@cache
def _s3_store(address: str, endpoint: str, work: Path, cache_gb: float) -> Store:
    from cagecount.services.store.s3 import S3Store

    return S3Store(address, endpoint, work, cache_gb * 1e9)
