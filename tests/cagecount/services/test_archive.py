from datetime import date, datetime, time, timedelta
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.detector.spec import DetectorSpec
from cagecount.errors import CagecountError, NewerFormatError
from cagecount.estimator.features import extract
from cagecount.labels import Boxes
from cagecount.labels.known_counts import KnownCount
from cagecount.model import ModelCard
from cagecount.population.diary import Event
from cagecount.population.estimate import Estimate, Reading
from cagecount.population.pooling import read
from cagecount.services import parquet, scoring
from cagecount.services.addresses import redact
from cagecount.services.archive import Archive
from cagecount.services.intake import take_in
from cagecount.services.moving import move_store
from cagecount.services.records import Watch
from cagecount.services.scoring import pending
from cagecount.services.seal import seal
from cagecount.services.store import FolderStore
from cagecount.simulator import Scene, simulate_scan
from cagecount.site import Site, key_part, load_site
from tests.support import SHORT, START, short_recording


def add(archive, seed=0, start=START):
    return take_in(archive, short_recording(archive.site.folder / f"{seed}.aris", seed, start)).recording


def settle(archive):
    dates = pending(archive)
    for day, recordings in dates.items():
        readings = [Reading(recording=each.id, name=each.name) for each in recordings]
        status = "ok" if readings else "no_data"
        archive.add_estimate(Estimate(cage="../a", date=day, status=status, layout="../a.1", readings=readings))
    return list(dates)


@given(st.text(min_size=1), st.text(min_size=1))
def test_names_become_distinct_harmless_key_parts(first, second):
    assert (key_part(first) == key_part(second)) == (first == second)
    assert not set(key_part(first)) & set("/\\.:'\0")


def test_a_failed_write_leaves_nothing(tmp_path):
    store = FolderStore(tmp_path / "store")
    with pytest.raises(OSError, match="absent"):
        store.put_by_content("recordings", tmp_path / "absent", ".aris")
    assert not list(store.root.glob("*"))


def test_a_scan_survives_the_store():
    scan = simulate_scan(Scene(200, 0, 0), SHORT)
    stored = parquet.load_scan(parquet.dump_scan(scan))
    np.testing.assert_equal(vars(stored) | {"boxes": vars(stored.boxes)}, vars(scan) | {"boxes": vars(scan.boxes)})


def test_a_newer_format_is_refused_by_name(archive):
    add(archive)
    [path] = archive.store.root.glob("cages/*/recordings/*")
    path.write_bytes(seal(path.read_bytes().replace(b'"format":1', b'"format":2')))
    with pytest.raises(NewerFormatError):
        archive.recordings()


def test_a_period_covers_later_arrivals_and_the_latest_word_holds(archive):
    archive.add_counts([KnownCount(period=(START, START + timedelta(days=1)), count=40)])
    first, second, _ = add(archive, 1), add(archive, 2), add(archive, 3, START + timedelta(days=2))
    assert archive.known_counts() == {first: 40, second: 40}
    archive.add_counts([KnownCount(recording=first, count=38), KnownCount(recording=second, count=None)])
    archive.add_counts([KnownCount(recording=second, count=40)])
    assert archive.known_counts() == {first: 38}


def test_labelling_a_frame_again_replaces_only_that_frame(archive):
    key, fish = add(archive), np.array([[0, 2, 0.1, 2.1]])
    archive.add_labels({key: Boxes.from_frames({1: fish, 2: fish})})
    archive.add_labels({key: Boxes.from_frames({2: fish[:0], 3: fish})})
    assert archive.labels()[key].counts.tolist() == [1, 0, 1]


def test_importing_a_diary_again_counts_nothing_twice(archive):
    morning, evening = (Event(date=date(2026, 3, 1), kind="harvest", count=count) for count in (5, 7))
    archive.add_events("a.csv", [morning])
    archive.add_events("b.csv", [morning, evening])
    assert sum(event.change for event in archive.diary()) == -12


def test_a_corrected_diary_replaces_what_it_said(archive):
    def days(file, *numbers, **options):
        archive.add_events(
            file, [Event(date=date(2026, 3, day), kind="harvest", count=5) for day in numbers], **options
        )
        return [event.date.day for event in archive.diary()]

    assert days("diary.csv", 1, 6) == [1, 6]
    assert days("other.csv", 3) == [1, 3, 6]
    assert days("diary.csv", 1, 7) == [1, 3, 7]
    assert days("diary.csv", 9) == [1, 3, 7, 9]
    assert days("diary.csv", 8, replaces_all=True) == [8]


def test_correcting_a_layouts_date_rescores_nothing(archive):
    add(archive)
    settle(archive)
    path = archive.site.folder / "site.yaml"
    path.write_text(path.read_text().replace("2026-01-01", "2026-02-01"))
    assert not pending(Archive(load_site(path.parent), "../a"))


def test_after_downtime_over_a_clock_change_every_date_is_due_once(archive, monkeypatch):
    monkeypatch.setattr(Site, "today", lambda site: date(2026, 10, 28))
    archive.write("watch", Watch(since=date(2026, 10, 23)))
    for seed, start in enumerate([datetime(2026, 10, 24, 23), *[datetime(2026, 10, 25, 2, 30)] * 2]):
        add(archive, seed, start)
    assert [len(recordings) for recordings in pending(archive).values()] == [0, 1, 2, 0, 0]
    assert settle(archive) == [date(2026, 10, day) for day in range(23, 28)]
    assert settle(archive) == []


def test_a_late_or_withdrawn_recording_adds_a_revision(archive):
    add(archive, 1)
    settle(archive)
    add(archive, 2)
    assert settle(archive) == [START.date()]
    archive.withdraw(archive.recordings()[0])
    assert settle(archive) == [START.date()]
    assert len(list(archive.store.root.glob("cages/*/estimates/*"))) == 3
    assert [row["recordings"] for row in archive.history()] == [["2.aris"]]


def test_a_pull_overrides_an_import_only_where_the_project_changed(archive):
    key = add(archive)

    def labelled(project, **counts):
        frames = {int(name[1:]): np.tile([0, 2, 0.1, 2.1], (count, 1)) for name, count in counts.items()}
        archive.add_labels({key: Boxes.from_frames(frames)}, project)
        return dict(zip(archive.labels()[key].frames, archive.labels()[key].counts, strict=True))

    assert labelled("studio", f1=1) == {1: 1}
    assert labelled(None, f1=3) == {1: 3}
    assert labelled("studio", f1=1, f2=1) == {1: 3, 2: 1}
    assert labelled("studio", f1=2) == {1: 2}
    assert labelled("studio", f2=0) == {1: 3, 2: 0}


def test_many_records_read_the_same_from_their_pack_or_without_it(archive):
    for day in range(30):
        archive.add_estimate(Estimate(cage="../a", date=date(2026, 3, 1) + timedelta(day), status="no_data"))
    with archive.lock():
        expected = archive.estimates()
    [pack] = archive.store.root.glob("cages/*/packs/*")
    assert Archive(archive.site, "../a").estimates() == expected
    pack.write_text("rot")
    assert Archive(archive.site, "../a").estimates() == expected


def test_a_settled_cage_wakes_for_a_recording_a_setting_or_a_new_day(archive, monkeypatch):
    def settled(site=archive.site):
        return scoring.is_settled(Archive(site, "../a"))

    scoring.settle(archive)
    assert (settled(), settled(archive.site.model_copy(update={"day_starts_at": time(12)}))) == (True, False)
    add(archive)
    scoring.settle(archive)
    assert not settled()
    archive.write("watch", Watch(since=archive.site.today()))
    settle(archive)
    scoring.settle(archive)
    assert settled()
    monkeypatch.setattr(Site, "today", lambda site: date(2099, 1, 1))
    assert not settled()


@pytest.mark.parametrize("place", ["gs://farm/store", "x/../store/inner"])
def test_the_store_moves_to_no_place_that_would_lose_it(archive, place):
    add(archive)
    with pytest.raises(CagecountError):
        move_store(archive.site, place)
    assert load_site(archive.site.folder).store == "store"


def test_a_moved_sites_file_stays_private(archive):
    (path := archive.site.folder / "site.yaml").chmod(0o600)
    move_store(archive.site, "elsewhere")
    assert (load_site(path.parent).store, path.stat().st_mode & 0o777) == ("elsewhere", 0o600)


@pytest.mark.parametrize("address", ["postgresql://me:ab/c@d+e@host/db", "postgresql://host/db?password=ab/c"])
def test_no_password_is_quoted(address):
    assert "ab/c" not in redact(f"no answer at {address}.")


def test_what_was_stored_in_format_1_opens():
    folder = Path(__file__).with_name("format-1")
    archive = Archive(load_site(folder), "raft-1")
    assert (len(archive.recordings()), len(archive.known_counts()), len(archive.labels())) == (14, 12, 12)
    [waiting, scored], card = archive.estimates(), ModelCard.model_validate_json((folder / "model.json").read_bytes())
    [reading] = scored.readings
    scan = archive.cached_scan(reading.recording, scored.detector)
    assert read(reading.recording, reading.name, extract(scan), card.estimator).population == pytest.approx(
        reading.population
    )
    assert (waiting.population, len(archive.alerts())) == (None, 1)
    assert not (spec := DetectorSpec.load(folder).network).slim and not spec.motion
