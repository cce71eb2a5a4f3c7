import json
import os
from datetime import timedelta
from unittest.mock import Mock

import pytest

from cagecount.services.archive import Archive
from cagecount.services.recordings import intake
from tests.farm import Farm, snapshot
from tests.support import START, short_recording


def test_embedded_prefect_needs_no_server_and_prints_one_json_document(tmp_path, own_prefect_env):
    farm = Farm.new(tmp_path, ["raft-1"])
    short_recording(farm.inbox("raft-1") / "a.aris")
    (farm.inbox("raft-1") / "b.aris").write_text("Dear diary")
    done = farm.process("ingest", "--json", env=own_prefect_env)
    assert [each["status"] for each in json.loads(done.stdout)] == ["ingested", "error"]
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr


def test_a_second_ingest_reads_and_writes_nothing(empty_farm):
    path = short_recording(empty_farm.inbox("raft-1") / "a.aris")
    [first] = empty_farm.run("ingest")
    before, stat = snapshot(empty_farm.folder / "store"), path.stat()
    path.write_bytes(bytes(stat.st_size))  # only a reader would notice
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    [second] = empty_farm.run("ingest")
    assert (second["status"], second["recording"]) == ("known", first["recording"])
    assert snapshot(empty_farm.folder / "store") == before


def test_a_bad_file_stops_no_other(empty_farm, capsys):
    inbox = empty_farm.inbox("raft-1")
    whole = short_recording(inbox / "c 网箱.ARIS").read_bytes()
    (inbox / "a.aris").write_text("Dear diary")
    (inbox / "b.aris").write_bytes(whole[:-100])
    (inbox / "d.aris").write_bytes(whole)
    for litter in ("._c.aris", "notes.txt", "$RECYCLE.BIN/e.aris"):
        (inbox / litter).parent.mkdir(exist_ok=True)
        (inbox / litter).write_text("litter")
    results = empty_farm.run("ingest", "raft-1", status=1)
    assert [(each["status"], each["frames"]) for each in results] == [
        ("error", None),
        ("ingested", 9),
        ("ingested", 10),
        ("known", 10),
    ]
    errors = capsys.readouterr().err
    assert "a.aris is not a recording" in errors
    assert "b.aris: cut off in frame 9" in errors


def test_a_recording_moves_to_another_cage_only_once_withdrawn(empty_farm):
    path = short_recording(empty_farm.inbox("raft-1") / "a.aris")
    empty_farm.run("ingest")
    assert "already in cage raft-1" in empty_farm.run("ingest", "raft-2", path, status=1)[0]["problems"][0]
    empty_farm.run("withdraw", "raft-1", "a.aris")
    empty_farm.run("ingest", "raft-2", path)
    empty_farm.run("ingest")
    assert [len(Archive(empty_farm.site, cage).recordings()) for cage in ("raft-1", "raft-2")] == [0, 1]


def test_a_count_given_for_the_inbox_spares_its_earlier_files(empty_farm):
    short_recording(empty_farm.inbox("raft-1") / "old.aris")
    empty_farm.run("ingest")
    short_recording(empty_farm.inbox("raft-1") / "new.aris", 1, START + timedelta(days=1))
    new, _ = empty_farm.run("ingest", "raft-1", "--known-count", 40)
    assert Archive(empty_farm.site, "raft-1").known_counts() == {new["recording"]: 40}


def test_ingest_says_what_became_of_a_count_and_of_a_date_before_the_layout(empty_farm, capsys):
    path = short_recording(empty_farm.inbox("raft-1") / "a.aris", 0, START - timedelta(days=100))
    for count in (20, 200):
        empty_farm.run("ingest", "raft-1", path, "--known-count", count)
    empty_farm.run("withdraw", "raft-1", "a", "--count-only")
    empty_farm.run("ingest", "raft-1", path, "--known-count", 200)
    said = capsys.readouterr().err
    assert [words in said for words in ("correct `since`", "200, which was 20", "a.aris takes no count")] == [True] * 3


def test_the_inbox_is_cleared_only_of_settled_files_whose_copy_is_sound(empty_farm):
    inbox = empty_farm.inbox("raft-1")
    for seed, name in enumerate(["damaged", "fresh", "settled"]):
        path = short_recording(inbox / f"{name}.aris", seed)
        if name != "fresh":
            os.utime(path, (0, 0))
    damaged, *_ = empty_farm.run("ingest")
    assert len(list(inbox.iterdir())) == 3
    (empty_farm.folder / f"store/recordings/{damaged['recording']}.aris").write_text("rot")
    empty_farm.edit(lambda site: site["cages"]["raft-1"].update(clear_inbox=True))
    empty_farm.run("ingest")
    assert sorted(path.stem for path in inbox.iterdir()) == ["damaged", "fresh"]


def test_an_inbox_that_cannot_be_cleared_stops_no_ingest(empty_farm, monkeypatch):
    empty_farm.edit(lambda site: site["cages"]["raft-1"].update(clear_inbox=True))
    monkeypatch.setattr(intake, "clear", Mock(side_effect=PermissionError(13, "Permission denied")))
    for seed in range(2):
        short_recording(empty_farm.inbox("raft-1") / f"{seed}.aris", seed)
    assert [each["problems"] for each in empty_farm.run("ingest")] == [["it stays in the inbox: Permission denied"]] * 2


def test_no_new_store_begins_where_a_disk_is_not_mounted(empty_farm, tmp_path_factory, capsys):
    disk = tmp_path_factory.mktemp("disk")
    empty_farm.edit(lambda site: site.update(store=str(disk / "store")))
    short_recording(empty_farm.inbox("raft-1") / "a.aris")
    empty_farm.run("ingest")
    (disk / "store").rename(disk / "unmounted")
    empty_farm.run("ingest", status=1)
    assert ("Mount its disk" in capsys.readouterr().err, (disk / "store").exists()) == (True, False)


def test_a_table_with_one_wrong_row_imports_nothing(empty_farm, capsys):
    short_recording(empty_farm.inbox("raft-1") / "a.aris")
    empty_farm.run("ingest")
    table = empty_farm.folder / "counts.csv"
    table.write_text("recording,count\na.aris,20\nb.aris,30\n")
    empty_farm.run("counts", "import", "raft-1", table, status=1)
    assert "counts.csv, row 3: raft-1 has no recording 'b.aris'" in capsys.readouterr().err
    assert not Archive(empty_farm.site, "raft-1").known_counts()
    table.write_text("recording,count\nD:\\sonar\\A,20\n")
    assert empty_farm.run("counts", "import", "raft-1", table)["recordings_with_known_count"] == 1


def test_a_wrong_period_can_be_withdrawn_and_corrected(empty_farm):
    def known():
        return [row["known_count"] for row in empty_farm.run("recordings")]

    def record(day):
        short_recording(empty_farm.inbox("raft-1") / f"{day}.aris", day, START + timedelta(day))
        empty_farm.run("ingest")

    (table := empty_farm.folder / "counts.csv").write_text("from,to,count\n2026-03-01,2062-03-02,20")
    empty_farm.run("counts", "import", "raft-1", table)
    record(0)
    record(1)
    assert empty_farm.run("counts", "withdraw", "raft-1", "2026-03-02", "2062-03-02")["withdrawn"] == 1
    record(2)
    assert known() == [20, None, None]
    table.write_text("from,to,count\n2026-03-01,2026-03-02,20")
    empty_farm.run("counts", "import", "raft-1", table)
    empty_farm.run("withdraw", "raft-1", "0.aris", "--count-only")
    assert known() == [None, 20, None]


def test_keys_in_an_address_are_refused_unquoted(empty_farm, capsys):
    with pytest.raises(SystemExit):
        empty_farm.run("ingest", "raft-1", "s3://me:s3cret@bucket/in")
    assert "s3cret" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["estimate", "raft1"], "Did you mean 'raft-"),
        (["ingest", "."], "Put the cage's name before it"),
        (["train", "raft-1"], "no recordings since its current layout began"),
        (["models", "rollback", "raft-1"], "no earlier champion"),
        (["models", "promote", "raft-1"], "no challenger"),
        (["inspect", "absent.aris"], "is not a file"),
        (["ingest", "--known-count", "3"], "need a cage"),
    ],
)
def test_a_mistake_gets_one_line(empty_farm, capsys, words, message):
    empty_farm.run(*words, status=1)
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
