"""The scheduled run of one cage."""

import logging
from pathlib import Path
from typing import Any

from prefect import flow

from cagecount.services import notify
from cagecount.services.addresses import why
from cagecount.services.archive import Archive
from cagecount.services.reporting import write_report
from cagecount.services.scoring import watch
from cagecount.site import load_site
from cagecount_flows.estimate import estimate
from cagecount_flows.ingest import ingest
from cagecount_flows.runs import own_deployed_run

log = logging.getLogger("cagecount")


@flow
def nightly(site: Path, cage: str) -> list[dict[str, Any]]:
    """Ingest the inbox, score what is pending, alert, and write the report. Running it twice does no harm."""
    own_deployed_run(settings := load_site(site))
    archive, failure = Archive(settings, cage), None
    try:
        for each in ingest.fn(site, cage) if settings.cages[cage].inbox else ():
            for problem in each.problems:
                log.warning("%s: %s", each.file, problem)
        with archive.lock():
            watch(archive)
    except Exception as error:  # what is in the store already is still scored
        failure = error
    try:
        rows = estimate.fn(site, cage)
    finally:
        write_report(settings)
    if failure:
        notify.tell_of_failure(settings, cage, f"its inbox was not ingested. {why(failure)}")
        raise failure
    return rows
