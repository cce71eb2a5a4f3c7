"""A small trained farm, with recordings of a few seconds. `make soak` sets the sizes; CI runs the defaults."""

import os
import shutil

import pytest

from cagecount.simulator import Sonar
from cagecount.simulator.farm import campaign, record
from tests.farm import Farm
from tests.support import START

SEED, FAULTS, NIGHTS, CAGES = (
    int(os.environ.get(f"SOAK_{name}", default))
    for name, default in {"SEED": 0, "FAULTS": 10, "NIGHTS": 3, "CAGES": 2}.items()
)
BRIEF_SONAR = Sonar(seconds=6, frames_per_s=2, samples=195)


@pytest.fixture(scope="session")
def trained(stack, tmp_path_factory):
    """One cage, on a folder and SQLite."""
    farm = Farm.new(tmp_path_factory.mktemp("trained"), ["raft-1"])
    farm.edit(lambda site: site.update(max_error_percent=1000))
    record(made := farm.folder / "made", list(campaign([60, 180, 540], 4, 2, START, 2)), BRIEF_SONAR, 6)
    farm.run("ingest", "raft-1", made)
    farm.run("counts", "import", "raft-1", made / "counts.csv")
    farm.run("label", "import", "raft-1", made / "labels.csv")
    shutil.rmtree(made)
    assert farm.run("train", "raft-1", "--preset", "tiny")["promoted"]
    return farm
