"""Commands in processes of their own, each with one fault at a chosen step."""

import json
import multiprocessing
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support import drain_prefect

# Forked from a process that has imported everything, a command spends its life on its work.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *(f"cagecount_flows.{name}" for name in ("cli", "nightly", "train", "runtime")),
        *(f"cagecount.services.{name}" for name in ("training.retraining", "labelling.studio", "store.s3")),
        *("mlflow.pyfunc", "mlflow.store.tracking.sqlalchemy_store", "torch._dynamo", "tests.stack.soak.faults"),
    ]
)
SERVICES = {"S3": "SOAK_S3", "MLflow": "SOAK_MLFLOW", "Label Studio": "SOAK_STUDIO"}  # and their variables
STEPS = {"os.rename", "os.remove", "fcntl.flock", "socket.connect", "http.client.send", "sqlite3.connect"}
DISK_MB = 600


class Fault(NamedTuple):
    kind: str = "none"  # kill, full disk, or one of SERVICES
    step: int = 0
    delay_s: float = 0


class Ended(NamedTuple):
    status: int
    output: str
    steps: int
    was_hit: bool


@contextmanager
def small_disk():
    """A folder, and whether it is a disk of its own, which only root may mount."""
    with tempfile.TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MB}m", "tmpfs", folder]
        is_mounted = subprocess.run(mount, capture_output=True).returncode == 0
        try:
            yield Path(folder), is_mounted
        finally:
            if is_mounted:
                subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    assert shutil.disk_usage(disk).total <= DISK_MB << 20
    with (disk / "filler").open("ab", buffering=0) as filler, suppress(OSError):
        os.posix_fallocate(filler.fileno(), 0, max(shutil.disk_usage(disk).free - 2**20, 1))
        filler.seek(0, os.SEEK_END)
        while True:
            filler.write(bytes(4096))


def link_to(url, is_cut, hit):
    """The address of a relay to a real server. Once it is cut, every connection drops."""
    listener, server = socket.create_server(("127.0.0.1", 0)), urlsplit(url)

    def relay(near):
        with suppress(OSError), near, socket.create_connection((server.hostname, server.port)) as far:
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while content := (source := select.select([near, far], [], [])[0][0]).recv(2**16):
                if is_cut():
                    hit.value = True
                    return
                (far if source is near else near).sendall(content)

    def accept():
        while True:
            threading.Thread(target=relay, args=listener.accept()[:1], daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def _command(folder, words, fault, log, steps, hit):
    import torch

    from cagecount_flows.cli import main

    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), stream)
    torch.set_num_threads(1)
    struck = threading.Event()
    for name, variable in SERVICES.items():
        os.environ[variable] = link_to(os.environ[variable], struck.is_set if name == fault.kind else bool, hit)

    def strike():
        struck.set()
        hit.value |= fault.kind not in SERVICES
        if fault.kind == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault.kind == "full disk":
            fill(folder.parent)

    def watch(event, arguments):
        if event in ("socket.connect", "socket.getaddrinfo") and "127.0.0.1" not in str(arguments):
            print(f"Stranger: {arguments}", file=sys.stderr)
        if event in STEPS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            steps.value += 1
            if steps.value == fault.step:
                threading.Timer(fault.delay_s, strike).start() if fault.delay_s else strike()

    sys.addaudithook(watch)
    status = main(["--site", str(folder), "--json", *map(str, words)])
    drain_prefect()
    sys.exit(status)


def run(folder, words, fault=Fault()):  # noqa: B008
    steps, hit = FORKS.RawValue("i"), FORKS.RawValue("b")
    with tempfile.NamedTemporaryFile("r", errors="replace") as log:
        (process := FORKS.Process(target=_command, args=(folder, words, fault, log.name, steps, hit))).start()
        process.join(600)
        process.kill()
        output = log.read()
    assert process.exitcode is not None, f"{words} hangs after {fault}\n{output}"
    return Ended(process.exitcode, output, steps.value, bool(hit.value))


def _answer(function, arguments, pipe):
    try:
        pipe.send((json.loads(json.dumps(function(*arguments), default=str)), None))
    except Exception:
        pipe.send((None, traceback.format_exc()))


def apart(function, *arguments):
    """Called in a process of its own, which keeps no cache and no open database."""
    ours, theirs = FORKS.Pipe()
    FORKS.Process(target=_answer, args=(function, arguments, theirs)).start()
    theirs.close()
    result, error = ours.recv()
    assert not error, error
    return result
