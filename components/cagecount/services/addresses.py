"""Addresses of the site's servers, whose passwords must reach no log, record or message."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from cagecount.errors import ServiceError, SiteError


def expand(address: str | None) -> str:
    """With each `${NAME}` taken from the environment."""
    if unset := [name for name in re.findall(r"\$\{(\w+)\}", address or "") if name not in os.environ]:
        raise SiteError(f"site.yaml uses ${{{unset[0]}}}, which is not set. Set it in the environment.")
    return os.path.expandvars(address or "")


def redact(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


@contextmanager
def reaching(service: str, address: str, setting: str) -> Iterator[None]:
    """Around the first call to a server. Each client library fails in its own ways, and quotes the address."""
    try:
        yield
    except Exception as error:
        cause = redact(str(error)).strip().partition("\n")[0][:160]
        raise ServiceError(
            f"{service} does not answer at {redact(address)}. Check it, and {setting}.\n{cause}"
        ) from None
