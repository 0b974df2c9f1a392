from datetime import date

import pandas as pd
import pytest
from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import check
from tripmix import DataError

FEW_EXAMPLES = settings(max_examples=4, derandomize=True, deadline=None)
FIRST_WEEK = pd.date_range("2026-06-01", "2026-06-07").repeat(70)


def test_date_parser_reads_month_names_that_babel_writes(parse):
    locales = "en_US en_GB de de_AT fr es it pt nl cs sk pl sv da nb fi ro ru uk el id ja ko zh"
    dates = [date(2025, month, 14) for month in range(1, 13)]
    text = [format_date(day, "long", locale) for locale in locales.split() for day in dates]
    assert parse("date", text)["value"].dt.date.tolist() == dates * len(locales.split())


def test_date_parser_ignores_weekdays_and_ordinals(parse):
    text = ["Freitag, 14. Mrz. 2025", "March 14th, 2025", "Mar 14 2025", "2025/3/14(金)"]
    text += [
        "14. 3. 2025",
        "25年3月14日",
        "14MAR25",
        "20250314",
        "sexta-feira, 14 de março de 2025",
    ]
    rows = parse("time", text)
    assert rows["value"].tolist() == [pd.Timestamp("2025-03-14")] * len(text)
    assert set(rows["value_basis"]) == {"date"}


def test_date_parser_completes_no_partial_date(parse):
    text = ["soon", "today", "now", "2025", "March 2025", "14 March", "2025-03", "14/03", "12:30"]
    rows = parse("date", ["2025-01-01", "2025-02-30", "14 Foo 2025", *text])
    assert rows["value"].notna().tolist() == [True] + [False] * 11
    assert rows["value_given"].all()


def test_date_order_holds_for_all_columns():
    content = "package_id,available_from,available_to\nA,01/02/2026,01/31/2026"
    assert check("packages", content).clean["available_from"].item() == pd.Timestamp("2026-01-02")


def test_date_order_from_later_chunk_applies_to_earlier_chunk(parse):
    rows = parse("date", ["01/02/2026"], [], [None], ["01/31/2026"])
    assert rows["value"][0] == pd.Timestamp("2026-01-02")


@pytest.mark.parametrize(
    "text",
    [
        ["01/02/2026"],
        ["01/02/2026", "13/01/2026", "14/01/2026", "01/13/2026"],
        ["25/09/15"],
        ["25/3/14"],
        ["26-3-14"],
        ["26.12.01"],
        ["25.03.14", "25.04.02", "25.05.28"],
        [*FIRST_WEEK.strftime("%d/%m/%Y"), "06/13/2026"],
        [*FIRST_WEEK.strftime("%d.%m.%Y"), "06.13.2026"],
        [*FIRST_WEEK.strftime("%m/%d/%Y"), *["13/06/2026"] * 6],
        ["01/06/2026", "02/06/2026", "03/06/2026", "06/13/2026"],
    ],
)
def test_date_order_is_refused_when_ambiguous(parse, text):
    with pytest.raises(DataError, match=r"on line 7 .*two ways.*feeds.bookings.date_order"):
        parse("date", text)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%m.%d.%Y", "%-m/%-d/%y"])
@pytest.mark.parametrize(
    "dates",
    [
        [*pd.date_range("2026-06-01", "2026-06-12").repeat(40), "2026-06-13"],
        ["2026-06-12"] * 200 + ["2026-06-13"],
        ["2026-01-02", "2026-03-04", "2026-09-05", "2026-11-02", "2026-05-25"],
        [*pd.date_range("2026-01-01", periods=12, freq="MS").repeat(5), *["2026-12-24"] * 6],
    ],
    ids=["log from the 1st", "log from the 12th", "small file", "monthly departures"],
)
def test_date_order_is_inferred_from_few_witnesses(parse, spelling, dates):
    dates = pd.DatetimeIndex(dates)
    assert parse("date", dates.strftime(spelling))["value"].tolist() == dates.tolist()


def test_date_order_of_clear_majority_makes_stray_value_invalid(parse):
    dates = pd.date_range("2026-01-01", periods=200)
    rows = parse("date", [*dates.strftime("%d/%m/%Y"), "06/13/2026"])
    assert rows["value"].tolist() == [*dates, pd.NaT]


@pytest.mark.parametrize(
    ("order", "expected"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")]
)
def test_date_order_setting_decides(parse, order, expected):
    assert parse("date", ["01/02/03"], date_order=order)["value"][0] == pd.Timestamp(expected)


def test_date_order_setting_makes_contradicting_value_invalid(parse):
    row = parse("date", ["06/13/2026"], date_order="dmy").iloc[0]
    assert pd.isna(row["value"])
    assert row["value_given"]


@pytest.mark.parametrize("text", ["14.03.25", "3/14/25", "14/3/25"])
def test_short_year_comes_last_in_conventional_spelling(parse, text):
    assert parse("date", [text])["value"][0] == pd.Timestamp("2025-03-14")


def test_short_year_comes_first_in_korean_spelling(parse):
    dates = pd.date_range("2025-03-01", periods=28)
    assert parse("date", dates.strftime("%y. %-m. %-d."))["value"].tolist() == dates.tolist()


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d-%m-%y", "%y.%m.%d"])
@FEW_EXAMPLES
@given(start=st.dates(date(2005, 1, 1), date(2030, 1, 1)), count=st.integers(35, 900))
def test_short_years_are_inferred_from_month_of_dates(parse, spelling, start, count):
    dates = pd.date_range(start, periods=count)
    assert parse("date", dates.strftime(spelling))["value"].tolist() == dates.tolist()


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"])
@settings(FEW_EXAMPLES, max_examples=6)
@given(dates=st.lists(st.dates(date(2022, 1, 1), date(2027, 1, 1)), min_size=1, max_size=6))
def test_few_dates_round_trip_or_are_refused(parse, spelling, dates):
    try:
        rows = parse("date", [day.strftime(spelling) for day in dates])
        assert rows["value"].dt.date.tolist() == dates
    except DataError as error:
        assert "date_order" in str(error)  # noqa: PT017


@pytest.mark.parametrize("text", ["31.12.99", "01.01.00", "30.12.1899", "2958465"])
def test_placeholder_travel_date_is_quarantined(text):
    result = check("bookings", f"tourist_id,package_id,travel_date\nt,p,{text}")
    assert "placeholder" in result.quarantine["reason"].item()


def test_date_bound_placeholder_is_not_given(parse):
    text = ["1900-01-01", "0001-01-01", "1753-01-01", "30.12.1899", "1969-12-31", "01.01.00", "0"]
    rows = parse("date bound", [*text, "31.12.99"])
    assert rows["value"].tolist() == [pd.NaT] * len(text) + [pd.Timestamp("9999-12-31")]
    assert rows["value_given"].tolist() == [False] * len(text) + [True]


def test_date_bound_before_1971_is_invalid_unless_placeholder(parse):
    rows = parse("date bound", ["1955-07-30", "0026-06-01", "01.06.1926"])
    assert rows["value"].isna().all()
    assert rows["value_given"].all()
