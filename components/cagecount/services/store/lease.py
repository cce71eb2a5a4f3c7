"""A lock between machines: an object that its holder keeps rewriting."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

from cagecount.errors import ServiceError
from cagecount.services.store.bucket import Bucket, ConditionFailedError

LEASE_S = 60


@contextmanager
def lease(bucket: Bucket, key: str, owner: str) -> Iterator[None]:
    """The caller makes sure that no other live process has this `owner`, so its own old lease is void."""

    def claim() -> bool:
        try:
            held = bucket.call("get_object", key)
            now, renewed = held["ResponseMetadata"]["HTTPHeaders"]["date"], held["LastModified"]  # the server's clock
            age = parsedate_to_datetime(now) - parsedate_to_datetime(renewed)
            if held["Body"].decode(errors="replace").partition("\n")[0] != owner and age.total_seconds() <= LEASE_S:
                return False
            condition = {"IfMatch": held["ETag"]}
        except FileNotFoundError:
            condition = {"IfNoneMatch": "*"}
        with suppress(ConditionFailedError, FileNotFoundError):
            return bool(bucket.call("put_object", key, Body=f"{owner}\n{uuid.uuid4()}".encode(), **condition))
        return False

    def renew() -> None:
        while not released.wait(LEASE_S / 6):
            with suppress(ServiceError):
                claim()

    while not claim():
        time.sleep(0.5)
    released = threading.Event()
    (renewing := threading.Thread(target=renew, daemon=True)).start()
    try:
        yield
    finally:
        released.set()
        renewing.join()
        with suppress(ServiceError):  # it then runs out by itself
            if claim():
                bucket.call("delete_object", key)
