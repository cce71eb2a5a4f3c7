"""MLflow's runs."""

import logging
import os
import sqlite3
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from cagecount.services.addresses import Server, expand, redact
from cagecount.services.drafts import create_database
from cagecount.services.store import open_store
from cagecount.site import Site

# A dead server should cost seconds, not minutes of retries.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")  # it logs a traceback beside each error

from mlflow import MlflowClient
from mlflow.entities import Param

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PATH_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


def mlflow_url(site: Site) -> str:
    uri = expand(site.mlflow_url) or os.environ.get("MLFLOW_TRACKING_URI", "")
    if (parts := urlsplit(uri)).scheme.startswith("http") and parts.password:
        # MLflow quotes its address in every error, so the password goes where it is never quoted.
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username or "")
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password)
        return redact(uri)
    return uri


def tracking_uri(site: Site) -> str:
    return mlflow_url(site) or f"sqlite:///{site.folder / 'mlflow.db'}"


def artifact_root(site: Site) -> str:
    return (site.folder / "mlflow-artifacts").as_uri()


def mlflow_server(site: Site) -> Server:
    return Server("MLflow", tracking_uri(site), "`mlflow_url`")


def connect(site: Site) -> MlflowClient:
    """Whenever one of its calls fails, the error names the server."""
    logging.getLogger("alembic").setLevel(logging.WARNING)
    server = mlflow_server(site)

    def greet(uri: str = server.address) -> MlflowClient:
        client = MlflowClient(uri, uri)  # the first one creates the tables
        client.search_experiments(max_results=1)
        return client

    if server.address.startswith("http"):
        return server.guard(server.greet(greet))
    with FileLock(site.work_path("locks", "mlflow")), server.reaching():
        if not mlflow_url(site):
            create_database(site.folder / "mlflow.db", greet)
            _follow_move(site)
        return server.guard(greet())


def _follow_move(site: Site) -> None:
    """MLflow stores absolute paths and has no call to change them, but a site may be moved, copied or restored."""
    with closing(sqlite3.connect(site.folder / "mlflow.db", timeout=60)) as database, database:
        places = database.execute("SELECT artifact_location FROM experiments WHERE name LIKE 'cagecount-%'")
        for old in {place.rpartition("/")[0] for (place,) in places} - {artifact_root(site)}:
            for table, column in PATH_COLUMNS:
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                database.execute(update, (f"{old}/", f"{artifact_root(site)}/"))


@dataclass(frozen=True)
class Run:
    """An MLflow run that needs no global state."""

    client: MlflowClient
    experiment: str
    id: str

    def params(self, params: Mapping[str, Any]) -> None:
        self.client.log_batch(self.id, params=[Param(key, str(value)) for key, value in params.items()])

    def metrics(self, metrics: Mapping[str, float], step: int = 0) -> None:
        for key, value in metrics.items():
            self.client.log_metric(self.id, key, value, step=step)

    def epoch(self, epoch: int, metrics: Mapping[str, float]) -> None:
        self.metrics({f"epoch_{key}": value for key, value in metrics.items()}, epoch)

    def tags(self, tags: Mapping[str, Any]) -> None:
        for key, value in tags.items():
            self.client.set_tag(self.id, key, value)

    def figures(self, figures: Mapping[str, "Figure"]) -> None:
        for name, figure in figures.items():
            # At the top level, where the compare view shows them side by side.
            self.client.log_figure(self.id, figure, f"{name}.png", save_kwargs={"bbox_inches": "tight"})

    def inherit(self, source: str, params: Collection[str], metric_prefixes: tuple[str, ...]) -> None:
        """Copy from an earlier run, so that the two still compare name by name."""
        data = self.client.get_run(source).data
        self.params({key: value for key, value in data.params.items() if key in params})
        for key in data.metrics:
            if key.startswith(metric_prefixes):
                self.client.log_batch(self.id, self.client.get_metric_history(source, key))

    def files(self, folder: Path, under: str) -> str:
        self.client.log_artifacts(self.id, str(folder), under)
        return f"{self.client.get_run(self.id).info.artifact_uri}/{under}"

    def end_killed_children(self) -> None:
        _end_killed(self.client, self.experiment, but=self.id)

    @contextmanager
    def child(self, name: str) -> Iterator["Run"]:
        with _running(self.client, self.experiment, name, {"mlflow.parentRunId": self.id}) as run:
            yield run


def training_lock(site: Site, experiment_name: str) -> AbstractContextManager[Any]:
    return open_store(site).lock(experiment_name)


def start_run(site: Site, experiment_name: str, name: str) -> AbstractContextManager[Run]:
    """The caller holds the experiment's `training_lock`, so any run found running was killed."""
    client = connect(site)
    if found := client.get_experiment_by_name(experiment_name):
        if found.lifecycle_stage == "deleted":
            client.restore_experiment(found.experiment_id)
        experiment = found.experiment_id
    else:
        artifacts = None if mlflow_url(site) else f"{artifact_root(site)}/{uuid.uuid4().hex[:8]}"
        kind = {"mlflow.experimentKind": "custom_model_development"}  # opens on the runs, not on traces
        experiment = client.create_experiment(experiment_name, artifacts, kind)
    _end_killed(client, experiment)
    return _running(client, experiment, name, {})


def _end_killed(client: MlflowClient, experiment: str, but: str = "") -> None:
    for stale in client.search_runs([experiment], "attributes.status = 'RUNNING'"):
        if stale.info.run_id != but:
            client.set_terminated(stale.info.run_id, "KILLED")


@contextmanager
def _running(client: MlflowClient, experiment: str, name: str, tags: dict[str, str]) -> Iterator[Run]:
    run, status = (
        Run(client, experiment, client.create_run(experiment, None, tags, name).info.run_id),
        "FAILED",
    )
    try:
        yield run
        status = "FINISHED"
    finally:
        client.set_terminated(run.id, status)
