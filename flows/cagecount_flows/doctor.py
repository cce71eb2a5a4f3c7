"""`cagecount doctor`: each service and each cage, checked at once."""

import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cagecount.errors import CagecountError, ServiceError
from cagecount.services import tracking
from cagecount.services.addresses import redact
from cagecount.services.labelling import loop
from cagecount.services.nightly import notify
from cagecount.services.registry import current_registry
from cagecount.services.store import is_s3, open_store, reach_store
from cagecount.services.training import tuning
from cagecount.site import Site
from cagecount_flows.runtime import configure_prefect, prefect_url, served_url

Check = Callable[[], str]
THREADS = 8


def examine(site: Site) -> list[dict[str, str]]:
    services: dict[str, Check] = {"store": partial(_store, site), "MLflow": partial(_mlflow, site)}
    services |= {"Prefect": partial(_prefect, site), "Optuna": partial(_optuna, site)}
    if loop.studio_address(site):
        services["Label Studio"] = partial(_label_studio, site)
    if site.dask_url:
        services["Dask"] = partial(_dask, site)
    services["notify"] = partial(notify.check, site)
    with ThreadPoolExecutor(THREADS) as threads:
        rows = list(threads.map(_row, services, services.values()))
    has_mlflow = rows[1]["status"] == "ok"
    return rows + [_row(f"cage {name}", partial(_cage, site, name, has_mlflow)) for name in site.cages]


def _row(name: str, check: Check) -> dict[str, str]:
    try:
        return {"check": name, "status": "ok", "reason": check()}
    except (CagecountError, OSError) as error:
        return {"check": name, "status": "failed", "reason": str(error).replace("\n", " ")}


def _store(site: Site) -> str:
    store = reach_store(site)
    key = f".probe-{uuid.uuid4().hex}"
    try:
        store.put(key, b"first")
        if store.add(key, b"second") or store.get(key) != b"first":
            raise ServiceError("The store's S3 server ignores conditional writes, which locks need. Check `s3_url`.")
    finally:
        store.delete(key)
    return store.address


def _mlflow(site: Site) -> str:
    tracking.connect(site)
    return redact(tracking.tracking_uri(site))


def _prefect(site: Site) -> str:
    configure_prefect(site)
    return redact(prefect_url(site) or served_url(site) or "embedded")


def _optuna(site: Site) -> str:
    tuning.connect_optuna(site)
    return redact(tuning.optuna_server(site).address)


def _label_studio(site: Site) -> str:
    loop.connect_studio(site)
    return redact(loop.studio_address(site))


def _dask(site: Site) -> str:
    from cagecount_flows.cluster import greet_dask

    return f"{greet_dask(site)} workers"


def _cage(site: Site, name: str, has_mlflow: bool) -> str:
    inbox = site.cages[name].inbox
    if inbox and is_s3(inbox):
        open_store(site, inbox).greet()
    elif inbox and not (site.folder / inbox).is_dir():
        raise CagecountError(f"Its inbox {inbox} is not a folder. Make it, or correct `inbox`.")
    layout = site.current_layout(name)[1]
    if not has_mlflow:
        return "its model cannot be checked without MLflow"
    if not (champion := (registry := current_registry(site, name)).champion):
        return "no model yet"
    if differences := layout.differences(champion.model.card.layout):
        raise CagecountError(f"Its layout differs from its model's: {', '.join(differences)}. Run `cagecount train`.")
    return f"{registry.name} version {champion.version}"
