import json
import os
import re
import subprocess
from pathlib import Path

from infra.stack import PROGRAMS

FILE = Path(__file__).parents[2] / "infra/compose.yaml"
REQUIRED = dict.fromkeys(re.findall(r"\$\{(\w+):\?", FILE.read_text()), "/set")


def config(variables):
    command = [PROGRAMS / "docker-compose", "--env-file", os.devnull, "--file", FILE, "config", "--format", "json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_images_are_pinned_and_every_port_is_on_loopback_and_checked():
    for name, service in json.loads(config(REQUIRED).stdout)["services"].items():
        assert re.search(r":\d+\.\d+", service["image"]), name
        assert all(port["host_ip"] == "127.0.0.1" and "healthcheck" in service for port in service.get("ports", ())), (
            name
        )


def test_no_secret_has_a_default():
    secrets = set(re.findall(r"\$\{(\w*(?:PASSWORD|KEY))", FILE.read_text()))
    assert len(secrets) == 5
    for secret in secrets:
        assert secret in config({name: value for name, value in REQUIRED.items() if name != secret}).stderr
