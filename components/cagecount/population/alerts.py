"""What a farm must be told, once."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from cagecount.population.estimate import Estimate
from cagecount.population.trend import WINDOW, Loss


class Alert(BaseModel, frozen=True):
    format: Literal[1] = 1
    cage: str
    date: dt.date
    kind: Literal["loss", "no-estimate"]
    message: str
    stock_after: float | None = None
    delivered: dict[str, bool] = {}  # by the digest of each address that is to get it


def new_alerts(
    cage: str, estimates: Sequence[Estimate], losses: Sequence[Loss], raised: Sequence[Alert]
) -> list[Alert]:
    told = {alert.date for alert in raised if alert.kind == "no-estimate"}
    alerts = [
        Alert(
            cage=cage,
            date=each.date,
            kind="no-estimate",
            message=f"No estimate ({each.status}): {each.reason}.",
        )
        for each in estimates
        if each.population is None and each.date not in told
    ]
    untold = list(losses)
    for alert in raised:  # each stands for one loss at most
        if matches := [loss for loss in untold if _same_loss(loss, alert)]:
            untold.remove(min(matches, key=lambda loss: abs(loss.noticed - alert.date)))
    for loss in untold:
        alerts.append(Alert(cage=cage, date=loss.noticed, kind="loss", message=str(loss), stock_after=loss.after))
    return sorted(alerts, key=lambda alert: alert.date)


def _same_loss(loss: Loss, alert: Alert) -> bool:
    """A revision or a rescoring can move a loss by some nights. A further one starts from what was left."""
    if alert.stock_after is None:
        return False
    further = loss.since > alert.date and abs(loss.before - alert.stock_after) < abs(loss.after - alert.stock_after)
    margin = dt.timedelta(days=WINDOW)
    return not further and loss.since - margin <= alert.date <= loss.noticed + margin
