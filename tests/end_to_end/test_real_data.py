"""The public data sets, checked against the files themselves."""

import pandas as pd
import pytest

from helpers import real_data


def read(folder, feed):
    return pd.read_csv(folder / f"{feed}.csv", dtype=str, keep_default_na=False)


@pytest.mark.parametrize(
    ("name", "as_of"),
    [("fukui", "2025-09-01"), ("slantour", "2018-07-16"), ("flights", "2017-05-08")],
)
def test_a_real_set_gives_a_sound_release(desk, run_weekly, name, as_of):
    folder = real_data(name)
    desk.configure("[topics]\nchains = 1\ncount = 20\nsweeps = 60")
    release = run_weekly(desk.workspace.root, inputs=[folder])
    assert str(release.as_of) == as_of
    for feed, loaded in desk.query("select feed, rows_loaded from loads"):
        assert loaded == len(read(folder, feed).drop_duplicates())
    if (folder / "bookings.csv").exists():
        check_lists(release, folder, as_of)
    if (folder / "searches.csv").exists():
        check_pairs(release, folder, as_of)


def check_lists(release, folder, as_of):
    lists, bookings, packages = (
        release.recommendations(),
        read(folder, "bookings"),
        read(folder, "packages"),
    )
    assert lists["tourist_id"].value_counts().to_dict() == dict.fromkeys(bookings["tourist_id"], 10)
    assert lists.merge(bookings, on=["tourist_id", "package_id"]).empty
    assert (
        lists["package_id"].isin(packages["package_id"][packages["available_from"] <= as_of]).all()
    )
    assert len(release.recommend(bookings["tourist_id"][0])) == 10


def check_pairs(release, folder, as_of):
    searches, start = read(folder, "searches"), str(pd.Timestamp(as_of) - pd.Timedelta(weeks=8))
    rows = searches[searches["searched_at"] >= start].drop(columns="searched_at").drop_duplicates()
    rows["market"] = rows["market"].replace("", "(none)")
    rows["destination"] = rows["destination"].str.strip().str.normalize("NFC")
    pairs = rows.merge(rows.rename(columns={"destination": "other"})).query("destination != other")
    keys = ["market", "destination", "other"]
    expected = pairs.groupby(keys).size()
    expected = expected[expected >= 2]
    assert release.table("pccs").set_index(keys)["users"].to_dict() == expected.to_dict()
    market, destination, _ = expected.idxmax()
    assert len(release.similar(destination, market)) == 5
