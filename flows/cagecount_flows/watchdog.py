"""Telling the farm when no run can start, so that none could tell it."""

import datetime as dt
import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cagecount.errors import DiskFullError
from cagecount.services.nightly import notify
from cagecount.site import Site

LOOK_EVERY_S = 300
FULL_BYTES = 50_000_000  # well inside the reserve that ingest leaves, so something else is filling the disk

_told: dict[str, dt.date] = {}


def tell_daily(site: Site, why: str) -> None:
    if _told.get(why) != site.today():
        logging.getLogger("cagecount").warning("%s", why)
        if notify.tell_of_failure(site, "every cage", why):
            _told[why] = site.today()


@contextmanager
def watching_disk(site: Site) -> Iterator[None]:
    def watch() -> None:
        while not stopping.wait(LOOK_EVERY_S):
            if shutil.disk_usage(site.folder).free < FULL_BYTES:
                tell_daily(site, str(DiskFullError(site.folder)))

    stopping = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        stopping.set()
