import io
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import check
from tripmix import DataError
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.readers.parquet import read_parquet
from tripmix.settings.feeds import Feeds

TRIP = {"tourist_id": ["t"], "package_id": ["p"], "travel_date": [date(2025, 3, 1)]}


def make_parquet(columns, **options):
    content = io.BytesIO()
    pq.write_table(pa.table(columns), content, **options)
    return content.getvalue()


def check_parquet(feed, columns, **options):
    return check(feed, make_parquet(columns, **options), ".parquet")


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (pa.array([7]), "7"),
        (pa.array([7.0]), "7"),
        (pa.array([Decimal("70.000")]), "70"),
        (pa.array(["007"], pa.string_view()), "007"),
        (pa.array([1234567890123456789]), "1234567890123456789"),
        (pa.array([123456789012.0]), "123456789012"),
        (pa.array([" 007 "]).dictionary_encode(), "007"),
    ],
)
def test_read_parquet_gives_ids_as_csv_does(values, text):
    assert (
        check_parquet("bookings", TRIP | {"tourist_id": values}).clean["tourist_id"].item() == text
    )


def test_check_refuses_float_ids_with_lost_digits():
    with pytest.raises(DataError, match="digits are lost"):
        check_parquet("bookings", TRIP | {"tourist_id": [1234567890123456789.0]})


@pytest.mark.parametrize("price", [1.234, Decimal("1.234")])
def test_check_accepts_typed_price_with_three_decimals(price):
    assert check_parquet("bookings", TRIP | {"price": [price]}).clean["price"].item() == 1.234


def test_check_converts_zoned_time_but_not_zoned_date():
    moment = pa.array([datetime(2025, 2, 28, 15, 30)], pa.timestamp("ns", "Asia/Tokyo"))
    row = check_parquet("bookings", TRIP | {"travel_date": moment, "booked_at": moment}).clean.iloc[
        0
    ]
    assert row["travel_date"] == pd.Timestamp("2025-03-01")
    assert (row["booked_at"], row["booked_at_basis"]) == (pd.Timestamp("2025-02-28 15:30"), "utc")


def test_read_parquet_numbers_rows_from_one_and_accepts_null_type():
    columns = {"package_id": ["A", None], "price": pa.nulls(2), "available_to": pa.nulls(2)}
    assert check_parquet("packages", columns).quarantine["line"].tolist() == [2]


def test_read_parquet_refuses_truncated_file():
    with pytest.raises(DataError, match="not a whole Parquet file"):
        check("searches", b"PAR1 and no more", ".parquet")


@pytest.mark.parametrize("kind", [pa.float32(), pa.decimal128(10, 2)])
def test_check_converts_typed_price_as_csv_does(kind):
    prices = pa.array(["100.07"]).cast(kind)
    assert check_parquet("bookings", TRIP | {"price": prices}).clean["price"].item() == 100.07


def test_check_quarantines_infinite_price():
    assert check_parquet("bookings", TRIP | {"price": [float("inf")]}).counts.quarantined == 1


def test_read_parquet_reads_int96_in_year_9999():
    columns = {"package_id": ["A"], "available_to": [datetime(9999, 12, 31)]}
    checked = check_parquet(
        "packages", columns, use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert checked.clean["available_to"].item().year == 9999


@pytest.mark.parametrize("query", [None, "select * from source"])
def test_read_parquet_reads_int96_as_utc(query):
    columns = TRIP | {"booked_at": [datetime(2025, 2, 1, 23, 30)]}
    content = make_parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    row = check("bookings", content, ".parquet", query=query).clean.iloc[0]
    assert (row["booked_at"], row["booked_at_basis"]) == (pd.Timestamp("2025-02-01 23:30"), "utc")


@pytest.mark.parametrize("query", [None, "select * from source"])
def test_read_parquet_maps_dotted_names_into_structs(read_file, query):
    tours = [{"id": "007", "cost": {"eur": 5}, "sights": ["a"]}, None]
    columns = {"package_id": "tour.id", "price": "tour.cost.eur", "landscape_ids": "tour.sights"}
    result = read_file("packages", make_parquet({"tour": tours}), columns=columns, query=query)
    assert result.columns == {
        "package_id": ["007", None],
        "price": [5, None],
        "landscape_ids": [["a"], None],
    }


def test_read_parquet_passes_on_dates_beyond_year_9999(tmp_path):
    days = pa.array([2**31 - 1, 3_000_000], pa.date32())
    path = tmp_path / "packages.parquet"
    path.write_bytes(make_parquet({"package_id": ["A", "B"], "available_to": days}))
    [chunk] = read_parquet(path, ColumnMapping(FEEDS["packages"]), Feeds().packages)
    assert pa.array(chunk.rows["available_to"]).equals(days)
