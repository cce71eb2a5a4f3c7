"""One suite for both stores."""

import hashlib
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from cagecount.errors import DamagedError, LockLostError
from cagecount.services.archive import Archive
from cagecount.services.store import bucket, lease, open_store
from cagecount.site import load_site
from cagecount.sonar import Canvas, open_recording
from tests.stack.farm import ServedFarm, bucket_prefix
from tests.support import short_recording


@pytest.fixture(params=["folder", "s3"])
def farm(request, stack, tmp_path):
    return ServedFarm.on(stack, tmp_path / "farm", "store", "store" if request.param == "folder" else None)


@pytest.fixture
def store(farm):
    return open_store(farm.site)


s3_only = pytest.mark.parametrize("farm", ["s3"], indirect=True)


def elsewhere(farm, name):
    return farm.site.seen_from(farm.folder.parent / name)


def test_an_empty_store(store):
    store.greet()
    store.delete("absent")
    assert (store.walk(), store.keys("a"), store.exists("a/b")) == ([], [], False)
    for read in (store.get, store.open):
        with pytest.raises(FileNotFoundError):
            read("a/b")


def test_put_add_and_delete(store):
    store.put("a/网箱 +%.json", b"")
    store.put("a/b", b"first")
    store.put("a/b", b"second")
    assert (store.add("a/b", b"third"), store.add("a/deeper/c", b"new")) == (False, True)
    store.put("ab/c", b"")
    assert store.get_many(store.keys("a")) == [b"second", b""]
    assert (store.folders("a"), store.folders("none")) == (["a/deeper"], [])
    store.delete("a/b")
    assert store.walk() == ["a/deeper/c", "a/网箱 +%.json", "ab/c"]


def test_a_listing_is_whole_past_one_page(store):
    keys = [f"many/{number:04}" for number in range(1010)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda key: store.put(key, b""), keys))
    assert store.keys("many") == keys


@pytest.mark.parametrize("size", [0, 2 * bucket.PART_BYTES + 5])
def test_a_file_of_several_parts_reads_back_whole_and_in_ranges(farm, store, tmp_path, size):
    (tmp_path / "file").write_bytes(content := np.random.default_rng(0).bytes(size))
    digest = store.put_by_content("big", tmp_path / "file", ".bin")
    assert digest == hashlib.sha256(content).hexdigest()
    other = open_store(elsewhere(farm, "other"))
    with other.open(key := f"big/{digest}.bin") as file:
        file.seek(start := max(size - 70, 0))
        assert file.read(100) == content[start:]
    assert other.intact(key)
    assert other.local(key).read_bytes() == content
    store.put(key, b"rot")
    assert not store.intact(key)


def test_a_lock_keeps_other_machines_waiting(farm):
    inside, overlaps = threading.Lock(), []

    def hold(name):
        with open_store(elsewhere(farm, name)).lock("cage"):
            overlaps.append(not inside.acquire(blocking=False))
            time.sleep(0.2)
            inside.release()

    with ThreadPoolExecutor(3) as threads:
        list(threads.map(hold, "abc"))
    assert overlaps == [False] * 3


@pytest.mark.parametrize("place", ["same", "other"])
def test_a_killed_holder_loses_its_lock(farm, monkeypatch, place):
    script = (
        "import os, sys; from cagecount.site import load_site; from cagecount.services.store import open_store\n"
        "with open_store(load_site(sys.argv[1])).lock('cage'): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, farm.folder]).returncode == -9
    monkeypatch.setattr(lease, "LEASE_S", 1 if place == "other" else 10**6)
    with (store := open_store(farm.site if place == "same" else elsewhere(farm, place))).lock("cage"):
        assert store.walk() == []


@s3_only
def test_a_holder_learns_that_its_lock_was_taken(farm, store):
    with pytest.raises(LockLostError), store.lock("cage"):
        store.put(".locks/cage", b"another machine")


@s3_only
def test_the_cache_is_bounded_and_takes_no_damaged_object(farm, tmp_path):
    farm.edit(lambda site: site.update(cache_gb=2500e-9))
    store, keys = open_store(farm.site), []
    for _ in range(4):
        (tmp_path / "file").write_bytes(os.urandom(1000))
        keys.append(f"big/{store.put_by_content('big', tmp_path / 'file', '')}")
    store.local(keys[0])
    assert list(map(store.is_local, keys)) == [True, False, False, True]
    store.put(keys[1], b"rot")
    with pytest.raises(DamagedError):
        store.local(keys[1])
    assert not store.is_local(keys[1])


@s3_only
def test_frames_are_drawn_without_fetching_their_recording(farm):
    original = open_recording(short_recording(farm.inbox("raft-1") / "a.aris"))
    farm.run("ingest")
    [stored] = (archive := Archive(elsewhere(farm, "other"), "raft-1")).recordings()
    canvas = Canvas.fit(original.extent, (96, 64))
    np.testing.assert_equal(*(list(each.draw(canvas, [2, 9])) for each in (original, archive.open(stored))))
    assert not archive.store.is_local(stored.key)


def test_ingest_takes_a_prefix_once(farm, tmp_path):
    source = open_store(farm.site, bucket_prefix())
    for seed, key in enumerate(["in/网箱 a.ARIS", "in/night/b.aris", "in/._a.aris", "inbox/c.aris"]):
        source.put(key, short_recording(tmp_path / "a.aris", seed).read_bytes())
    for status in ("ingested", "known"):
        assert [each["status"] for each in farm.run("ingest", "raft-1", f"{source.address}/in")] == [status] * 2
    assert [stored.name for stored in farm.archive.recordings()] == ["b.aris", "网箱 a.ARIS"]


def test_a_site_moves_to_the_other_kind_of_store_with_nothing_lost(farm, store, tmp_path, capsys):
    farm.record([20], 2)
    farm.run("estimate")
    (farm.folder / "site.yaml").write_text("# mine\n" + (farm.folder / "site.yaml").read_text())
    before, history, old = {key: store.get(key) for key in store.walk()}, farm.run("history"), farm.site
    farm.run("store", "move", tmp_path / "new" if "://" in store.address else bucket_prefix())
    moved = open_store(load_site(farm.folder))
    assert type(moved) is not type(store)
    assert before.items() <= {key: moved.get(key) for key in moved.walk()}.items()
    assert farm.run("history") == history != []
    assert (farm.folder / "site.yaml").read_text().startswith("# mine")
    assert {each["status"] for each in farm.run("ingest")} == {"known"}
    farm.run("store", "move", store.address, status=1)
    farm.edit(lambda site: site.update(store=old.store))
    farm.run("ingest", status=1)
    assert ["is not empty" in (errors := capsys.readouterr().err), "has moved to" in errors] == [True, True]
