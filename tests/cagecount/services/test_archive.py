from datetime import date, timedelta

import numpy as np
import pytest

from cagecount.errors import NewerFormatError
from cagecount.labels import Boxes
from cagecount.labels.known_counts import KnownCount
from cagecount.population.diary import Event
from cagecount.population.estimate import Estimate
from cagecount.services.archive import Archive
from cagecount.services.store import FolderStore, parquet
from cagecount.services.store.seal import seal
from cagecount.simulator import Scene, simulate_scan
from tests.support import SHORT, START, add_recording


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
    add_recording(archive)
    [path] = archive.store.root.glob("cages/*/recordings/*")
    path.write_bytes(seal(path.read_bytes().replace(b'"format":1', b'"format":2')))
    with pytest.raises(NewerFormatError):
        archive.recordings()


def test_a_period_covers_later_arrivals_and_the_latest_word_holds(archive):
    archive.add_counts([KnownCount(period=(START, START + timedelta(days=1)), count=40)])
    first, second, _ = (
        add_recording(archive, 1),
        add_recording(archive, 2),
        add_recording(archive, 3, START + timedelta(days=2)),
    )
    assert archive.known_counts() == {first: 40, second: 40}
    archive.add_counts([KnownCount(recording=first, count=38), KnownCount(recording=second, count=None)])
    archive.add_counts([KnownCount(recording=second, count=40)])
    assert archive.known_counts() == {first: 38}


def test_labelling_a_frame_again_replaces_only_that_frame(archive):
    key, fish = add_recording(archive), np.array([[0, 2, 0.1, 2.1]])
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


def test_a_pull_overrides_an_import_only_where_the_project_changed(archive):
    key = add_recording(archive)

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
