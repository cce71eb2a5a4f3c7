"""Spreading jobs over a Dask scheduler's workers, as Prefect tasks."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from cagecount.errors import ServiceError, SiteError
from cagecount.services.addresses import Server, expand, first_line
from cagecount.services.workers import Job, Spread
from cagecount.site import Site
from cagecount_flows.tasks import task_of

PATIENCE_S = 30  # between looks at whether any worker is left


def greet_dask(site: Site) -> int:
    """The number of workers."""
    from distributed import Client

    from cagecount.services.tracking import mlflow_url

    if not mlflow_url(site):
        raise SiteError("Dask's workers fetch models from an MLflow server. Set `mlflow_url`, or remove `dask_url`.")
    address = expand(site.dask_url)

    def count() -> int:
        with Client(address, timeout=7, set_as_default=False) as client:
            return len(client.nthreads())

    if not (workers := Server("Dask's scheduler", address, "`dask_url`").greet(count)):
        raise ServiceError("Dask's scheduler has no workers. Start one with `dask worker`, or remove `dask_url`.")
    return workers


def spread_of(site: Site) -> Spread | None:
    return partial(_spread, site) if site.dask_url else None


def _spread(site: Site, name: str, jobs: Sequence[Job]) -> list[BaseException]:
    from prefect_dask.task_runners import DaskTaskRunner

    from cagecount.services.tracking import mlflow_url

    greet_dask(site)
    # A password stays in the environment: each worker has its own.
    shared = site.model_copy(update={"notify": [], "mlflow_url": site.mlflow_url or mlflow_url(site)})
    errors: list[BaseException] = []
    with DaskTaskRunner(address=expand(site.dask_url)) as runner:
        task = task_of(name, _run)
        futures = [runner.submit(task, {"work": partial(_work, shared, job)}) for job in jobs]
        for future in futures:
            while future.wrapped_future.status == "pending":
                future.wait(PATIENCE_S)
                if future.wrapped_future.status == "pending" and not runner.client.nthreads():
                    runner.client.cancel([each.wrapped_future for each in futures])
                    return [ServiceError("Dask's scheduler has lost all its workers.")]
            try:
                future.result()
            except Exception as error:
                errors.append(ServiceError(f"A Dask worker failed: {first_line(error)}"))
    return errors


def _run(work: Callable[[], None]) -> None:
    """Prefect and Dask take plain arguments apart on the way, and leave a function whole."""
    work()


def _work(site: Site, job: Job) -> None:
    from distributed import get_worker

    job(site.seen_from(Path(get_worker().local_directory)))
