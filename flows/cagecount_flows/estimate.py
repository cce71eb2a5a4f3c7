"""Scoring what is pending, and telling the farm."""

import datetime as dt
import logging
import re
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.artifacts import create_table_artifact
from prefect.events import emit_event

from cagecount.errors import CagecountError
from cagecount.population.alerts import new_alerts
from cagecount.population.estimate import Estimate, Reading
from cagecount.population.trend import follow
from cagecount.progress import track
from cagecount.services import notify
from cagecount.services.archive import Archive
from cagecount.services.records import Stored
from cagecount.services.scoring import Scorer, pending
from cagecount.services.store import key_part
from cagecount.site import load_site
from cagecount_flows.tasks import step

LAYOUT_CHANGED = "cagecount.layout.changed"

log = logging.getLogger("cagecount")
read_recording = step("score recording", Scorer.read)


def resource_id(cage: str) -> str:
    return f"cagecount.cage.{key_part(cage)}"


@flow
def estimate(site: Path, cage: str | None = None, rescore_from: dt.date | None = None) -> list[dict[str, Any]]:
    """Score every pending date and raise its alerts. Returns the new or revised estimates."""
    settings, rows, broken = load_site(site), [], []
    for name in settings.cage_names(cage):
        archive = Archive(settings, name)
        try:
            with archive.lock():
                scored = _score_cage(archive, rescore_from)
                _alert(archive, scored)
            dates = {each.date.isoformat() for each in scored}
            rows += [row for row in archive.history() if row["date"] in dates] if dates else []
        except (CagecountError, OSError) as error:  # the store's, so there is nowhere to record it
            broken.append(f"{name}: {error}")
            notify.tell_of_failure(settings, name, str(error))
    table = [row | {"recordings": len(row["recordings"])} for row in rows]
    key = re.sub("[^a-z0-9]+", "-", f"estimates {cage or ''}".lower()).strip("-")
    create_table_artifact(table or [{"estimates": "nothing was pending"}], key=key, description="New estimates")
    if broken:
        raise CagecountError("\n".join(broken))
    return rows


def _score_cage(archive: Archive, rescore_from: dt.date | None) -> list[Estimate]:
    scorer, scored = Scorer(archive), []
    latest = {each.date: each for each in archive.estimates()}
    for date, recordings in track(pending(archive, rescore_from).items(), f"Scoring {archive.cage}"):
        if (result := _score_date(scorer, date, recordings)) != latest.get(date):
            archive.add_estimate(result)
            scored.append(result)
    return scored


def _score_date(scorer: Scorer, date: dt.date, recordings: list[Stored]) -> Estimate:
    try:
        result, model = scorer.plan(date, recordings)
        if model is None:
            return result
        readings = []
        for stored in recordings:
            try:
                readings.append(read_recording(scorer, model, stored))
            except Exception as error:  # whatever broke, the other recordings still count
                readings.append(Reading(recording=stored.id, name=stored.name, fault="failed", dropped=_why(error)))
        return result.model_copy(update=dict(scorer.pool(model, date, readings)))
    except Exception as error:  # the farm hears of it, and the next run tries again
        unread = [Reading(recording=stored.id, name=stored.name) for stored in recordings]
        return Estimate(cage=scorer.archive.cage, date=date, status="failed", reason=_why(error), readings=unread)


def _why(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0][:300]
    return first_line if isinstance(error, CagecountError) else f"{type(error).__name__}: {first_line}"


def _alert(archive: Archive, scored: list[Estimate]) -> None:
    resource = {"prefect.resource.id": resource_id(archive.cage), "prefect.resource.name": archive.cage}
    estimates, addresses = archive.estimates(), list(map(notify.digest, archive.site.notify))
    for alert in new_alerts(archive.cage, estimates, follow(estimates, archive.diary()).losses, archive.alerts()):
        emit_event(
            f"cagecount.alert.{alert.kind}",
            resource,
            payload=alert.model_dump(mode="json", include={"cage", "date", "message"}),
        )
        archive.put_alert(alert.model_copy(update={"undelivered": addresses}))
        log.warning("%s, %s: %s", archive.cage, alert.date, alert.message)
    for place in notify.deliver(archive):
        log.warning("Address %d in `notify` did not take %s's alerts. The next run tries again.", place, archive.cage)
    if scored and scored[-1] == estimates[-1] and scored[-1].status == "needs_retraining":
        emit_event(LAYOUT_CHANGED, resource, payload={"cage": archive.cage, "reason": scored[-1].reason})
