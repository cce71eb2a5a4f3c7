"""Pointing Prefect at a site. Prefect reads its settings on import, so this comes first."""

import importlib
import os
from collections.abc import Callable
from typing import Any

from filelock import FileLock, Timeout

from cagecount.services.addresses import Server, expand
from cagecount.services.store import reach_store
from cagecount.site import Site
from cagecount_flows import embedded

START_S = 180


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


def _greet_services(site: Site, flow: str) -> None:
    """Before Prefect's slow start, so that a dead server is known soon. An estimate tells the farm of it instead."""
    if flow not in ("estimate", "move_store"):
        reach_store(site)
    if flow in ("push_frames", "pull_labels"):
        from cagecount.services.labelling import connect_studio

        connect_studio(site)
    if flow in ("push_frames", "train", "compare", "promote", "rollback"):
        from cagecount.services.tracking import connect

        connect(site)
    if flow == "train" and site.optuna_url:
        from cagecount.services.tuning import connect_optuna

        connect_optuna(site)


def load_flow(site: Site, module: str, name: str) -> Callable[..., Any]:
    """A flow, once Prefect is ready to run it."""
    _greet_services(site, name)
    if not (is_served := configure_prefect(site)):
        os.environ["PREFECT_API_URL"] = embedded.start(log := site.work_path("logs", "embedded-prefect.log"))
    flow = getattr(importlib.import_module(f"cagecount_flows.{module}"), name)
    if not is_served:
        import httpx

        if name == "estimate":  # while there is nothing else to do
            importlib.import_module("cagecount.services.registry")
        with Server("Embedded Prefect", url := os.environ["PREFECT_API_URL"], str(log)).reaching():
            httpx.get(f"{url}/health", timeout=START_S, trust_env=False)
    return flow


def configure_prefect(site: Site, starting: str | None = None) -> bool:
    """Use the site's server, or the one that `serve` is running or starting. False if there is none."""
    remote = remote_url(site)
    if url := remote or starting or served_url(site):
        os.environ["PREFECT_API_URL"] = url
    for key, value in {
        "PREFECT_HOME": str(site.work_path("prefect")),
        "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
        "PREFECT_LOGGING_EXTRA_LOGGERS": "cagecount",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # its tracebacks still reach the UI
    }.items():
        os.environ.setdefault(key, value)
    if remote:
        from prefect import get_client

        def greet() -> None:
            with get_client(sync_client=True) as client:
                client.read_flow_runs(limit=1)  # unlike its greeting, this needs the password

        Server("Prefect", remote, "`prefect_url` and any `PREFECT_API_AUTH_STRING`").greet(greet)
    return bool(url)
