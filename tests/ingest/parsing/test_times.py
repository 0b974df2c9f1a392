from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tripmix import DataError

FEW_EXAMPLES = settings(max_examples=3, derandomize=True, deadline=None)
MONTH_ENDS = [datetime(2025, month, 28) for month in range(1, 6)]
NOON = pd.Timestamp("2025-03-14 12:00")


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M:%S",
        "%d-%b-%Y %H:%M:%S",
        "%a, %B %d, %Y %H:%M:%S",
        "%B %d, %Y, %I:%M:%S %p",
        "%Y年%m月%d日 %H:%M:%S",
        "%Y年%m月%d日 %H時%M分%S秒",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%a %b %d %H:%M:%S %Y",
        "%d/%b/%Y:%H:%M:%S",
        "%d%b%y %H:%M:%S",
        "%d-%b-%y %I.%M.%S.000000 %p",
        "%Y. %m. %d. %H:%M:%S",
    ],
)
@FEW_EXAMPLES
@given(
    times=st.lists(
        st.datetimes(datetime(2000, 1, 2), datetime(2068, 1, 1)), min_size=10, max_size=30
    )
)
def test_time_parser_round_trips_strftime(parse, spelling, times):
    times = [time.replace(microsecond=0) for time in [*times, *MONTH_ENDS]]
    rows = parse("time", [time.strftime(spelling) for time in times])
    assert rows["value"].tolist() == times
    assert set(rows["value_basis"]) == {"local"}


def test_time_parser_converts_zones_to_utc(parse):
    text = [
        "2025-03-14T17:30:00+05:30",
        "2025-03-14 04:00-08",
        "2025-03-14T12:00Z",
        "2025-03-14 13:00:00 CET",
        "2025-03-14 20:00 HKT",
        "2025-03-14 04:00 PST",
        "2025-03-14 12:00:00 +0000 UTC",
        "2025-03-14 13:00:00.0000000 +01:00",
        "2025-03-14T13:00+01:00[Europe/Berlin]",
        "Fri Mar 14 2025 13:00:00 GMT+0100 (Central European Standard Time)",
        "Fri, 14 Mar 2025 12:00:00 GMT",
        "14/Mar/2025:13:00:00 +0100",
        "3/14/2025 8:00 AM EDT",
        "/Date(1741953600000)/",
        "/Date(1741953600000+0100)/",
        "1.7419536E9",
    ]
    rows = parse("time", text)
    assert dict(zip(text, rows["value"], strict=True)) == dict.fromkeys(text, NOON)
    assert set(rows["value_basis"]) == {"utc"}


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
def test_time_parser_uses_offset_of_iana_zone_on_that_date(parse, zone):
    times = [datetime(2026, month, 14, 10, 15, tzinfo=ZoneInfo(zone)) for month in range(1, 13)]
    rows = parse("time", [f"{time:%F %T}.000 {zone}" for time in times])
    assert rows["value"].tolist() == [time.astimezone(UTC).replace(tzinfo=None) for time in times]


def test_date_column_keeps_date_of_its_own_zone(parse):
    text = ["2025-03-14T00:30+09:00", "2025-03-14 00:30 Asia/Tokyo", "/Date(1741879800000+0900)/"]
    typed = pa.array([1741879800], pa.timestamp("s", "Asia/Tokyo"))
    assert parse("date", text, typed)["value"].tolist() == [NOON.normalize()] * 4


def test_time_parser_keeps_iso_values_beside_invalid_ones(parse):
    invalid = ["2025-02-30", "2025-01-01 25:00", "soon", "450", "2025-01-01 13:00 PM"]
    invalid += [f"2025-01-01 10:00 {zone}" for zone in ("IST", "CST", "BST", "Mars/Base", "+25")]
    invalid += ["2026-03-29 02:30 Europe/Berlin", "9999-12-31T23:00:00-05:00", "0000-01-01"]
    times = pd.date_range("2024-01-01", "2024-12-31 23:00", freq="23h")
    rows = parse("time", [*times.strftime("%F %T"), "2025-03-14T12:00Z", "2025-03-14", *invalid])
    assert rows["value"].tolist() == [*times, NOON, NOON.normalize(), *[pd.NaT] * len(invalid)]
    assert rows["value_basis"][len(times) - 1 :][:3].tolist() == ["local", "utc", "date"]
    assert rows["value_given"].all()


def test_time_parser_does_not_overflow_nanoseconds(parse):
    rows = parse("time", ["9999-12-31T23:59:59.9999999Z"])
    assert rows["value"][0] == datetime.max


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_unix_times_agree_with_python(parse, scale):
    seconds = range(10**9, 2 * 10**9, 12_345_679)
    rows = parse("time", pa.array([second * scale for second in seconds]))
    expected = [datetime.fromtimestamp(second, UTC).replace(tzinfo=None) for second in seconds]
    assert rows["value"].dt.round("ms").tolist() == expected
    assert set(rows["value_basis"]) == {"utc"}


def test_workbook_days_and_calendar_digits_are_local(parse):
    text = ["45730.5", "2025031412", "2025031412.0", "202503141200", "20250314120000000"]
    rows = parse("time", [*text, "45730", "20250314.0"])
    assert rows["value"].tolist() == [NOON] * 5 + [NOON.normalize()] * 2
    assert rows["value_basis"].tolist() == ["local"] * 5 + ["date"] * 2


@pytest.mark.parametrize(
    "text",
    [
        ["20089", "20300", "47481"],  # days since 1970
        ["29220"],
        ["261214"],
        ["202612"],
        ["2026348"],
        ["14122026"],
        ["2612141030"],
        ["261214103000"],
        ["1.79724E+12"],
        ["2026121410", "1741953600"],
    ],
)
def test_uncertain_numbers_are_refused_with_query_advice(parse, text):
    with pytest.raises(DataError, match=r"value has \S+ on line 7.*feeds\.bookings\.query"):
        parse("date bound", text)


@pytest.mark.parametrize("column_type", ["date", "date bound", "time"])
@pytest.mark.parametrize(
    "values",
    [
        pa.array([20161, 2**31 - 1, -(2**31) + 1, 2_932_897, -719_163, None], pa.date32()),
        *(
            pa.array([1741910400 * scale, 2**63 - 1, -(2**63) + 1, -(2**63), None], arrow_type)
            for scale, arrow_type in [
                (1, pa.timestamp("s")),
                (10**3, pa.timestamp("ms", "UTC")),
                (10**6, pa.timestamp("us", "Europe/Berlin")),
                (10**9, pa.timestamp("ns")),
            ]
        ),
    ],
    ids=lambda values: str(values.type),
)
def test_typed_value_outside_calendar_is_given_but_missing(parse, column_type, values):
    rows = parse(column_type, values)
    assert rows["value"].tolist() == [NOON.normalize()] + [pd.NaT] * (len(values) - 1)
    assert rows["value_given"].tolist() == [True] * (len(values) - 1) + [False]
