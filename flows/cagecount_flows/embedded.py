"""A Prefect server for the length of one command.

Prefect's own imports the whole server in the command first, and outlives a killed one. This starts while the command
is still importing, and ends with it.
"""

import atexit
import gc
import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

HOST = "127.0.0.1"


def start(log_file: Path) -> str:
    """Returns its address at once. Requests queue there until it is up."""
    with socket.create_server((HOST, 0)) as listener, log_file.open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            env=os.environ | {"PREFECT_SERVER_UI_ENABLED": "false"},
            start_new_session=True,  # Ctrl-C must leave it to record that the flow was cancelled
        )
        atexit.register(server.communicate)
        return f"http://{HOST}:{listener.getsockname()[1]}/api"


def _stop_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe closes, however the parent ended
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    gc.disable()  # nothing that is imported is garbage
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
