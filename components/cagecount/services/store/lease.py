"""A lock between machines: an object that its holder keeps rewriting."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

from cagecount.errors import LockLostError, ServiceError
from cagecount.services.store.bucket import Bucket, ConditionFailedError

LEASE_S = 60


@contextmanager
def lease(bucket: Bucket, key: str, owner: str) -> Iterator[None]:
    """The caller makes sure that no other live process has this `owner`, so its own old lease is void."""

    def claim(renewing: bool = False) -> bool:
        try:
            held = bucket.call("get_object", key)
            now, renewed = held["ResponseMetadata"]["HTTPHeaders"]["date"], held["LastModified"]  # the server's clock
            expired = (parsedate_to_datetime(now) - parsedate_to_datetime(renewed)).total_seconds() > LEASE_S
            if not held["Body"].startswith(f"{owner}\n".encode()) and (renewing or not expired):
                return False
            condition = {"IfMatch": held["ETag"]}
        except FileNotFoundError:
            if renewing:
                return False
            condition = {"IfNoneMatch": "*"}
        with suppress(ConditionFailedError, FileNotFoundError):
            return bool(bucket.call("put_object", key, Body=f"{owner}\n{uuid.uuid4()}".encode(), **condition))
        return False

    def renew() -> None:
        while not released.wait(LEASE_S / 6):
            with suppress(ServiceError):
                if not claim(renewing=True):
                    lost.set()

    while not claim():
        time.sleep(0.5)
    released, lost = threading.Event(), threading.Event()
    (renewals := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        released.set()
        renewals.join()
        with suppress(ServiceError):  # it then runs out by itself
            if claim(renewing=True):
                bucket.call("delete_object", key)
            else:
                lost.set()
    if lost.is_set():
        raise LockLostError("S3 was out of reach for so long that another machine took over. Run this again.")
