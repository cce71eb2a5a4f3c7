"""Servers as child processes on loopback. They end with this process, however it ends."""

import atexit
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from cagecount.errors import CagecountError
from cagecount.site import Site

HOST = "127.0.0.1"
START_S = 180
STOP_S = 10  # that the servers of a killed `serve` may take to free their ports
PREFECT = "cagecount_flows.prefect_server"

log = logging.getLogger("cagecount")


class _Tethered:
    """A Python module in a process group of its own, so that Ctrl-C leaves Prefect to record the cancelled flow."""

    def __init__(
        self, words: Sequence[object], log_file: Path, environment: Mapping[str, str], sockets: Sequence[int] = ()
    ) -> None:
        with log_file.open("a") as output:
            options: dict[str, Any] = {"stdout": output, "stderr": output, "start_new_session": True}
            command, env = [sys.executable, "-P", "-m", *map(str, words)], {**os.environ, **environment}
            self._server = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=sockets, env=env, **options)
            tether = ["sh", "-c", f"read -r _; kill -TERM -{self._server.pid}"]  # its input closes when we end
            self._tether = subprocess.Popen(tether, stdin=subprocess.PIPE, **options)

    @property
    def has_ended(self) -> bool:
        return self._server.poll() is not None

    def stop(self) -> None:
        if self._tether.poll() is None:
            self._tether.communicate()
        self._server.wait()


def _new_log(site: Site, name: str) -> Path:
    (path := site.work_path("logs", f"{name}.log")).write_bytes(b"")
    return path


def embedded_prefect(site: Site) -> tuple[str, Path]:
    """Its address, at once, and its log. Requests queue until it is up."""
    with socket.create_server((HOST, 0)) as listener:
        words, log_file = [PREFECT, site.work_path("prefect"), "socket", listener.fileno()], _new_log(site, "embedded")
        atexit.register(_Tethered(words, log_file, {"PREFECT_SERVER_UI_ENABLED": "false"}, [listener.fileno()]).stop)
        return f"http://{HOST}:{listener.getsockname()[1]}/api", log_file


@contextmanager
def running_server(
    site: Site, name: str, words: Sequence[object], port: int, health: str, environment: Mapping[str, str]
) -> Iterator[None]:
    """A Python module. If it dies, it is started again."""
    deadline = time.monotonic() + STOP_S
    while _is_taken(port):
        if time.monotonic() > deadline:
            raise CagecountError(f"Port {port} is in use. Choose another with --{name}-port.")
        time.sleep(0.3)
    process, stopping = _Tethered(words, log_file := _new_log(site, name), environment), threading.Event()

    def keep_alive() -> None:
        nonlocal process
        while not stopping.wait(2):
            if process.has_ended:
                process.stop()
                log.warning("The %s server stopped, and starts again. See %s.", name, log_file)
                with suppress(OSError):
                    process = _Tethered(words, log_file, environment)

    keeper = threading.Thread(target=keep_alive, daemon=True)
    try:
        deadline = time.monotonic() + START_S
        while not _is_healthy(port, health):
            if process.has_ended or time.monotonic() > deadline:
                raise CagecountError(f"The {name} server did not start. See {log_file}.")
            time.sleep(0.3)
        keeper.start()
        yield
    finally:
        stopping.set()
        if keeper.is_alive():
            keeper.join()
        process.stop()


def _is_taken(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _is_healthy(port: int, path: str) -> bool:
    with suppress(OSError), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    return False
