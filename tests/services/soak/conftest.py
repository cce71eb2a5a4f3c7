"""A small trained farm, with recordings of a few seconds. `make soak` sets the sizes; CI runs the defaults."""

import os
import shutil
from datetime import date
from unittest.mock import patch

import pytest

from cagecount.simulator import Sonar
from cagecount.simulator.farm import campaign, record
from cagecount.site import Site
from tests.cagecount_flows.conftest import Farm
from tests.support import START

SEED, FAULTS, NIGHTS, CAGES = (
    int(os.environ.get(f"SOAK_{name}", default))
    for name, default in {"SEED": 0, "FAULTS": 10, "NIGHTS": 3, "CAGES": 2}.items()
)
SECONDS = Sonar(seconds=6, frames_per_s=2, samples=195)


@pytest.fixture(scope="session")
def trained(stack, tmp_path_factory):
    """One cage, on a folder and SQLite, and one scored night that is old enough to expire."""
    farm = Farm.new(tmp_path_factory.mktemp("trained"), ["raft-1"])
    farm.edit(lambda site: site.update(max_error_percent=1000))
    record(made := farm.folder / "made", list(campaign([15, 60, 240], 4, 2, START, 1)), SECONDS, 6)
    farm.night("raft-1", 0, 60, 2, sonar=SECONDS)
    with patch.object(Site, "today", lambda site: date(2026, 4, 2)):
        farm.run("ingest", "raft-1", made)
        farm.run("ingest")
    farm.run("counts", "import", "raft-1", made / "counts.csv")
    farm.run("label", "import", "raft-1", made / "labels.csv")
    shutil.rmtree(made)
    assert farm.run("train", "raft-1", "--preset", "tiny")["promoted"]
    assert farm.run("estimate")[0]["population"]
    return farm
