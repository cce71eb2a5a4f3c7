"""A site's deployments: a nightly run for each cage, and retraining."""

import datetime as dt
import time
from contextlib import suppress
from typing import Any

import httpx
from prefect import Flow, get_client, serve
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.exceptions import ObjectAlreadyExists
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.services import ServiceErrorThresholdExceeded
from prefect.workers.process import ProcessWorker

from cagecount.errors import SiteError
from cagecount.presets import presets
from cagecount.site import Site, key_part
from cagecount.site.file import WORKERS_SITE
from cagecount_flows.estimate import LAYOUT_CHANGED
from cagecount_flows.nightly import nightly
from cagecount_flows.runs import OURS, end_killed_runs
from cagecount_flows.train import train
from cagecount_flows.watchdog import tell_daily

RUNS_AT_ONCE = 2  # so that a training does not hold up the night
POLL_S, RETRY_S = 2, 30


def deployments(site: Site) -> list[RunnerDeployment]:
    def deployment(flow: Flow, name: str, parameters: dict[str, str], **options: Any) -> RunnerDeployment:
        parameters = {"site": str(site.folder), **parameters}
        return RunnerDeployment.from_flow(
            flow,
            name,
            parameters=parameters,
            tags=[OURS],
            entrypoint_type=EntrypointType.MODULE_PATH,
            **options,
        )

    scheduled = []
    for name, cage in site.cages.items():
        try:
            schedule = Cron(cage.cron, timezone=site.timezone.key)
        except ValueError as error:
            raise SiteError(f"site.yaml, cages.{name}.cron: '{cage.cron}' is no schedule. Try '0 6 * * *'.") from error
        scheduled.append(deployment(nightly, key_part(name), {"cage": name}, schedule=schedule))

    asked = {"cage": "{{ event.payload.cage }}", "only_with_news": True}
    on_change = DeploymentEventTrigger(expect={LAYOUT_CHANGED}, parameters=asked)
    retrain = deployment(
        train,
        "retrain",
        {"site": WORKERS_SITE} if site.training_pool else {},
        triggers=[on_change] if site.retrain_automatically else [],
        work_pool_name=site.training_pool,
        concurrency_limit=1,
    )
    form = retrain._parameter_openapi_schema.properties  # so that the UI offers drop-down lists
    form["cage"]["enum"], form["preset"]["enum"] = list(site.cages), list(presets(site.folder))
    return [*scheduled, retrain]


def serve_deployments(site: Site, wanted: list[RunnerDeployment]) -> None:
    """Until interrupted. Schedules stay on, so that runs missed meanwhile happen at the next start."""
    while True:
        try:
            return _serve(site, wanted)
        except* (ServiceErrorThresholdExceeded, httpx.HTTPError):
            tell_daily(site, "Prefect does not answer, so no night is scored. `serve` keeps trying.")
        time.sleep(RETRY_S)


def _serve(site: Site, wanted: list[RunnerDeployment]) -> None:
    names = {deployment.name for deployment in wanted}
    with get_client(sync_client=True) as client:
        for run in end_killed_runs(site, served_before=dt.datetime.now(dt.UTC)):
            if run.deployment_id and client.read_flow(run.flow_id).name == nightly.name:  # make up for it at once
                client.create_flow_run_from_deployment(run.deployment_id)
        for old in client.read_deployments():
            if old.parameters.get("site") == str(site.folder) and old.name not in names:
                client.delete_deployment(old.id)  # of a cage that has left the site file
        if site.training_pool:
            with suppress(ObjectAlreadyExists):
                template = ProcessWorker.get_default_base_job_template()
                client.create_work_pool(
                    WorkPoolCreate(name=site.training_pool, type="process", base_job_template=template)
                )
    for pooled in (deployment for deployment in wanted if deployment.work_pool_name):
        pooled.apply()
    own = [deployment for deployment in wanted if not deployment.work_pool_name]
    serve(*own, pause_on_shutdown=False, print_starting_message=False, limit=RUNS_AT_ONCE, query_seconds=POLL_S)
