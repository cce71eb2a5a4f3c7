from datetime import date, datetime

import pytest

from cagecount.errors import SiteError
from cagecount.site import init_site, load_site
from tests.support import LAYOUT

SITE = f"timezone: Europe/Oslo\ncages:\n  raft:\n    layouts: [{LAYOUT}]\n"


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8"):
        (tmp_path / "site.yaml").write_text(text, encoding)
        return load_site(tmp_path)

    return load_text


def test_init_writes_a_valid_site_and_never_overwrites(tmp_path):
    init_site(tmp_path)
    assert (tmp_path / load_site(tmp_path).cages["raft-1"].inbox).is_dir()
    with pytest.raises(SiteError, match="exists already"):
        init_site(tmp_path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "top level"),
        (SITE.replace("timezone", "time_zone"), "did you mean 'timezone'"),
        (SITE.replace("pan_deg", "pan"), r"cages.raft.layouts.0.sonar: unknown key 'pan'; did you mean 'pan_deg'"),
        (SITE.replace("Oslo", "Atlantis"), "timezone"),
        (SITE.replace("  raft", "\traft"), "line 3"),
        (SITE + f"  raft:\n    layouts: [{LAYOUT}]", "line 5: 'raft' stands twice"),
        (SITE + f"  RAFT:\n    layouts: [{LAYOUT}]", "letter case"),
        (SITE.replace(LAYOUT, "{since: 2026-01-01, name: big}"), "layout 'big'"),
        (SITE.replace(LAYOUT, "{since: 2026-01-01}"), "both net_m and sonar"),
        (SITE.replace(LAYOUT, f"{LAYOUT}, {LAYOUT}"), "same date"),
    ],
)
def test_a_mistake_gets_one_line(load, text, cause):
    with pytest.raises(SiteError, match=cause) as error:
        load(text)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_names_and_times_stay_as_typed(load, encoding):
    site = load(SITE.replace("raft", "010") + "day_starts_at: 18:00\nnotify:\n", encoding)
    assert site.cage_names() == ["010"]
    assert [site.date_of(datetime(2026, 3, 2, hour)) for hour in (17, 18)] == [date(2026, 3, 1), date(2026, 3, 2)]


def test_each_date_has_the_layout_of_its_time(load):
    site = load(SITE.replace(LAYOUT, f"{LAYOUT.replace('01-01', '06-01').replace('45', '30')}, {LAYOUT}"))
    (old_name, old), (new_name, new) = (site.layout_on("raft", date(2026, month, 1)) for month in (5, 6))
    assert site.layout_on("raft", date(2025, 1, 1)) is None
    assert (old_name, new_name) == ("raft.1", "raft.2")
    assert new.differences(old) == ["pan_deg is 30.0, was 45.0"]


def test_a_sonar_on_utc_is_read_in_the_sites_time(load):
    assert load(SITE + "sonar_clock: utc").local_time(datetime(2026, 7, 1, 23)) == datetime(2026, 7, 2, 1)
