"""Pointing Prefect at a site. Prefect reads its settings on import, so this comes first."""

import os

from filelock import FileLock, Timeout

from cagecount.services.addresses import expand, reaching
from cagecount.site import Site


def serve_lock(site: Site) -> FileLock:
    return FileLock(site.work_path("locks", "serve"), timeout=0)


def served_url(site: Site) -> str | None:
    """The Prefect server that `cagecount serve` is running for this site, if it is."""
    try:
        with serve_lock(site):
            return None
    except Timeout:
        address = site.work_path("prefect-url")
        return address.read_text() if address.exists() else None


def remote_url(site: Site) -> str | None:
    return expand(site.prefect_url) or os.environ.get("PREFECT_API_URL")


def configure_prefect(site: Site, starting: str | None = None) -> None:
    """Use the site's server, or the one that `serve` is starting, and otherwise an embedded one."""
    remote = remote_url(site)
    if url := remote or starting or served_url(site):
        os.environ["PREFECT_API_URL"] = url
    for key, value in {
        "PREFECT_HOME": str(site.work_path("prefect")),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
        "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
        "PREFECT_LOGGING_EXTRA_LOGGERS": "cagecount",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # its tracebacks still reach the UI
    }.items():
        os.environ.setdefault(key, value)
    if remote:
        from prefect import get_client

        with reaching("Prefect", remote, "`prefect_url`"), get_client(sync_client=True) as client:
            client.hello()
