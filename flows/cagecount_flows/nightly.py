"""The scheduled run of one cage."""

import logging
from pathlib import Path
from typing import Any

from prefect import flow

from cagecount.services.archive import Archive
from cagecount.services.reporting import write_report
from cagecount.services.scoring import watch
from cagecount.site import load_site
from cagecount_flows.estimate import estimate
from cagecount_flows.ingest import ingest

log = logging.getLogger("cagecount")


@flow
def nightly(site: Path, cage: str) -> list[dict[str, Any]]:
    """Ingest the inbox, score what is pending, alert, and write the report. Running it twice does no harm."""
    settings = load_site(site)
    try:
        for each in ingest(site, cage) if settings.cages[cage].inbox else ():
            for problem in each.problems:
                log.warning("%s: %s", each.file, problem)
        with (archive := Archive(settings, cage)).lock():
            watch(archive)
    finally:  # whatever became of the ingest, the farm hears of a date without a number
        rows = estimate(site, cage)
        write_report(settings)
    return rows
