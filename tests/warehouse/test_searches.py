HEADER = "user_id,destination,market,searched_at\n"


def test_equal_rows_are_one_search_within_and_across_files(desk):
    desk.ingest(searches=HEADER + "u,PAR,,2025-08-30 10:00\n" * 2)
    later = "u,par,,2025-08-30T10:00Z\nu,PAR,,2025-08-30 10:01\nu,PAR,DE,2025-08-30 10:00\n"
    assert desk.ingest(searches=HEADER + later)["searches.csv"].counts.loaded == 2
    assert desk.searches("2025-09-01").interests["searches"].sum() == 3


def test_duplicates_are_found_across_hash_partitions(desk, monkeypatch):
    monkeypatch.setattr("tripmix.warehouse.merge._MAX_HASHES_IN_MEMORY", 10)
    for users in (range(30), range(10, 50)):
        rows = "".join(f"u{user},PAR,,2025-08-30\n" for user in users)
        counts = desk.ingest(searches=HEADER + rows)["searches.csv"].counts
    assert (counts.loaded, counts.duplicate) == (20, 20)


def test_weeks_are_half_open_and_counted_back_from_the_as_of_date(desk):
    times = [
        "09-01 00:00",
        "08-31 23:59",
        "08-25 00:00",
        "08-24 23:59",
        "07-07 00:00",
        "07-06 23:59",
    ]
    desk.ingest(searches=HEADER + "".join(f"u{n},PAR,DE,2025-{t}\n" for n, t in enumerate(times)))
    assert sorted(desk.searches("2025-09-01").interests["week"]) == [0, 0, 1, 7]


def test_the_day_begins_in_the_workspaces_zone(desk):
    desk.configure("timezone = 'Europe/Berlin'")
    desk.ingest(
        searches=HEADER
        + "u,A,DE,2025-08-31T21:59Z\nu,B,DE,2025-08-31T22:00Z\nu,C,DE,2025-08-31 23:00\n"
    )
    assert desk.searches("2025-09-01").destinations["destination"].tolist() == ["A", "C"]


def test_daylight_saving_loses_no_row(desk):
    desk.configure("timezone = 'Europe/Berlin'")
    for moment in ("03-30 02:30", "03-30 03:30", "10-26T02:30+02:00", "10-26T02:30+01:00"):
        desk.ingest(searches=f"{HEADER}u,PAR,DE,2025-{moment}\n")
    assert desk.searches("2025-10-27", weeks=52).interests["searches"].sum() == 4


def test_setting_the_zone_after_a_load_doubles_nothing(desk):
    desk.ingest(searches=HEADER + "u,PAR,DE,2025-08-31 23:00\n")
    desk.configure("timezone = 'Asia/Tokyo'")
    desk.ingest(searches=HEADER + "u,PAR,DE,2025-08-31 23:00\nv,PAR,DE,2025-08-31 23:00\n")
    assert desk.searches("2025-09-01").interests["searches"].tolist() == [1, 1]


def test_case_is_folded_and_no_market_is_a_market(desk):
    rows = ["u,Paris,DE", "v,Paris,DE", "w,PARIS, de", "x,Rome,", "y,Rome,NA"]
    desk.ingest(searches=HEADER + "".join(f"{row},2025-08-30\n" for row in rows))
    searches = desk.searches("2025-09-01")
    assert searches.destinations["destination"].tolist() == ["Paris", "Rome"]
    assert searches.markets["market"].tolist() == ["(none)", "DE", "NA"]


def test_the_same_bytes_in_two_markets_folders_are_two_searches(desk):
    for market in ("DE", "FR"):
        desk.drop(
            f"searches/market={market}/part-0.csv",
            "user_id,destination,searched_at\nu,PAR,2025-08-30\n",
        )
        desk.ingest()
    assert desk.searches("2025-09-01").markets["market"].tolist() == ["DE", "FR"]


def test_ignored_users_leave_no_trace(desk):
    desk.ingest(searches=HEADER + "u,A,DE,2025-08-30\no'bot,B,FR,2025-08-30\n")
    assert desk.searches("2025-09-01", ignore=["o'bot"]).destinations["destination"].tolist() == [
        "A"
    ]
