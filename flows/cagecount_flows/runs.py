"""Ending the Prefect runs of killed processes, which would otherwise stay RUNNING and hold their deployment's slot.

A run is tagged with a lock that its process holds in the site's folder. A free lock means a dead process.
"""

import datetime as dt
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from prefect import get_client, tags
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import FlowRun, State
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.runtime import flow_run
from prefect.states import Completed, Crashed

from cagecount.services import drafts
from cagecount.site import Site
from cagecount_flows.output import log_to_stderr

OURS, KILLED = "cagecount", "Its process was killed."
UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
START = dt.timedelta(minutes=10)  # within which a deployed run has its tag
LAST_WORD = dt.timedelta(minutes=1)  # within which the server has heard of a finished run's tasks

_until_exit = ExitStack()


def _tag(lock: Path) -> str:
    return f"process-{lock.name[-12:]}"


def _has_owner(run_tags: list[str]) -> bool:
    return any(tag.startswith("process-") for tag in run_tags)


@contextmanager
def owning_runs(site: Site) -> Iterator[None]:
    """For a command's runs."""
    end_killed_runs(site)
    with drafts.claimed(site.work_path("runs")) as lock, tags(OURS, _tag(lock)):
        yield


def own_deployed_run(site: Site) -> None:
    """The current run, if a deployment made it. It has a process of its own."""
    if OURS in flow_run.tags and not _has_owner(flow_run.tags):
        log_to_stderr()  # which is that of `serve` or of the worker
        lock = _until_exit.enter_context(drafts.claimed(site.work_path("runs")))
        with get_client(sync_client=True) as client:
            client.update_flow_run(flow_run.id, tags=[*flow_run.tags, _tag(lock)])
        end_killed_runs(site, served_before=dt.datetime.now(dt.UTC) - START)


def end_killed_runs(site: Site, served_before: dt.datetime | None = None) -> list[FlowRun]:
    """With `served_before`, also this site's deployed runs that began before then and never got their tag."""
    with get_client(sync_client=True) as client:

        def end(run: FlowRun) -> FlowRun:
            client.set_flow_run_state(run.id, Crashed(message=KILLED), force=True)
            return run

        def unfinished(**more: object) -> list[FlowRun]:
            return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(UNFINISHED | more))

        ended = list[FlowRun]()
        for lock in drafts.abandoned(site.work_path("runs")):
            ended += map(end, unfinished(tags={"all_": [_tag(lock)]}))
        for run in unfinished(deployment_id={"is_null_": False}) if served_before else ():
            is_ownerless = run.parameters.get("site") == str(site.folder) and not _has_owner(run.tags)
            if is_ownerless and run.state and served_before and run.state.timestamp < served_before:
                ended.append(end(run))
        _end_orphaned_tasks(client)
    return ended


def _end_orphaned_tasks(client: SyncPrefectClient) -> None:
    """Of crashed runs, and of those whose server stopped before it had heard their last word."""
    crashed, over = (
        {"state": {"type": {"any_": ["CRASHED"]}}},
        {"end_time": {"before_": dt.datetime.now(dt.UTC) - LAST_WORD}},
    )
    unheard: State = Completed(name="Ended", message="Its own last state was not recorded.")
    for condition, state in ((crashed, Crashed(message=KILLED)), (over, unheard)):
        for task in client.read_task_runs(
            flow_run_filter=FlowRunFilter.model_validate(condition | {"tags": {"all_": [OURS]}}),
            task_run_filter=TaskRunFilter.model_validate(UNFINISHED),
        ):
            client.set_task_run_state(task.id, state, force=True)
