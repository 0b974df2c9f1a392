"""Every command on thin and odd data. The halves are independent, so a case thins both."""

import pandas as pd
import pytest

from helpers import QUICK, said, steady_searches, write_feeds
from tripmix import TripmixError

# 40 tourists have each taken three of nine packages. t0 took p0, p2 and p4.
TRIPS = pd.DataFrame(
    {
        "tourist_id": [f"t{n % 40}" for n in range(120)],
        "package_id": [f"p{(7 * n + n // 40) % 9}" for n in range(120)],
        "travel_date": pd.date_range("2024-09-01", "2025-08-28", periods=120).date,
        "price": range(100, 220),
    }
)
STOPS = pd.DataFrame(
    [(f"p{n}", f"s{(n + step) % 6}") for n in range(9) for step in (0, 1)],
    columns=["package_id", "landscape_id"],
)
# Four destinations in two markets. A is searched only with B.
SEARCHES = steady_searches("2025-08-31", weeks=4, users=3)

CASES = {
    "one tourist, and a single search": (
        {"bookings": TRIPS[::40], "searches": SEARCHES[-1:].assign(destination="A")},
        {
            "run": "6 recommendations, 0 similar destinations",
            "evaluate": "as in the paper (on only 1 case)",
            "recommend t0 -k 1": "season all year: rank package_id score source reason 1 p",
            "similar A": "In all markets, no other destination is like A.",
            "similar A --by-market --exclude A": "like A and passes the filters.",
            "export similar_destinations a.jsonl": "Wrote 0 rows",
        },
    ),
    "one package, and a week with no searches": (
        {
            "bookings": TRIPS.assign(package_id="p0"),
            "itineraries": STOPS[:2],
            "searches": SEARCHES[~SEARCHES["searched_at"].between("2025-08-18", "2025-08-25")],
        },
        {
            "run": "0 recommendations, 24 similar destinations No tourist has a list. Nothing",
            "evaluate": "The paper's seven measures all tie.",
            "recommend t0": "is new to them (see lists.repeats).",
            "recommend t0 --repeats": "source reason 1 p0",
            "recommend nobody --exclude p0": "2025-09-01. Nothing that is on sale",
            "similar A --market FR": "source 1 B",
        },
    ),
    "a single month, one price, and no searches in the last week": (
        {
            "bookings": TRIPS.assign(
                travel_date=[f"2025-08-{1 + n % 28:02}" for n in range(120)], price=500
            ),
            "searches": SEARCHES[SEARCHES["searched_at"] < "2025-08-25"],
        },
        {
            "run": "240 recommendations, 24 similar destinations",
            "evaluate": "too few cases to tell them apart",
            "recommend t0 --season jan": "season all year",
            "recommend t0 --max-price 499": "is new to them and passes the filters.",
            "similar A": "source 1 B",
            "status": "The searches are stale: the last is of 2025-08-24.",
        },
    ),
    "no repeat travellers, and searches only in older weeks": (
        {
            "bookings": TRIPS.assign(tourist_id=[f"t{n}" for n in range(120)]),
            "searches": steady_searches("2025-05-31", weeks=4, users=3),
        },
        {
            "run": "960 recommendations, 0 similar destinations",
            "recommend t0 -k 1": "Shares 2 sights with your p0 trip",
            "similar A": "Error: The release as of 2025-09-01 has no destination similarities",
            "export recommendations a.csv": "Wrote 960 rows",
        },
    ),
    "every package off sale": (
        {
            "bookings": TRIPS,
            "packages": STOPS[::2][["package_id"]].assign(available_to="2025-08-29"),
        },
        {
            "run": "No tourist has a list. No package is on sale on 2025-09-01.",
            "recommend t0": "No package is on sale on 2025-09-01.",
            "recommend nobody": "no trip before 2025-09-01. No package is on sale",
            "export recommendations a.parquet --season jan": "Wrote 0 rows",
        },
    ),
    "nothing but older searches": (
        {"searches": SEARCHES},
        {
            "run --as-of 2025-12-01": "Error: There is nothing to publish as of 2025-12-01",
            "similar A": "no release",
            "status": "The last search is of 2025-08-31.",
        },
    ),
}


def answer(line):
    try:
        return said(*line.split())
    except TripmixError as error:
        return f"Error: {error}"


@pytest.mark.parametrize(("feeds", "expected"), CASES.values(), ids=list(CASES))
def test_every_command_answers(desk, on_server, tmp_path, monkeypatch, feeds, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRIPMIX_WORKSPACE", str(desk.workspace.root))
    desk.configure(QUICK.replace("chains = 2", "chains = 1"))
    write_feeds(desk.workspace.inbox, {"itineraries": STOPS} | feeds)
    for line, words in expected.items():
        assert words in answer(line), line
    assert "inbox/itineraries.csv" in said("status")
    assert said("quarantine") == "Rows in quarantine: 0."
