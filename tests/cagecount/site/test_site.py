import traceback
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cagecount.errors import SiteError
from cagecount.site import init_site, key_part, load_site
from cagecount.site.file import with_setting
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
        (SITE.replace("  raft", "\traft"), "line 3 has a tab"),
        (SITE + f"  raft:\n    layouts: [{LAYOUT}]", "line 5: 'raft' stands twice"),
        (SITE + f"  RAFT:\n    layouts: [{LAYOUT}]", "letter case"),
        (SITE.replace(LAYOUT, "{since: 2026-01-01, name: big}"), "layout 'big'"),
        (SITE.replace(LAYOUT, "{since: 2026-01-01}"), "both net_m and sonar"),
        (SITE.replace(LAYOUT, f"{LAYOUT}, {LAYOUT}"), "same date"),
        (SITE.replace("0.35", "0,35"), "line 4: .* decimals with a point"),
        (SITE.replace("[6, 3, 4]", "[6,5, 3, 4]"), "net_m: .* decimals with a point"),
        (SITE + "cache_gb: 0,35", "cache_gb: .* point for decimals"),
        (SITE + f"  b: {{layouts: [{LAYOUT}], cron: 0 6,18 * * *}}", "line 5: .* quote text that has a comma"),
        (SITE.replace("2026-01-01", "01.03.2026"), "since: write the date as YYYY-MM-DD"),
        (SITE + "day_starts_at: 6", "HH:MM"),
        (SITE + "day_starts_at: 1080", "HH:MM"),
        (SITE + "day_starts_at: 18.00", "HH:MM"),
        (SITE.replace("Europe/Oslo", "UTC+8"), "region and city"),
        (SITE.replace("Europe/Oslo", "Europe"), "region and city"),
        (SITE.replace("timezone", "TIMEZONE"), "did you mean 'timezone'"),
        (SITE.replace("timezone: ", "timezone："), "line 1 has a full-width colon"),
        (SITE.replace("timezone: ", "timezone:"), "line 1 has no space after its colon"),
        (SITE + "store:\xa0big\n\n# note\ncache_gb: 1", "line 5 has a no-break"),
        (SITE + "    inbox: “in box”", "line 5: these quotes are curly"),
        (SITE + r'    inbox: "D:\new\raft"', "line 5: .* backslash"),
        (SITE + r'    inbox: "D:\sonar"', "line 5: .* backslash"),
        (SITE.replace("raft", r'"a\0"'), "line 3: .* backslash"),
        (SITE.replace("raft", "a\0"), "control characters"),
        (SITE.replace("raft", "🐟" * 40), "too long for a folder"),
        (SITE + "notify: json://farm", "expected a list"),
        (SITE + "? [a]\n: b", "line 5"),
        pytest.param(SITE + "#" * 10**6, "limit of 1 MB", id="huge"),
        pytest.param("- " * 5000, "nested too deeply", id="deep"),
        pytest.param(
            "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "fewer aliases",
            id="aliases",
        ),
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


@pytest.mark.parametrize(
    "text",
    [
        *(SITE.replace("2026-01-01", day) for day in ("2026/1/1", "2026.01.01", "20260101", "2026年1月1日")),
        SITE.replace("Europe/Oslo", "europe/oslo"),
        SITE + "    inbox: null\nstore: ~\nnotify:\n",
        SITE + "day_starts_at: 0:00\nsonar_clock: Local",
        SITE.replace("6, 3, 4", "6,3,4,").replace("\n", " # 网箱：\tone\r\n"),
    ],
)
def test_a_site_as_people_type_it_reads_as_the_clean_one(load, text):
    assert load(text) == load(SITE)


def test_cages_may_share_by_alias(load):
    cages = load(SITE.replace("raft:", "raft: &raft") + "  other: *raft").cages
    assert cages["other"] == cages["raft"]


@pytest.mark.parametrize(
    "text",
    [
        SITE + "notify: URL",
        SITE + "  URL:\n    cron: x",
        SITE + "mlflow_url:URL: x",
        SITE + "URL: a\nURL: b",
        SITE + 'notify: ["URL]',
        SITE + "store: URL",
        SITE.replace("Oslo", "Oslo\n  URL"),
    ],
)
@pytest.mark.parametrize("address", ["json://farm:hunter2@host", "slack://hunter2/a", "s3://key:hunter2@bucket"])
def test_no_error_quotes_an_address(load, text, address):
    with pytest.raises(SiteError) as error:
        load(text.replace("URL", address))
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


def test_a_legacy_encoding_is_not_guessed_at(load):
    with pytest.raises(SiteError, match="Save it as plain UTF-8"):
        load(SITE.replace("raft", "网箱"), "gbk")


@pytest.mark.parametrize("name", ["site.yml", "site.yaml.txt"])
def test_a_misnamed_site_file_is_pointed_out(tmp_path, name):
    (tmp_path / name).write_text(SITE)
    with pytest.raises(SiteError, match=f"Rename {name}"):
        load_site(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_setting_can_be_changed_in_any_file_that_loads(load, encoding):
    site = load(f"store: ~\n# 网箱\n{SITE}".replace("\n", "\r\n"), encoding)
    assert with_setting(site.folder / "site.yaml", "store", "new") == f'store: "new"\n# 网箱\n{SITE}'


@given(st.text(min_size=1), st.text(min_size=1))
def test_names_become_distinct_harmless_key_parts(first, second):
    assert (key_part(first) == key_part(second)) == (first == second)
    assert not set(key_part(first)) & set("/\\.:'\0")
