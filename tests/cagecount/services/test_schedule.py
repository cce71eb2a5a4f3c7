from datetime import date, datetime, time

from cagecount.population.estimate import Estimate, Reading
from cagecount.services.archive import Archive
from cagecount.services.nightly import schedule
from cagecount.services.nightly.schedule import pending
from cagecount.services.store.records import Watch
from cagecount.site import Site, load_site
from tests.support import START, add_recording


def settle(archive):
    dates = pending(archive)
    for day, recordings in dates.items():
        readings = [Reading(recording=each.id, name=each.name) for each in recordings]
        status = "ok" if readings else "no_data"
        archive.add_estimate(Estimate(cage="../a", date=day, status=status, layout="../a.1", readings=readings))
    return list(dates)


def test_correcting_a_layouts_date_rescores_nothing(archive):
    add_recording(archive)
    settle(archive)
    path = archive.site.folder / "site.yaml"
    path.write_text(path.read_text().replace("2026-01-01", "2026-02-01"))
    assert not pending(Archive(load_site(path.parent), "../a"))


def test_after_downtime_over_a_clock_change_every_date_is_due_once(archive, monkeypatch):
    monkeypatch.setattr(Site, "today", lambda site: date(2026, 10, 28))
    archive.write("watch", Watch(since=date(2026, 10, 23)))
    for seed, start in enumerate([datetime(2026, 10, 24, 23), *[datetime(2026, 10, 25, 2, 30)] * 2]):
        add_recording(archive, seed, start)
    assert [len(recordings) for recordings in pending(archive).values()] == [0, 1, 2, 0, 0]
    assert settle(archive) == [date(2026, 10, day) for day in range(23, 28)]
    assert settle(archive) == []


def test_a_late_or_withdrawn_recording_adds_a_revision(archive):
    add_recording(archive, 1)
    settle(archive)
    add_recording(archive, 2)
    assert settle(archive) == [START.date()]
    archive.withdraw(archive.recordings()[0])
    assert settle(archive) == [START.date()]
    assert len(list(archive.store.root.glob("cages/*/estimates/*"))) == 3
    assert [row["recordings"] for row in archive.history()] == [["2.aris"]]


def test_a_settled_cage_wakes_for_a_recording_a_setting_or_a_new_day(archive, monkeypatch):
    def settled(site=archive.site):
        return schedule.is_settled(Archive(site, "../a"))

    schedule.settle(archive)
    assert (settled(), settled(archive.site.model_copy(update={"day_starts_at": time(12)}))) == (True, False)
    add_recording(archive)
    schedule.settle(archive)
    assert not settled()
    archive.write("watch", Watch(since=archive.site.today()))
    settle(archive)
    schedule.settle(archive)
    assert settled()
    monkeypatch.setattr(Site, "today", lambda site: date(2099, 1, 1))
    assert not settled()
