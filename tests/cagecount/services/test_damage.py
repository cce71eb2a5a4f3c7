"""Objects that are not as they were written, and what killed processes leave."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from cagecount.errors import DamagedError
from cagecount.labels import Boxes
from cagecount.labels.known_counts import KnownCount
from cagecount.labels.samples import fingerprint_labels
from cagecount.population.estimate import Estimate
from cagecount.services import drafts
from cagecount.services.archive import Archive
from cagecount.services.nightly.schedule import pending
from cagecount.services.recordings.intake import remembered, take_in
from cagecount.services.recordings.stocktaking import find_damage
from tests.support import START, short_recording


@pytest.fixture
def source(archive):
    key = take_in(archive, path := short_recording(archive.site.folder / "a.aris")).recording
    archive.add_counts([KnownCount(recording=key, count=20)])
    archive.add_labels({key: Boxes.from_frames({1: np.array([[0, 2, 0.1, 2.1]])})})
    return path


def afresh(archive):
    return Archive(archive.site, archive.cage)


def flip(path, place=-2):
    content = bytearray(path.read_bytes())
    content[place] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("folder", "read"),
    [("counts", Archive.known_counts), ("labels", lambda archive: fingerprint_labels(archive.labels()))],
)
def test_no_flipped_bit_gives_another_value(archive, source, folder, read):
    [path], expected = archive.store.root.glob(f"cages/*/{folder}/*"), read(archive)
    for place in range(path.stat().st_size):
        flip(path, place)
        try:
            assert read(afresh(archive)) == expected
        except DamagedError as error:
            assert path.name in str(error)
        flip(path, place)


@pytest.mark.parametrize("harm", [flip, Path.unlink])
@pytest.mark.parametrize("pattern", ["recordings/*", "cages/*/recordings/*", "cages/*/sources/*"])
def test_a_recording_whose_file_is_still_there_mends_itself(archive, source, pattern, harm):
    [stored], [path] = archive.recordings(), archive.store.root.glob(pattern)
    time.sleep(0.02)  # the clock of files is coarse
    harm(path)
    if pattern == "recordings/*":
        with pytest.raises(DamagedError, match="ingest its file again"):
            archive.open(stored, whole=True)
    assert not remembered(afresh(archive), [source])
    take_in(afresh(archive), source)
    assert (afresh(archive).recordings(), list(find_damage(archive))) == ([stored], [])


def test_a_date_whose_estimate_is_damaged_is_due_again(archive):
    take_in(archive, short_recording(archive.site.folder / "a.aris"))
    archive.add_estimate(Estimate(cage=archive.cage, date=START.date(), status="no_data"))
    flip(*archive.store.root.glob("cages/*/estimates/*"))
    assert (archive.history(), list(pending(archive))) == ([], [START.date()])


def test_a_check_names_each_object_that_cannot_be_made_again(archive, source):
    keys = [key for key in archive.store.walk() if "/sources/" not in key and "/openings/" not in key]
    for key in keys:
        flip(archive.store.local(key))
        assert [row["object"] for row in find_damage(afresh(archive))] == [key]
        flip(archive.store.local(key))
    assert len(keys) == 4


def test_a_killed_draft_goes_with_the_next_and_a_live_one_stays(tmp_path):
    script = (
        "import os, sys, pathlib; from cagecount.services.drafts import create_database\n"
        "def make(url): open(url.removeprefix('sqlite:///'), 'w'); os.kill(os.getpid(), 9)\n"
        "create_database(pathlib.Path(sys.argv[1]), make)"
    )
    with drafts.draft(tmp_path) as live:
        live.touch()
        assert subprocess.run([sys.executable, "-c", script, tmp_path / "a.db"]).returncode == -9
        assert len(list(tmp_path.glob(".draft-*/a.db"))) == 1
        drafts.sweep(tmp_path)
        assert {path.stem for path in tmp_path.iterdir()} == {live.name}
    assert not list(tmp_path.iterdir())
