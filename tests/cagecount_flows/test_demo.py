from cagecount.services.archive import Archive
from cagecount.services.recordings.intake import take_in
from cagecount.site import load_site
from cagecount_flows.cli import main
from cagecount_flows.demo import _new_site
from tests.support import START, short_recording


def test_the_demo_replaces_only_its_own_farm(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["demo", str(tmp_path)]) == 1

    folder = tmp_path / "demo"
    _new_site(folder, START.date())
    _new_site(folder, START.date())
    take_in(Archive(load_site(folder), "raft-1"), short_recording(tmp_path / "real.aris"))
    assert main(["demo", str(folder)]) == 1
    assert "recordings of your own" in capsys.readouterr().err
    assert (tmp_path / "notes.txt").exists()
    assert len(Archive(load_site(folder), "raft-1").recordings()) == 1
