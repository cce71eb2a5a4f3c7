"""Recordings as they come."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest

from cagecount.errors import DiskFullError
from cagecount.services.archive import Archive
from cagecount.services.recordings import intake
from cagecount.services.recordings.intake import take_in
from cagecount.services.store import FolderStore, folder
from tests.support import START, aris_bytes, short_recording


@pytest.fixture
def whole(tmp_path):
    return short_recording(tmp_path / "a.aris")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["a.aris", "a (1).ARIS"])
@pytest.mark.parametrize("padded", [False, True], ids=["cut off", "preallocated"])
def test_a_copy_in_progress_yields_to_its_whole_self(archive, whole, order, name, padded):
    (part := whole.parent / "other" / name).parent.mkdir()
    part.write_bytes(whole.read_bytes()[:50_000].ljust(padded * whole.stat().st_size, b"\0"))
    for path in [part, whole][::order]:
        take_in(archive, path, 40 if path == part else None)
    [stored] = archive.recordings()
    assert (stored.frames, archive.known_counts()) == (10, {stored.id: 40})


def test_recordings_that_only_begin_alike_are_each_their_own(archive, whole):
    for number, cage in enumerate([archive, archive, Archive(archive.site, "b")]):
        (path := whole.with_stem(str(number))).write_bytes(whole.read_bytes()[:-1] + bytes([number]))
        assert take_in(cage, path).status == "ingested"
    assert len(archive.recordings()) == 2


def test_a_file_that_grows_during_its_ingest_leaves_nothing(archive, whole, monkeypatch):
    def grow_and_copy(store, *arguments, copy=FolderStore.put_by_content):
        whole.write_bytes(whole.read_bytes() + b"more")
        return copy(store, *arguments)

    monkeypatch.setattr(FolderStore, "put_by_content", grow_and_copy)
    assert "still being written" in take_in(archive, whole).problems[0]
    assert archive.store.walk() == []


def test_a_cut_off_copy_enters_no_other_cage_and_undoes_no_withdrawal(archive, whole):
    take_in(archive, whole)
    whole.write_bytes(whole.read_bytes()[:50_000])
    assert "already in cage ../a" in take_in(Archive(archive.site, "b"), whole).problems[0]
    archive.withdraw(*archive.recordings())
    assert ("it is withdrawn, and stays so" in take_in(archive, whole).problems, archive.recordings()) == (True, [])


@pytest.mark.parametrize("size", [50_000, 1024 + 4 * (1024 + 96 * 130)], ids=["in a frame", "between frames"])
def test_a_stalled_copy_is_not_cleared_from_the_inbox(archive, whole, size):
    whole.write_bytes(whole.read_bytes()[:size])
    os.utime(whole, (0, 0))
    intake.clear(archive, whole, take_in(archive, whole))
    assert whole.exists()


def test_two_cages_cannot_take_one_recording_at_once(archive, tmp_path):
    archives = archive, Archive(archive.site, "b")
    for seed in range(10):
        with ThreadPoolExecutor(2) as threads:
            results = threads.map(take_in, archives, [short_recording(tmp_path / "a.aris", seed)] * 2)
        assert sorted(each.status for each in results) == ["error", "ingested"]


@pytest.mark.parametrize("year", [1970, 2000, 2098])
def test_a_wrong_clock_yields_to_the_name(archive, tmp_path, year):
    stamp = int((datetime(year, 1, 2) - datetime(1970, 1, 1)).total_seconds() * 1e6)
    content = aris_bytes([np.zeros((9, 96))] * 2, changes={row: {"time_us": stamp + row * 10**5} for row in (0, 1)})
    (path := tmp_path / f"raft_{year}-01-02_000000.aris").write_bytes(content)
    if year != 2000:  # which may be true, and `since` wrong
        assert "Rename it" in take_in(archive, path).problems[0]
    assert "name" in take_in(archive, path.rename(tmp_path / f"raft_{START:%F_%H%M%S}.aris")).problems[0]
    assert [each.start for each in archive.recordings()] == [START]


def test_a_name_in_another_encoding_is_taken(archive, whole):
    path = whole.rename(whole.with_name(os.fsdecode("网箱 1.aris".encode("gbk"))))
    assert '"ingested"' in take_in(archive, path).model_dump_json()
    assert archive.recordings()[0].name.endswith(" 1.aris")


def test_no_recording_takes_the_disks_reserve(archive, whole, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=folder.RESERVE_BYTES + 1000))
    with pytest.raises(DiskFullError, match="is full"):
        take_in(archive, whole)
    assert archive.store.walk() == []
