"""`cagecount serve` as a process, and an address for its alerts."""

import json
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import psutil

from tests.support import free_port, wait_for

NEVER = "0 0 29 2 *"


class Serve:
    def __init__(self, farm, env):
        self.farm, self.env, self.prefect, self.mlflow = farm, env, free_port(), free_port()
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{self.prefect}/api", trust_env=False, timeout=60)
        self._folder = tempfile.TemporaryDirectory()
        self.log = Path(self._folder.name, "serve.log")

    def __enter__(self):
        ports = "--prefect-port", str(self.prefect), "--mlflow-port", str(self.mlflow)
        command = [sys.executable, "-m", "cagecount_flows", "--site", self.farm.folder, "serve", *ports]
        with self.log.open("a") as output:
            start = output.tell()
            self.process = psutil.Popen(command, env=self.env, stdout=output, stderr=subprocess.STDOUT)
        wait_for(lambda: b"Serving" in self.log.read_bytes()[start:] or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        assert httpx.get(f"http://127.0.0.1:{self.mlflow}/", trust_env=False).status_code == 200
        wait_for(lambda: self.api.get("/deployments/name/train/retrain").is_success)
        return self

    def __exit__(self, *_):
        print(self.log.read_text()[-3000:])
        if self.process.poll() is None:
            self.process.terminate()
        self.process.wait(60)


@contextmanager
def listening(farm):
    """The farm's `notify`, with a secret from HOOK_TOKEN. It keeps `messages` while its `status` is 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.server.status == 200:
                self.server.messages.append(body)
            self.send_response(self.server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages, server.status = [], 200
        threading.Thread(target=server.serve_forever, daemon=True).start()
        farm.edit(lambda site: site.update(notify=[f"json://127.0.0.1:{server.server_port}/${{HOOK_TOKEN}}"]))
        yield server
        server.shutdown()
