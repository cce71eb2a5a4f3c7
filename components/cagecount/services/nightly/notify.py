"""Sending alerts to the site's Apprise addresses."""

import hashlib
import os
from collections.abc import Sequence
from types import ModuleType

from cagecount.errors import SiteError
from cagecount.population.alerts import Alert
from cagecount.services.addresses import expand
from cagecount.services.archive import Archive
from cagecount.site import Site

MAX_LINES = 10


def digest(address: str) -> str:
    """Stands for an address in the store, because addresses hold secrets."""
    return hashlib.sha256(address.encode()).hexdigest()[:16]


def deliver(archive: Archive) -> list[int]:
    """Send each address what it has not yet taken, in one message. Returns the failed ones' places in `notify`."""
    failed, current = [], list(map(digest, archive.site.notify))
    for alert in archive.alerts():
        # An address that failed and is gone has been corrected: what it missed goes to the new ones.
        gone = {key for key, taken in alert.delivered.items() if not taken and key not in current}
        if gone and current:
            archive.put_alert(
                alert.model_copy(update={"delivered": {key: alert.delivered.get(key, False) for key in current}})
            )
    for place, address in enumerate(archive.site.notify, 1):
        waiting = [alert for alert in archive.alerts() if alert.delivered.get(digest(address)) is False]
        if waiting and not _send(address, waiting):
            failed.append(place)
            continue
        for alert in waiting:
            archive.put_alert(alert.model_copy(update={"delivered": alert.delivered | {digest(address): True}}))
    return failed


def tell_of_failure(site: Site, cage: str, why: str) -> bool:
    """For a fault that cannot be recorded in the store. Returns whether any address took it, or there is none."""
    alert = Alert(cage=cage, date=site.today(), kind="no-estimate", message=f"No estimate (failed): {why}")
    taken = [_send(address, [alert]) for address in site.notify]
    return any(taken) or not taken


def check(site: Site) -> str:
    for place, address in enumerate(site.notify, 1):
        if not _apprise().Apprise(expand(address)):
            raise SiteError(f"Address {place} in `notify` is not one that Apprise knows.")
    if not site.notify:
        return "none, so alerts reach only the log, the report and Prefect"
    return f"{len(site.notify)} addresses; nothing was sent"


def _apprise() -> ModuleType:
    import apprise

    apprise.logger.disabled = True  # it quotes addresses
    return apprise


def _send(address: str, alerts: Sequence[Alert]) -> bool:
    apprise = _apprise()
    alerts = sorted(alerts, key=lambda alert: (alert.kind == "loss", alert.date), reverse=True)
    lines = [f"{alert.date}: {alert.message}" for alert in alerts[:MAX_LINES]]
    if len(alerts) > MAX_LINES:
        lines.append(f"And {len(alerts) - MAX_LINES} earlier alerts: see the report.")
    title = f"{alerts[0].cage}: {'possible loss of fish' if alerts[0].kind == 'loss' else 'no estimate'}"
    kind, plain = apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT
    return bool(apprise.Apprise(os.path.expandvars(address)).notify("\n".join(lines), title, kind, plain))
