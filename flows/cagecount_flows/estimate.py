"""Scoring what is pending, and telling the farm."""

import datetime as dt
import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prefect import flow
from prefect.artifacts import create_table_artifact
from prefect.events import emit_event

from cagecount.errors import CagecountError
from cagecount.population.alerts import new_alerts
from cagecount.population.estimate import Estimate, Pooled, Reading, refusal
from cagecount.population.trend import follow
from cagecount.progress import track
from cagecount.services.addresses import first_line, why
from cagecount.services.archive import Archive
from cagecount.services.nightly import notify
from cagecount.services.nightly.schedule import is_settled, pending, settle
from cagecount.services.nightly.scoring import Scorer
from cagecount.services.store import reach_store
from cagecount.services.store.records import Stored
from cagecount.site import key_part, load_site
from cagecount_flows.cluster import spread_of
from cagecount_flows.tasks import step

if TYPE_CHECKING:
    from cagecount.model import CageModel

LAYOUT_CHANGED = "cagecount.layout.changed"

log = logging.getLogger("cagecount")
read_recording = step("score recording", Scorer.read)


@flow
def estimate(site: Path, cage: str | None = None, rescore_from: dt.date | None = None) -> list[dict[str, Any]]:
    """Score every pending date and raise its alerts. Returns the new or revised estimates."""
    settings, rows, broken = load_site(site), [], []
    try:
        reach_store(settings)
    except Exception as error:
        notify.tell_of_failure(settings, cage or "every cage", why(error))
        raise
    for name in settings.cage_names(cage):
        archive = Archive(settings, name)
        try:
            if not rescore_from and is_settled(archive):
                continue
            with archive.lock():
                scored = _score_cage(archive, rescore_from)
                _alert(archive, scored)
                settle(archive)
            dates = {each.date.isoformat() for each in scored}
            rows += [row for row in archive.history() if row["date"] in dates] if dates else []
        except Exception as error:  # most likely the store's, so there is nowhere to record it
            broken.append(f"{name}: {why(error)}")
            notify.tell_of_failure(settings, name, why(error))
    table = [row | {"recordings": len(row["recordings"])} for row in rows]
    key = re.sub("[^a-z0-9]+", "-", f"estimates {cage or ''}".lower()).strip("-")
    create_table_artifact(table or [{"estimates": "nothing was pending"}], key=key, description="New estimates")
    if broken:
        raise CagecountError("\n".join(broken))
    return rows


def _score_cage(archive: Archive, rescore_from: dt.date | None) -> list[Estimate]:
    scorer, scored = Scorer(archive), []
    latest = {each.date: each for each in archive.estimates()}
    _detect_on_workers(scorer, dates := pending(archive, rescore_from))
    due = pending(archive) if rescore_from else dates
    for date, recordings in track(dates.items(), f"Scoring {archive.cage}"):
        if (result := _score_date(scorer, date, recordings)).status == "failed" and date not in due:
            raise CagecountError(f"{date} keeps its estimate, as it could not be scored again: {result.reason}")
        if result != latest.get(date):
            archive.add_estimate(result)
            scored.append(result)
    return scored


def _detect_on_workers(scorer: Scorer, dates: dict[dt.date, list[Stored]]) -> None:
    """They leave their detections in the store. Whatever they do not is then detected here."""
    if spread := spread_of(scorer.archive.site):
        try:
            errors = spread("detect", jobs) if (jobs := scorer.jobs(dates)) else []
        except Exception as error:  # the night's number matters more than where it is computed
            errors = [error]
        for message in dict.fromkeys(map(first_line, errors)):
            log.warning("%s Scoring on this machine instead.", message)


def _score_date(scorer: Scorer, date: dt.date, recordings: list[Stored]) -> Estimate:
    def pooled_by(model: "CageModel") -> Pooled:
        return scorer.pool(model, date, [_reading(scorer, model, stored) for stored in recordings])

    try:
        result, model = scorer.plan(date, recordings)
        if model is None or (result := result.model_copy(update=dict(pooled_by(model)))).population is None:
            return result
        # Read by both, a night tells a change of model from a loss.
        others = {version: pooled_by(other).log_population for version, other in scorer.neighbours(result).items()}
        return result.model_copy(update={"other_versions": {key: each for key, each in others.items() if each}})
    except Exception as error:  # the farm hears of it, and the next run tries again
        return scorer.unscored(date, recordings, "failed", why(error))


def _reading(scorer: Scorer, model: "CageModel", stored: Stored) -> Reading:
    try:
        return read_recording(scorer, model, stored)
    except Exception as error:  # whatever broke, the other recordings still count
        return refusal(stored.id, stored.name, "failed", why(error))


def _alert(archive: Archive, scored: list[Estimate]) -> None:
    resource = {
        "prefect.resource.id": f"cagecount.cage.{key_part(archive.cage)}",
        "prefect.resource.name": archive.cage,
    }
    estimates, addresses = archive.estimates(), list(map(notify.digest, archive.site.notify))
    for alert in new_alerts(archive.cage, estimates, follow(estimates, archive.diary()).losses, archive.alerts()):
        emit_event(
            f"cagecount.alert.{alert.kind}",
            resource,
            payload=alert.model_dump(mode="json", include={"cage", "date", "message"}),
        )
        archive.put_alert(alert.model_copy(update={"delivered": dict.fromkeys(addresses, False)}))
        log.warning("%s, %s: %s", archive.cage, alert.date, alert.message)
    for place in notify.deliver(archive):
        log.warning("Address %d in `notify` did not take %s's alerts. The next run tries again.", place, archive.cage)
    if estimates and estimates[-1] in scored and estimates[-1].status == "needs_retraining":
        emit_event(LAYOUT_CHANGED, resource, payload={"cage": archive.cage, "reason": estimates[-1].reason})
