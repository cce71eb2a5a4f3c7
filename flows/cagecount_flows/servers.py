"""`cagecount serve`: Prefect's and MLflow's servers on loopback, and the site's deployments."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from typing import NoReturn

from filelock import Timeout

from cagecount.errors import CagecountError, SiteError
from cagecount.services import tracking
from cagecount.site import Site
from cagecount_flows.embedded import HOST
from cagecount_flows.runtime import START_S, configure_prefect, remote_url, serve_lock, served_url

log = logging.getLogger("cagecount")


def run_servers(site: Site, prefect_port: int, mlflow_port: int) -> None:
    """Starts only those servers for which the site names no address of its own."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(serve_lock(site))
        except Timeout:
            raise CagecountError("`cagecount serve` is already running for this site.") from None
        remote, url = remote_url(site), f"http://{HOST}:{prefect_port}/api"
        configure_prefect(site, url)
        from cagecount_flows.deployments import deployments, serve_deployments

        wanted = deployments(site)
        if not remote:
            environment = {
                "PREFECT_SERVER_UI_API_URL": url,
                "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            }
            stack.enter_context(
                running_server(site, "prefect", ["server", "start"], prefect_port, "/api/health", environment)
            )
            site.work_path("prefect-url").write_text(url)
            stack.callback(site.work_path("prefect-url").unlink)
            log.info("Prefect UI: http://%s:%d", HOST, prefect_port)
        if not tracking.remote_uri(site):
            tracking.connect(site)
            store = ["--backend-store-uri", tracking.tracking_uri(site), "--no-serve-artifacts"]
            arguments = [
                "server",
                *store,
                "--default-artifact-root",
                tracking.artifact_root(site),
                "--workers",
                "1",
            ]
            environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
            stack.enter_context(running_server(site, "mlflow", arguments, mlflow_port, "/health", environment))
            log.info("MLflow UI: http://%s:%d", HOST, mlflow_port)
        log.info("Serving %s. Stop with Ctrl-C.", ", ".join(deployment.full_name for deployment in wanted))
        serve_deployments(site, wanted)


def run_worker(site: Site) -> NoReturn:
    """Becomes Prefect's own worker, pointed at this machine's copy of the site."""
    if not (site.training_pool and (remote_url(site) or served_url(site))):
        raise SiteError("A worker needs `training_pool` in site.yaml, and `prefect_url` or a running `serve`.")
    configure_prefect(site)
    options = ["--pool", site.training_pool, "--type", "process", "--limit", "1", "--install-policy", "never"]
    command = [sys.executable, "-m", "prefect", "worker", "start", *options]
    os.execve(sys.executable, command, os.environ | {"CAGECOUNT_SITE": str(site.folder)})


@contextmanager
def running_server(
    site: Site, name: str, arguments: list[str], port: int, health: str, environment: dict[str, str]
) -> Iterator[None]:
    with socket.socket() as probe:
        if probe.connect_ex((HOST, port)) == 0:
            raise CagecountError(f"Port {port} is in use. Choose another with --{name}-port.")
    command = [sys.executable, "-m", name, *arguments, "--host", HOST, "--port", str(port)]
    with (log_file := site.work_path("logs", f"{name}.log")).open("w") as output:
        process = subprocess.Popen(
            command, env=os.environ | environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + START_S
        while not _healthy(port, health):
            if process.poll() is not None or time.monotonic() > deadline:
                raise CagecountError(f"The {name} server did not start. See {log_file}.")
            time.sleep(0.3)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)  # with its workers
        process.wait()


def _healthy(port: int, path: str) -> bool:
    connection = HTTPConnection(HOST, port, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
