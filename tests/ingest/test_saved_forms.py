"""Every feed, in every format and in the ways that people save it, gives the clean file's rows."""

import gzip
import io
from functools import cache

import pandas as pd
import pytest

from helpers import check

DATES = pd.to_datetime(["2025-03-14", "2025-04-02", "2025-11-25"])
TIMES = DATES + pd.to_timedelta(["10:30:00", "00:00:01", "23:59:59"])
IDS = ["007", "NA", "12E3"]
NAMES = ["Zürich", 'Côte d\'Azur, "old"; new', "São Paulo"]
PRICES = [1200.5, 80.25, 15000.0]
TABLES = {
    "landscapes": {"landscape_id": IDS, "area": NAMES},
    "packages": {
        "package_id": IDS,
        "name": NAMES,
        "price": PRICES,
        "available_to": DATES,
        "status": ["active", "archived", "active"],
    },
    "itineraries": {"package_id": IDS, "landscape_id": NAMES},
    "bookings": {
        "tourist_id": NAMES,
        "package_id": IDS,
        "travel_date": DATES,
        "price": PRICES,
        "booking_id": [1, 2, 3],
        "status": ["paid", "cancelled", "paid"],
        "updated_at": TIMES,
    },
    "searches": {"user_id": IDS, "destination": NAMES, "searched_at": TIMES, "market": IDS},
}


def save_csv(rows, **options):
    return rows.to_csv(index=False, **options)


def save_workbook(rows, **options):
    content = io.BytesIO()
    rows.to_excel(content, index=False, **options)
    return content.getvalue()


def save_json(rows, **options):
    return rows.to_json(orient="records", date_format="iso", **options)


def rename_as_titles(rows):
    return rows.rename(columns=lambda name: name.replace("_", " ").title())


def convert_to_german_csv(rows):
    text = save_csv(
        rows, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S", lineterminator="\r\n"
    )
    return f"Export;;\r\n\r\n{text};;\r\n".encode("cp1252")


FORMS = {
    "German.csv": convert_to_german_csv,
    "US.csv": lambda rows: save_csv(
        rows, date_format="%m/%d/%Y %I:%M:%S %p", float_format="{:,.2f}".format, quoting=1
    ).encode("utf-8-sig"),
    "Unicode.txt": lambda rows: save_csv(rename_as_titles(rows), sep="\t").encode("utf-16"),
    "reversed.csv.gz": lambda rows: gzip.compress(save_csv(rows.iloc[:, ::-1]).encode()),
    "lines.jsonl": lambda rows: save_json(rows, lines=True).encode(),
    "array.json": lambda rows: save_json(rename_as_titles(rows), indent=2).encode(),
    "envelope.json": lambda rows: f'{{"count": 3, "data": {save_json(rows)}}}'.encode(),
    "typed.parquet": lambda rows: rows.to_parquet(),
    "text.parquet": lambda rows: rows.astype("str").to_parquet(),
    "plain.xlsx": lambda rows: save_workbook(rows, engine="openpyxl"),
    "offset.xlsx": lambda rows: save_workbook(rename_as_titles(rows), startrow=2, startcol=1),
}


@cache
def load_clean_rows(feed):
    return check(feed, save_csv(pd.DataFrame(TABLES[feed]))).clean


@pytest.mark.integration
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("feed", TABLES)
def test_saved_form_gives_rows_of_clean_file(feed, form):
    staged = check(feed, FORMS[form](pd.DataFrame(TABLES[feed])), f"-{form}")
    assert staged.counts.loaded == len(IDS)
    pd.testing.assert_frame_equal(staged.clean, load_clean_rows(feed))
