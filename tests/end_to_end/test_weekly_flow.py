from datetime import date

import pandas as pd
import pytest
from prefect import flow
from prefect.client.orchestration import get_client
from prefect.settings import temporary_settings

from helpers import QUICK, said, small_sample, write_feeds
from tripmix import DataError, TripmixError, open_release
from tripmix.flows import weekly
from tripmix.tasks import packages

EARLIER = date(2025, 7, 7)
LISTS = ("recommendations", "similar_destinations", "pccs", "metrics")
SEARCHES = "user_id,destination,searched_at\nu,A,2025-08-20\nu,B,2025-08-21\n"
STOPS = "package_id,landscape_id\nA,x\nB,y\n"
TRIP = "tourist_id,package_id,travel_date\nann,A,2025-08-20\n"


def assert_same_lists(first, second):
    for table in LISTS:
        pd.testing.assert_frame_equal(first.table(table), second.table(table), check_exact=True)


def test_every_figure_stands_beside_popularity_with_its_cases(published):
    metrics = open_release(published).table("metrics").query("task != 'tuning'")
    metrics = metrics[~metrics["metric"].str.endswith("_lead")]
    assert metrics["value"].between(metrics["low"], metrics["high"]).all()
    assert set(metrics["metric"]) == {"DOA", "hit_rate@10", "NDCG@10", "top5_accuracy"}
    for _, rows in metrics.groupby(["metric", "subset"]):
        assert "Popularity" in set(rows["method"])
        assert rows["cases"].min() == rows["cases"].max() > 0


def test_what_happens_later_alters_nothing_in_an_earlier_week(desk, run_weekly):
    feeds, cutoff = small_sample(), pd.Timestamp(EARLIER)
    bookings, catalogue, stops = feeds["bookings"], feeds["packages"], feeds["itineraries"]
    bookings_then = bookings[bookings["booked_at"] < cutoff].copy()
    not_yet = bookings_then["updated_at"] >= cutoff
    bookings_then.loc[not_yet, ["status", "updated_at"]] = ["confirmed", pd.NaT]
    launched = catalogue[catalogue["available_from"] <= cutoff]
    then = {
        "bookings": bookings_then,
        "packages": launched,
        "itineraries": stops[stops["package_id"].isin(launched["package_id"])],
        "searches": feeds["searches"].query("searched_at < @cutoff"),
    }
    desk.configure(QUICK)
    write_feeds(desk.workspace.inbox, feeds | then)
    before = run_weekly(desk.workspace.root, EARLIER)

    newcomer = pd.DataFrame(
        {"package_id": ["0-first"], "available_from": [pd.Timestamp("2025-08-01")]}
    )
    later = {
        "packages": pd.concat([catalogue[20:].assign(price=catalogue["price"] * 2), newcomer]),
        "itineraries": pd.concat(
            [stops[::2], newcomer[["package_id"]].assign(landscape_id="0-new")]
        ),
        "landscapes": feeds["landscapes"].assign(area="Everywhere"),
        "bookings-undone": bookings[["booking_id"]][:200].assign(status="cancelled"),
    }
    write_feeds(desk.workspace.inbox, feeds | later)
    after = run_weekly(desk.workspace.root, EARLIER)
    assert after.path != before.path
    assert_same_lists(before, after)
    assert desk.query("select count(*) from listings where not listed")[0][0] > 0


def test_a_crawler_changes_no_list(copy, published, run_weekly):
    places = [*small_sample()["searches"]["destination"].unique(), *(f"x{n}" for n in range(5000))]
    crawl = pd.DataFrame(
        {"user_id": "bot", "destination": places, "market": "DE", "searched_at": "2025-08-28"}
    )
    write_feeds(copy.workspace.inbox, {"searches-crawl": crawl})
    release = run_weekly(copy.workspace.root, date(2025, 9, 1))
    assert_same_lists(open_release(published), release)
    assert any("crawlers: 1 " in note for note in release.manifest["notes"])


def test_settings_choose_the_methods_and_bar_packages(copy, published, run_weekly):
    favourite = open_release(published).table("cocktail")["package_id"].mode()[0]
    copy.configure(
        f"{QUICK}[lists]\nmethod = 'cocktail'\ndeny = ['{favourite}', 'typo']\nmax_price = 900\n"
        "exact_vote_up_to = 100\n[destinations]\nmethod = 'pccs'\nmin_users = 1"
    )
    release = run_weekly(copy.workspace.root, date(2025, 9, 1))
    pd.testing.assert_frame_equal(release.recommendations(), release.table("cocktail"))
    for tourist in ("tourist-7", "nobody"):
        rows = release.recommend(tourist, 999)
        pd.testing.assert_frame_equal(rows[:10], release.recommend(tourist))
        assert favourite not in set(rows["package_id"])
        assert rows["price"].max() <= 900
    assert any("such as typo" in note for note in release.manifest["notes"])

    pairs = release.table("pccs")
    matrix = pairs.query("market == 'DE'").pivot_table("pccs", "destination", "other").fillna(0)
    expected = matrix.loc[["Rome", "Naples"]].mean().drop(["Rome", "Naples"]).nlargest(5)
    assert release.similar(["Rome", "Naples"], "DE")["score"].tolist() == pytest.approx(
        list(expected)
    )
    users = pairs.query("destination == 'Rome'").groupby("other")["users"].sum().nlargest(5)
    scores = release.similar("Rome")["score"]
    assert (scores / scores[0]).tolist() == pytest.approx((users / users.max()).tolist())


def test_earlier_releases_are_scored_as_first_published(copy, run_weekly):
    first = run_weekly(copy.workspace.root, EARLIER).recommendations()
    copy.configure(f"{QUICK}[lists]\nallow = []")
    assert run_weekly(copy.workspace.root, EARLIER).recommendations().empty
    copy.configure(QUICK)
    release = run_weekly(copy.workspace.root, date(2025, 9, 1))

    bookings = small_sample()["bookings"].query("status == 'confirmed'")
    is_since = bookings["booked_at"] >= pd.Timestamp(EARLIER)
    returning = bookings["tourist_id"].isin(bookings["tourist_id"][~is_since])
    cases = bookings[is_since & returning].drop_duplicates("tourist_id")
    kept = first.merge(release.recommendations(), on=["tourist_id", "package_id"])
    record = release.table("metrics").query("task == 'published'").set_index(["method", "metric"])
    hits = record.loc["recommendations", "hit_rate@10"]
    assert (hits["cases"], hits["week"]) == (len(cases), str(EARLIER))
    assert hits["value"] == pytest.approx(len(cases.merge(first)) / len(cases))
    changed = record.loc[("recommendations", "changed"), "value"]
    assert changed == pytest.approx(1 - len(kept) / len(first), abs=0.01)
    assert record.loc[("similar_destinations", "top5_accuracy"), "value"] > 0.2
    assert "Track record" in (release.path / "report.html").read_text("utf-8")


def test_a_refused_file_fails_one_run_and_leaves_the_release(copy, run_weekly):
    standing = open_release(copy.workspace.root).path
    copy.drop("bookings-new.csv", "tourist_id,package_id\nann,A\n")
    with pytest.raises(DataError, match=r"(?s)bookings-new.csv.*travel_date.*Correct the file"):
        run_weekly(copy.workspace.root, date(2025, 9, 8))
    assert open_release(copy.workspace.root).path == standing
    copy.drop("tours.csv", "package_id\nA\n")
    release = run_weekly(copy.workspace.root, date(2025, 9, 8))
    assert "last run, 1: file inbox/tours.csv" in said(
        "status", "--workspace", str(copy.workspace.root)
    )
    assert "bookings-new.csv: refused earlier" in (release.path / "report.html").read_text("utf-8")
    assert "bookings-new.csv: refused earlier" in release.manifest["notes"][0]


def test_stale_data_do_not_replace_the_last_release_unasked(copy, run_weekly):
    with pytest.raises(DataError, match="--as-of 2025-09-01"):
        run_weekly(copy.workspace.root)
    assert open_release(copy.workspace.root).as_of == date(2025, 9, 1)


def test_a_result_that_fails_its_audit_is_not_published(copy, run_weekly, monkeypatch):
    real = packages.list_blocks
    monkeypatch.setattr(
        packages, "list_blocks", lambda *given: ([rows[1:] for rows in own] for own in real(*given))
    )
    with pytest.raises(TripmixError, match="breaks its own contract"):
        run_weekly(copy.workspace.root, date(2025, 9, 8))
    assert not (copy.workspace.releases / "2025-09-08").exists()


@pytest.mark.parametrize(
    ("feeds", "lists", "pairs"),
    [
        ({"searches": SEARCHES}, 0, 2),
        ({"searches": SEARCHES.replace("u,B", "v,B")}, 0, 0),
        ({"searches": SEARCHES, "bookings": TRIP}, 0, 2),
        ({"bookings": TRIP, "itineraries": STOPS}, 1, 0),
        ({"bookings": TRIP + "ann,B,2025-01-01\n", "itineraries": STOPS}, 0, 0),
        (
            {
                "bookings": TRIP + "bob,B,2025-01-01\n",
                "itineraries": STOPS,
                "packages": "package_id,price,available_to\nA,0,2020-01-01",
            },
            0,
            0,
        ),
        (
            {"bookings": TRIP, "itineraries": STOPS, "searches": SEARCHES.replace("2025", "2020")},
            1,
            0,
        ),
    ],
)
def test_thin_data_give_a_release(desk, run_weekly, feeds, lists, pairs):
    desk.configure(f"{QUICK}[destinations]\nmin_users = 1")
    for name, text in feeds.items():
        desk.drop(f"{name}.csv", text)
    release = run_weekly(desk.workspace.root)
    assert release.as_of == date(2025, 8, 25)
    assert (len(release.recommendations()), len(release.table("pccs"))) == (lists, pairs)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [({}, "no bookings or searches"), ({"bookings": TRIP}, "No booked package has an itinerary")],
)
def test_too_little_to_publish_gets_a_message(desk, run_weekly, feeds, message):
    desk.ingest(**feeds)
    with pytest.raises(DataError, match=message):
        run_weekly(desk.workspace.root)


def test_it_runs_inside_a_users_flow_on_their_server(desk, server):
    desk.drop("searches.csv", SEARCHES)
    with temporary_settings({"api.url": server}), get_client(sync_client=True) as client:
        flow(name="theirs")(lambda: weekly(str(desk.workspace.root), as_of="2025-09-01"))()
        run = client.read_flow_run(open_release(desk.workspace.root).manifest["flow_run"])
    assert (run.name, run.parent_task_run_id is not None) == ("As of 2025-09-01", True)
    assert not desk.workspace.prefect.exists()
