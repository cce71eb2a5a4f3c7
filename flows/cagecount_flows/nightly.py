"""The scheduled run of one cage."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from prefect import Flow, flow
from prefect.client.schemas import FlowRun, State

from cagecount.services.addresses import why
from cagecount.services.archive import Archive
from cagecount.services.nightly import notify
from cagecount.services.nightly.reporting import write_report
from cagecount.services.nightly.schedule import watch
from cagecount.site import load_site
from cagecount_flows.estimate import estimate
from cagecount_flows.ingest import ingest
from cagecount_flows.runs import own_deployed_run

log = logging.getLogger("cagecount")


def _tell_of_crash(flow: Flow, flow_run: FlowRun, state: State) -> None:
    site, cage = load_site(flow_run.parameters["site"]), flow_run.parameters["cage"]
    notify.tell_of_failure(site, cage, "its nightly run was stopped or killed. The next one makes up for it.")


def _log_failure(flow: Flow, flow_run: FlowRun, state: State) -> None:
    log.error("%s: %s", flow_run.parameters["cage"], state.message)


@flow(on_crashed=[_tell_of_crash], on_failure=[_log_failure])
def nightly(site: Path, cage: str) -> list[dict[str, Any]]:
    """Ingest the inbox, score what is pending, alert, and write the report. Running it twice does no harm."""
    settings, failure = load_site(site), None
    archive = Archive(settings, cage)
    with suppress(httpx.HTTPError):  # the night's number matters more than Prefect's books
        own_deployed_run(settings)
    try:
        for each in ingest.fn(site, cage) if settings.cages[cage].inbox else ():
            for problem in each.problems:
                log.warning("%s: %s", each.file, problem)
        with archive.lock():
            watch(archive)
    except Exception as error:  # what is in the store already is still scored
        failure = error
    try:
        rows = estimate.fn(site, cage)  # which tells the farm itself if it fails
        for row in rows:
            outcome = f"{row['population']} fish ({row['low']} to {row['high']}), " * (row["population"] is not None)
            log.info("%s, %s: %s%s", cage, row["date"], outcome, row["status"])
        if failure:
            notify.tell_of_failure(settings, cage, f"its inbox was not ingested. {why(failure)}")
            raise failure
    finally:
        write_report(settings)
    return rows
