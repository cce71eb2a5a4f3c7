"""Pointing Prefect at a site. Prefect reads its settings on import, so this comes first."""

import importlib
import os
from typing import Any

from filelock import FileLock, Timeout

from cagecount.services.addresses import Server, expand, first_line
from cagecount.services.store import reach_store
from cagecount.site import Site
from cagecount_flows.processes import START_S, embedded_prefect


def serve_lock(site: Site, wait_s: float) -> FileLock:
    """Commands take it for a moment, to see whether `serve` holds it."""
    return FileLock(site.work_path("locks", "serve"), timeout=wait_s)


def served_url(site: Site) -> str | None:
    """The Prefect server that `cagecount serve` is running for this site, if it is."""
    if (address := site.work_path("prefect-url")).exists():
        try:
            with serve_lock(site, 0.05):
                address.unlink(missing_ok=True)  # of a killed one
        except Timeout:
            return address.read_text()
    return None


def prefect_url(site: Site) -> str | None:
    return expand(site.prefect_url) or os.environ.get("PREFECT_API_URL")


def _greet_services(site: Site, flow: str) -> None:
    """Before Prefect's slow start, so that a dead server is known soon. An estimate tells the farm of it instead."""
    if flow not in ("estimate", "move_store"):
        reach_store(site)
    if flow in ("push_frames", "pull_labels"):
        from cagecount.services.labelling.loop import connect_studio

        connect_studio(site)
    if flow in ("push_frames", "train", "compare", "promote", "rollback"):
        from cagecount.services.tracking import connect

        connect(site)
    if flow == "train" and site.optuna_url:
        from cagecount.services.training.tuning import connect_optuna

        connect_optuna(site)


def run_flow(site: Site, module: str, name: str, options: dict[str, Any]) -> Any:
    _greet_services(site, name)
    settings = "`prefect_url` or `serve`"
    if is_embedded := not configure_prefect(site):
        os.environ["PREFECT_API_URL"], log = embedded_prefect(site)
        settings = f"its log, {log}"
    flow = getattr(importlib.import_module(f"cagecount_flows.{module}"), name)
    import httpx

    from cagecount_flows.runs import owning_runs

    server = Server("Prefect", os.environ["PREFECT_API_URL"], settings)
    try:
        if is_embedded:
            if name == "estimate":  # while there is nothing else to do
                importlib.import_module("cagecount.services.registry")
            httpx.get(f"{server.address}/health", timeout=START_S, trust_env=False)
        with owning_runs(site):
            return flow(site.folder, **options)
    except httpx.HTTPError as error:  # every other client's are named already
        raise server.error(first_line(error)) from None


def configure_prefect(site: Site, starting: str | None = None) -> bool:
    """Use the site's server, or the one that `serve` is running or starting. False if there is none."""
    remote = prefect_url(site)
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
