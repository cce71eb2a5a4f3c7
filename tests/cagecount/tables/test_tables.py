import re
from datetime import date, datetime, time
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from cagecount.errors import TableError
from cagecount.labels.known_counts import read_counts
from cagecount.population.diary import Event, read_events
from cagecount.tables import Row, read_table, read_times
from cagecount.tables.text import decode

CLEAN = "recording,count\n网箱 1.aris,1200\nb.aris,40\n"


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return write


def counts(path, day_starts_at=time()):
    return read_counts(path, lambda row: row.text("recording"), day_starts_at)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("Counts, March\n\n File Name ; Known count ;\n;;\n网箱 1.aris;1.200;\nb.aris;４０，０;\n", "utf-8"),
        ('note,COUNT,Recording\nx,"1,200",网箱 1.aris\nnote,COUNT,Recording\n,40,b.aris', "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", ";") + "Total;1240", "gbk"),
        (",recording,count,note,\nnew,网箱 1.aris,1200,,\n,b.aris,40,,\n,合计：,1240,,", "utf-8"),
        ('"ｒｅｃｏｒｄｉｎｇ";"count"\n"网箱 1.aris";"1 200,0"\n"b.aris";"40"', "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(file, text, encoding):
    assert [(each.recording, each.count) for each in counts(file(text, encoding))] == [
        ("网箱 1.aris", 1200),
        ("b.aris", 40),
    ]


def test_a_workbook_is_read_from_the_sheet_that_has_the_header(tmp_path):
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in (["Diary"], ["Date", "Event", "Count", "Weight (g)"], [datetime(2026, 3, 2), "Harvested", 12, 1.234]):
        sheet.append(row)
    book.save(tmp_path / "diary.xlsx")
    assert read_events(tmp_path / "diary.xlsx") == [
        Event(date=date(2026, 3, 2), kind="harvest", count=12, weight_g=1.234)
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header row"),
        ("recording,count\n", "no rows"),
        ("recording,count\na,many", "row 2: count 'many' is not a number"),
        ("recording,count\na,-3", "whole number"),
        ("recording,count\na,2.5", "whole number"),
        ("recording,count\na,20.000", "decimal or a thousands mark"),
        ("recording,count\na,1,200", "more cells than the header"),
        ("recording,count\na,20\na,30", "row 3: a has another count"),
        ("recording,count,fish\na,20,30", "two columns"),
        ("from,to,count\n01/02/2026,03/04/2026,20", "day or the month first"),
        ("from,to,count\n1. 2. 2026,3. 4. 2026,20", "day or the month first"),
        ("from,to,count\nSun 01/02/2026,18:30 03/04/2026,20", "day or the month first"),
        ("from,to,count\n26/03/14,26/03/15,20", "day or the year first"),
        ("from,to,count\n46082,46083.5,20", "Format the column as dates"),
        ("from,to,count\n260301,260302,20", "a number, not a date"),
        ("recording,count\n,20", "row 2: it has no recording"),
        ('recording,count,note\na,20,"torn net\nb,30,', "never closed"),
        ("from,to,count\nMarch,2026-04-01,20", "not a date"),
        ("from,to,count\n2026-04-02,2026-04-01,20", "ends before"),
        ("from,to,count\n2026-04-01,2026-04-03,20\n2026-04-03,2026-04-05,40", "overlaps"),
    ],
)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(file, text, cause):
    with pytest.raises(TableError, match=cause):
        counts(file(text))


def test_one_plain_date_settles_the_order_of_the_others(file):
    [known] = counts(file("from,to,count\n01/02/2026,13/02/2026,20"))
    assert known.period == (datetime(2026, 2, 1), datetime(2026, 2, 13, 23, 59, 59))


@pytest.mark.parametrize(
    "period",
    ["14/03/26 18:30,26/03/26", "3/14/26 6:30 PM,3/26/26", "14.03.2026 18.30,26. 3. 2026", "14-Mar-26 18:30,26-Mar-26"],
)
def test_a_period_as_a_spreadsheet_shows_it(file, period):
    [known] = counts(file(f"from,to,count\n{period},20"))
    assert known.period == (datetime(2026, 3, 14, 18, 30), datetime(2026, 3, 26, 23, 59, 59))


def test_a_period_of_dates_follows_the_sites_day(file):
    [known] = counts(file("from,to,count\n2026-03-01,2026-03-01,20"), time(12))
    starts = datetime(2026, 3, 1, 3), datetime(2026, 3, 1, 22), datetime(2026, 3, 2, 3), datetime(2026, 3, 2, 22)
    assert [known.period[0] <= start <= known.period[1] for start in starts] == [False, True, True, False]


@given(
    st.dates(date(2001, 1, 1), date(2060, 1, 1)),
    st.sampled_from(
        ["%F", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%Y年%m月%d日", "%y年%m月%d日", "%Y%m%d", "%Y. %m. %d."]
    ),
)
def test_unambiguous_spellings_give_the_date(day, spelling):
    [[(first, _)]] = read_times([Row("", {"date": day.strftime(spelling)})], "date")
    assert first.date() == day


@given(st.integers(0, 10**8), st.sampled_from(["", " ", "'", "\u00a0"]))
def test_grouped_whole_numbers_keep_their_value(number, mark):
    assert Row("", {"count": f"{number:,}".replace(",", mark)}).whole("count") == number


@pytest.mark.parametrize(
    "row", ["2026-03-01,stock count,3,", "2026-03-01,sample,,", "2026-03-01,harvest,,", "2026-03-01,sample,,0"]
)
def test_an_event_must_be_complete(file, row):
    with pytest.raises(TableError, match="row 2"):
        read_events(file(f"date,event,count,length_cm\n{row}"))


@pytest.mark.parametrize(("name", "encoding"), [("蒂唬爸皆", "utf-8"), ("网箱一号", "gbk"), ("salmón", "cp1252")])
def test_a_few_foreign_letters_among_many_digits_are_read_rightly(tmp_path, name, encoding):
    (path := tmp_path / "a.csv").write_text("recording,count\n" + f"{name},100\n" * 3, encoding)
    assert read_table(path, ("recording", "count"))[1][0].text("recording") == name


@given(st.text(st.characters(categories=["L", "S"])))
def test_utf8_is_never_taken_for_another_encoding(word):
    for text in (f"a,{word}", f"Meë Lädâ-Giçdövü,{word}"):
        assert decode(text.encode()) == text


@given(st.integers(1, 10**8), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]), st.sampled_from(["", " g", "G"]))
def test_grouped_decimals_keep_their_value(hundredths, marks, unit):
    text = f"{hundredths / 100:,.2f}".translate(str.maketrans(",.", marks)) + unit
    assert Row("", {"weightg": text}).number("weight_g", may_be_thousands=True) == hundredths / 100


def test_a_sample_in_other_units_is_not_passed_over(file):
    with pytest.raises(TableError, match="Give it as weight_g"):
        read_events(file("date,event,Avg. length (cm),Weight (kg)\n2026-03-01,sample,30,1.2"))


@pytest.fixture
def workbook(tmp_path):
    def write(old="", new="", second_sheet=None):
        """Two counts, with a pattern replaced in the sheet's XML."""
        book = Workbook()
        for row in (["recording", "count"], ["a", 20], ["b", 40]):
            book.active.append(row)
        if second_sheet:
            book.copy_worksheet(book.active).sheet_state = second_sheet
        book.save(tmp_path / "clean.xlsx")
        with ZipFile(tmp_path / "clean.xlsx") as clean, ZipFile(tmp_path / "a.xlsm", "w", ZIP_DEFLATED) as edited:
            for name in clean.namelist():
                text = clean.read(name).decode()
                edited.writestr(name, re.sub(old, new, text) if "sheet1" in name else text)
        return tmp_path / "a.xlsm"

    return write


@pytest.mark.parametrize(
    "edit",
    [
        ("A1:B3", "A1:B2"),
        ("A1:B3", "A1:XFD1048576"),
        ("<v>40</v>", "<f>B2*2</f><v>40</v>"),
        ("</sheetData>", '<row r="9"><c r="B9" t="str"><f>""</f><v></v></c><c r="C9"/></row></sheetData>'),
        ("", "", "hidden"),
    ],
)
def test_a_workbook_gives_what_it_shows(workbook, edit):
    assert [each.count for each in counts(workbook(*edit))] == [20, 40]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("<v>40</v>", "<f>B2*2</f><v/>"), "row 3: .*formula without a saved result"),
        (("</sheetData>", ""), "damaged"),
        (("<v>40</v>", "<v>x</v>"), "damaged"),
        (("", "", "visible"), "tables in 'Sheet' and 'Sheet Copy'"),
        (('<row r="3"', '<row r="2000000000"'), "past the limit"),
        (('r="B3"', 'r="XFD3"'), "past the limit"),
        (("</sheetData>", " " * 10**5 + "</sheetData>"), "unpacks to over the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_doubtful_or_boundless_workbook_is_refused(workbook, monkeypatch, edit, cause):
    for limit, value in {"MAX_BYTES": 10**5, "MAX_SHEET_ROWS": 100, "MAX_SHEET_CELLS": 100}.items():
        monkeypatch.setattr(f"cagecount.tables.workbook.{limit}", value)
    with pytest.raises(TableError, match=cause):
        counts(workbook(*edit))


def test_other_kinds_of_spreadsheet_are_named(tmp_path):
    (old := tmp_path / "a.xlsx").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    with pytest.raises(TableError, match="xls workbook, or has a password"):
        counts(old)
    with ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
    with pytest.raises(TableError, match="not an xlsx workbook"):
        counts(tmp_path / "a.ods")


def test_dotted_dates_tabs_after_commas_and_other_columns_are_no_obstacle(file):
    text = "date,\tevent,\tlength_cm,\ttotal weight kg\n23.03.26,\tsample,\t20,\t900\n"
    assert read_events(file(text)) == [Event(date=date(2026, 3, 23), kind="sample", length_cm=20)]
