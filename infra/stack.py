"""Postgres, an S3 server, MLflow, Prefect and Label Studio on loopback, without Docker: `up` and `down`."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import boto3
import httpx
import psutil
import psycopg2

import cagecount  # noqa: F401  (turns the servers' telemetry off)

TOOLS = Path(__file__).parents[1] / ".tools"
PROGRAMS = TOOLS / "programs/bin"
HOST, BUCKET, LOGIN = "127.0.0.1", "cagecount", "admin@example.com"
PORTS = {"postgres": 5433, "s3": 9000, "mlflow": 5001, "prefect": 4201, "label-studio": 8080}
DATABASES = ("mlflow", "optuna", "prefect")
START_S = 300
POSTGRES_USER = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root


@dataclass(frozen=True)
class Stack:
    """Data, logs and secrets stay in the folder from one `up` to the next."""

    folder: Path
    ports: dict[str, int]

    def url(self, name: str) -> str:
        return f"http://{HOST}:{self.ports[name]}"

    def secret(self, name: str) -> str:
        if not (path := self.folder / "secrets" / name).exists():
            path.parent.mkdir(0o700, exist_ok=True)
            path.write_text(secrets.token_hex(20))
        return path.read_text()

    def database(self, name: str, password: str | None = None, driver: str = "psycopg2") -> str:
        password = password or self.secret("postgres")
        return f"postgresql+{driver}://cagecount:{password}@{HOST}:{self.ports['postgres']}/{name}"

    @property
    def settings(self) -> dict[str, str]:
        """For site.yaml."""
        return {
            "store": f"s3://{BUCKET}/store",
            "s3_url": self.url("s3"),
            "mlflow_url": self.url("mlflow"),
            "prefect_url": f"{self.url('prefect')}/api",
            "optuna_url": self.database("optuna", "${POSTGRES_PASSWORD}"),
            "label_studio_url": self.url("label-studio"),
        }

    @property
    def environment(self) -> dict[str, str]:
        return {
            "AWS_ACCESS_KEY_ID": "cagecount",
            "AWS_SECRET_ACCESS_KEY": self.secret("s3"),
            "POSTGRES_PASSWORD": self.secret("postgres"),
            "PREFECT_API_AUTH_STRING": f"admin:{self.secret('prefect')}",
            "LABEL_STUDIO_API_KEY": self.secret("label-studio-token"),
            "LABEL_STUDIO_PASSWORD": self.secret("label-studio"),
        }

    def up(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.start_label_studio()
        self.start_postgres()
        self.start_s3()
        self.start_prefect()
        self.start_mlflow()
        for name in ("mlflow", "prefect", "label-studio"):
            self.wait(name)

    def down(self) -> None:
        for name in reversed(self.ports):
            if process := self.process(name):
                family = [process, *process.children(recursive=True)]
                for each in family:
                    with suppress(psutil.NoSuchProcess):
                        each.terminate()
                for each in psutil.wait_procs(family, 15)[1]:
                    with suppress(psutil.NoSuchProcess):
                        each.kill()

    def start_postgres(self) -> None:
        if not (data := self.folder / "postgres").exists():
            (draft := self.folder / "postgres-new").mkdir(0o700, exist_ok=True)
            (password := self.folder / "initial-password").touch(0o600)
            password.write_text(self.secret("postgres"))
            for path in (draft, password) if POSTGRES_USER else ():
                shutil.chown(path, POSTGRES_USER)
            options = "-U", "cagecount", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", f"--pwfile={password}"
            subprocess.check_output([PROGRAMS / "initdb", draft, *options], user=POSTGRES_USER, cwd=draft)
            password.unlink()
            draft.rename(data)
        options = "-h", HOST, "-p", str(self.ports["postgres"]), "-k", ""
        self._start("postgres", [PROGRAMS / "postgres", "-D", data, *options], {}, POSTGRES_USER)
        self.wait("postgres", self._create_databases)

    def _create_databases(self) -> None:
        with closing(psycopg2.connect(self.database("postgres").replace("+psycopg2", ""))) as connection:
            connection.autocommit = True
            for name in DATABASES:
                with suppress(psycopg2.errors.DuplicateDatabase):
                    connection.cursor().execute(f"CREATE DATABASE {name}")

    def start_s3(self) -> None:
        keys = {"MINIO_ROOT_USER": "cagecount", "MINIO_ROOT_PASSWORD": self.secret("s3")}
        options = "--address", f"{HOST}:{self.ports['s3']}", "--certs-dir", self.folder / "s3-certs"
        command = [PROGRAMS / "minio", "server", self.folder / "s3", *options]
        self._start("s3", command, keys | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"})
        client = boto3.Session(*keys.values()).client("s3", endpoint_url=self.url("s3"))
        self.wait("s3", lambda: client.list_buckets()["Buckets"] or client.create_bucket(Bucket=BUCKET))

    def start_mlflow(self) -> None:
        options = "--artifacts-destination", f"s3://{BUCKET}/mlflow", "--workers", "1"
        environment = {
            "MLFLOW_BACKEND_STORE_URI": self.database("mlflow"),
            "MLFLOW_S3_ENDPOINT_URL": self.url("s3"),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            **{key: value for key, value in self.environment.items() if key.startswith("AWS_")},
        }
        command = [sys.executable, "-m", "mlflow", "server", *options, *self._address("mlflow")]
        self._start("mlflow", command, environment)

    def start_prefect(self) -> None:
        environment = {
            "PREFECT_HOME": str(self.folder / "prefect"),
            "PREFECT_API_URL": self.settings["prefect_url"],
            "PREFECT_SERVER_UI_API_URL": self.settings["prefect_url"],
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_API_AUTH_STRING": self.environment["PREFECT_API_AUTH_STRING"],
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": self.database("prefect", driver="asyncpg"),
        }
        command = [sys.executable, "-m", "prefect", "server", "start", *self._address("prefect")]
        self._start("prefect", command, environment)

    def start_label_studio(self) -> None:
        environment = {
            "LABEL_STUDIO_BASE_DATA_DIR": str(self.folder / "label-studio"),
            "LABEL_STUDIO_USERNAME": LOGIN,
            "LABEL_STUDIO_PASSWORD": self.secret("label-studio"),
            "LABEL_STUDIO_USER_TOKEN": self.secret("label-studio-token"),
            "LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK": "true",
            **dict.fromkeys(["COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"], "false"),
            **dict.fromkeys(["SENTRY_DSN", "FRONTEND_SENTRY_DSN"], ""),
        }
        (self.folder / "label-studio").mkdir(0o700, exist_ok=True)
        options = "--no-browser", "--enable-legacy-api-token", *self._address("label-studio", "--internal-host")
        self._start("label-studio", [TOOLS / "label-studio/bin/label-studio", "start", *options], environment)

    def _address(self, name: str, flag: str = "--host") -> list[str]:
        return [flag, HOST, "--port", str(self.ports[name])]

    def process(self, name: str) -> psutil.Process | None:
        """Known by its start time too, since process numbers are used again."""
        with suppress(FileNotFoundError, psutil.NoSuchProcess):
            pid, started = json.loads((self.folder / f"{name}.pid").read_text())
            process = psutil.Process(pid)
            if abs(process.create_time() - started) < 5 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    def _start(self, name: str, command: list, environment: dict[str, str], user: str | None = None) -> None:
        if self.process(name):
            return
        with socket.socket() as probe:
            if probe.connect_ex((HOST, self.ports[name])) == 0:
                raise SystemExit(f"Port {self.ports[name]} is in use, and {name} needs it.")
        (log := self.folder / f"{name}.log").touch(0o600)
        with log.open("a") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            options = {"env": os.environ | environment, "cwd": self.folder, "user": user, "start_new_session": True}
            process = psutil.Popen(command, **streams, **options)
        (self.folder / f"{name}.pid").write_text(json.dumps([process.pid, process.create_time()]))

    def wait(self, name: str, attempt: Callable[[], object] | None = None) -> None:
        def health() -> None:
            path = "/api/health" if name == "prefect" else "/health"
            httpx.get(self.url(name) + path, trust_env=False, follow_redirects=True).raise_for_status()

        deadline = time.monotonic() + START_S
        while self.process(name) and time.monotonic() < deadline:
            with suppress(Exception):
                (attempt or health)()
                return
            time.sleep(0.5)
        raise SystemExit(f"{name} did not start. See {self.folder / name}.log.")


def main(action: str) -> None:
    stack = Stack(Path(".stack").resolve(), PORTS)
    if action == "down":
        return stack.down()
    stack.up()
    (file := stack.folder / "env").touch(0o600)
    file.write_text("".join(f"export {key}={value}\n" for key, value in stack.environment.items()))
    print(f"Run `source {file}`, and add to site.yaml:\n")
    print("".join(f"{key}: {value}\n" for key, value in stack.settings.items()))
    print(f"Label Studio's login is {LOGIN} with $LABEL_STUDIO_PASSWORD; Prefect's is $PREFECT_API_AUTH_STRING.")


if __name__ == "__main__":
    main(sys.argv[1])
