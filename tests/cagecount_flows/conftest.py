import os
import shutil
from urllib.parse import urlsplit

import pytest

from cagecount.site import init_site, load_site
from cagecount_flows.servers import running_prefect
from tests.farm import STOCKS, Farm
from tests.support import drain_prefect, without_prefect


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    site, port = (
        load_site(init_site(tmp_path_factory.mktemp("prefect")).parent),
        urlsplit(os.environ["PREFECT_API_URL"]).port,
    )
    with running_prefect(site, port):
        yield
        drain_prefect()


@pytest.fixture
def empty_farm(prefect, tmp_path):
    return Farm.new(tmp_path, ["raft-1", "raft-2"])


@pytest.fixture(scope="session")
def first_training(prefect, tmp_path_factory):
    """Four new cages of one layout, each with a single known count and one night waiting for a model."""
    farm = Farm.new(tmp_path_factory.mktemp("farm"), STOCKS)
    for cage, fish in STOCKS.items():
        farm.calibrate(cage, fish)
        farm.night(cage, 0, fish)
    farm.run("ingest")
    return farm, farm.run("estimate"), farm.run("train", "raft-1", "--preset", "tiny")


@pytest.fixture
def farm(first_training, tmp_path):
    """A copy of that farm, as a restored backup would be: elsewhere, and without its caches."""
    shutil.copytree(
        first_training[0].folder, tmp_path / "farm", ignore=shutil.ignore_patterns(".cagecount", "*_2026-*.aris")
    )
    return Farm(tmp_path / "farm")


@pytest.fixture
def own_prefect_env():
    return without_prefect()
