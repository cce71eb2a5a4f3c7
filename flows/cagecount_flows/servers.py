"""`cagecount serve`: Prefect's and MLflow's servers on loopback, and the site's deployments."""

import logging
import os
import signal
import sys
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import NoReturn

from filelock import Timeout

from cagecount.errors import CagecountError, SiteError
from cagecount.services import tracking
from cagecount.site import Site
from cagecount_flows.processes import HOST, PREFECT, running_server
from cagecount_flows.runtime import configure_prefect, prefect_url, serve_lock, served_url
from cagecount_flows.watchdog import watching_disk

log = logging.getLogger("cagecount")


def run_servers(site: Site, prefect_port: int, mlflow_port: int) -> None:
    """Starts only those servers for which the site names no address of its own."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        try:
            stack.enter_context(serve_lock(site, 2))
        except Timeout:
            raise CagecountError("`cagecount serve` is already running for this site.") from None
        (address := site.work_path("prefect-url")).unlink(missing_ok=True)
        remote, url = prefect_url(site), f"http://{HOST}:{prefect_port}/api"
        configure_prefect(site, url)
        from cagecount_flows.deployments import deployments, serve_deployments

        wanted = deployments(site)
        if not remote:
            stack.enter_context(running_prefect(site, prefect_port))
            address.write_text(url)
            stack.callback(address.unlink)
            log.info("Prefect UI: http://%s:%d", HOST, prefect_port)
        if not tracking.mlflow_url(site):
            stack.enter_context(_running_mlflow(site, mlflow_port))
            log.info("MLflow UI: http://%s:%d", HOST, mlflow_port)
        stack.enter_context(watching_disk(site))
        log.info("Serving %s. Stop with Ctrl-C.", ", ".join(deployment.full_name for deployment in wanted))
        serve_deployments(site, wanted)


def running_prefect(site: Site, port: int) -> AbstractContextManager[None]:
    environment = {
        "PREFECT_SERVER_UI_API_URL": f"http://{HOST}:{port}/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "true",  # forgets runs after 90 days
    }
    words = PREFECT, site.work_path("prefect"), "port", port
    return running_server(site, "prefect", words, port, "/api/health", environment)


def _running_mlflow(site: Site, port: int) -> AbstractContextManager[None]:
    tracking.connect(site)
    words = ["mlflow", "server", "--host", HOST, "--port", port, "--workers", 1, "--no-serve-artifacts"]
    words += ["--backend-store-uri", tracking.tracking_uri(site)]
    words += ["--default-artifact-root", tracking.artifact_root(site)]
    return running_server(site, "mlflow", words, port, "/health", {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})


def run_worker(site: Site) -> NoReturn:
    """Becomes Prefect's own worker, pointed at this machine's copy of the site."""
    if not (site.training_pool and (prefect_url(site) or served_url(site))):
        raise SiteError("A worker needs `training_pool` in site.yaml, and `prefect_url` or a running `serve`.")
    configure_prefect(site)
    options = ["--pool", site.training_pool, "--type", "process", "--limit", "1", "--install-policy", "never"]
    command = [sys.executable, "-m", "prefect", "worker", "start", *options]
    os.execve(sys.executable, command, os.environ | {"CAGECOUNT_SITE": str(site.folder)})
