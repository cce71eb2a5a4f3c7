"""The site's own Prefect server, as a program: `serve` gives it a port, and a single command a socket.

Prefect's embedded one imports the whole server in the command first. This starts while the command is still importing.
"""

import asyncio
import gc
import os
import re
import socket
import sys
from pathlib import Path

from filelock import FileLock

from cagecount_flows.processes import HOST


def _migrate(home: Path) -> None:
    """The database holds only the history of runs, so one that a kill or a fault has spoilt is set aside."""
    from prefect.server.database import provide_database_interface

    async def upgrade() -> None:
        await (database := provide_database_interface()).create_db()
        await (await database.engine()).dispose()

    with FileLock(home / "migration.lock"):
        try:
            asyncio.run(upgrade())
        except Exception as error:
            if re.search("is locked|is full|I/O error", str(error)) or not (home / "prefect.db").exists():
                raise
            for file in home.glob("prefect.db*"):
                file.replace(home / f"spoilt-{file.name}")
            os.execv(sys.executable, sys.orig_argv)


def main(home: str, kind: str, number: str) -> None:
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "false"
    gc.disable()  # nothing that is imported is garbage
    import uvicorn
    from prefect.server.api.server import create_app

    Path(home).mkdir(exist_ok=True)
    _migrate(Path(home))
    app = create_app(ephemeral=kind == "socket", final=True)
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(app, HOST, int(number), log_level="error", lifespan="on", timeout_graceful_shutdown=5)
    uvicorn.Server(config).run([socket.socket(fileno=int(number))] if kind == "socket" else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
