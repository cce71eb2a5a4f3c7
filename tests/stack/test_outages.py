import socket

import pytest

from cagecount.services import addresses
from tests.stack.farm import ServedFarm
from tests.support import free_port

PUSH, DEAD = ("label", "push", "raft-1"), "http://127.0.0.1:{port}"
SECRET = "s3cret" * 6


@pytest.fixture
def farm(stack, tmp_path):
    return ServedFarm.on(stack, tmp_path, "outages")


def failure(farm, capsys, command):
    """The command's message, which `doctor` gives too."""
    farm.run(*command, status=1)
    message = capsys.readouterr().err
    failed = [row["reason"] for row in farm.run("doctor", status=1) if row["status"] == "failed"]
    assert "Traceback" not in message
    assert SECRET not in message + str(failed)
    return message, failed[0]


@pytest.mark.parametrize(
    ("variable", "command", "service"),
    [("LABEL_STUDIO_API_KEY", PUSH, "Label Studio"), ("AWS_SECRET_ACCESS_KEY", ["ingest"], "S3")],
)
def test_a_wrong_secret_is_named(farm, capsys, monkeypatch, variable, command, service):
    monkeypatch.setenv(variable, SECRET)
    assert all(service in each and variable in each for each in failure(farm, capsys, command))


@pytest.mark.parametrize("command", [["ingest"], ["estimate"], ["history"], ["report"]])
def test_a_missing_bucket_is_named(farm, capsys, command):
    farm.edit(lambda site: site.update(store="s3://absent/store"))
    assert all("S3 has no bucket 'absent'" in each and "`store`" in each for each in failure(farm, capsys, command))


@pytest.mark.parametrize("silent", [False, True], ids=["refusing", "silent"])
@pytest.mark.parametrize(
    ("setting", "address", "command", "service"),
    [
        ("s3_url", DEAD, ["ingest"], "S3"),
        ("label_studio_url", DEAD, PUSH, "Label Studio"),
        ("mlflow_url", DEAD, ["train", "raft-1"], "MLflow"),
        ("optuna_url", "postgresql://me:${SECRET}@127.0.0.1:{port}/optuna", ["train", "raft-1"], "Optuna"),
    ],
)
def test_a_dead_server_is_named(farm, capsys, monkeypatch, setting, address, command, service, silent):
    monkeypatch.setenv("SECRET", SECRET)
    monkeypatch.setattr(addresses, "ANSWER_S", 2)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1] if silent else free_port()
        farm.edit(lambda site: site.update({setting: address.replace("{port}", str(port))}))
        assert all(service in each and setting in each for each in failure(farm, capsys, command))


def test_a_dead_prefect_is_named(farm):
    farm.edit(lambda site: site.update(prefect_url=f"http://127.0.0.1:{free_port()}/api"))
    message = farm.process("ingest").stderr
    assert ("Prefect does not answer" in message, "`prefect_url`" in message) == (True, True)
