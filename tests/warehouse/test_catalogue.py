import pytest

NOW, NEXT_WEEK, WEEK_AFTER = "2025-09-01", "2025-09-08", "2025-09-15"


def catalogue(ids):
    return "package_id\n" + "".join(f"{id_}\n" for id_ in ids)


def price(desk, as_of):
    return desk.snapshot(as_of).packages["price"].item()


def test_a_first_version_counts_from_the_beginning(desk):
    desk.ingest(packages="package_id,price,updated_at\nA,10,2025-08-01\n")
    assert price(desk, "2020-01-06") == 10


def test_a_price_can_change_and_change_back(desk):
    for day, value in (("2025-09-03", 10), ("2025-09-10", 20), ("2025-09-17", 10)):
        desk.ingest(day, packages=f"package_id,price\nA,{value}\n")
    assert [price(desk, day) for day in (NOW, NEXT_WEEK, WEEK_AFTER)] == [10, 20, 10]


def test_a_dated_change_counts_from_its_date(desk):
    desk.ingest(packages="package_id,price\nA,10\n")
    desk.ingest(packages="package_id,price,updated_at\nA,20,2025-03-05\nA,30,2025-04-02\n")
    assert [price(desk, day) for day in ("2025-03-03", "2025-03-10", NOW)] == [10, 20, 30]


def test_both_ends_of_the_sale_are_included(desk):
    desk.ingest(
        packages="package_id,available_from,available_to\nA,2025-09-01,\nB,,2025-09-01\nC,2025-09-02,\nD,,2025-08-31\n"
    )
    assert desk.on_sale(NOW) == ["A", "B"]


def test_what_a_catalogue_lacks_goes_off_sale_until_it_is_back(desk):
    for day, ids in (("2025-09-03", "ABC"), ("2025-09-10", "AB"), ("2025-09-17", "ABC")):
        desk.ingest(day, packages=catalogue(ids))
    assert ["".join(desk.on_sale(day)) for day in (NOW, NEXT_WEEK, WEEK_AFTER)] == [
        "ABC",
        "AB",
        "ABC",
    ]


def test_a_catalogue_under_a_new_name_replaces_the_one_left_in_the_inbox(desk):
    desk.drop("packages-w36.csv", catalogue("ABC"))
    desk.ingest()
    desk.drop("packages-w37.csv", catalogue("AB"))
    desk.ingest("2025-09-10")
    desk.ingest("2025-09-17")
    assert desk.on_sale(WEEK_AFTER) == ["A", "B"]


def test_overwriting_one_file_of_a_catalogue_keeps_the_other(desk):
    desk.drop("packages-summer.csv", catalogue("AB"))
    desk.drop("packages-winter.csv", catalogue("CD"))
    desk.ingest()
    desk.drop("packages-winter.csv", catalogue("C"))
    desk.ingest("2025-09-10")
    assert desk.on_sale(NEXT_WEEK) == ["A", "B", "C"]


def test_a_refused_file_retires_nothing_of_its_catalogue(desk):
    desk.ingest(packages=catalogue("ABCD"))
    desk.drop("packages-1.csv", catalogue("ABC"))
    desk.drop("packages-2.csv", "code\nD\n")
    for _ in range(2):
        desk.ingest("2025-09-10")
    assert desk.on_sale(NEXT_WEEK) == list("ABCD")
    desk.drop("packages-2.csv", catalogue("E"))
    desk.ingest("2025-09-10")
    assert desk.on_sale(NEXT_WEEK) == list("ABCE")


def test_a_bad_row_leaves_its_package_as_it_was(desk):
    desk.ingest(packages="package_id,price\nA,10\n")
    desk.ingest(packages="package_id,price\nA,-1\n")
    assert (desk.on_sale(NOW), price(desk, NOW)) == (["A"], 10)


@pytest.mark.parametrize(
    ("setting", "left"),
    [("mode = 'merge'", "ABCD"), ("in_parts = true", "ABCD"), ("max_shrink = 1", "AB")],
)
def test_a_catalogue_that_shrinks_by_half_is_refused_until_a_setting_explains_it(
    desk, setting, left
):
    desk.ingest(packages=catalogue("ABCD"))
    assert 'mode = "merge"' in desk.ingest(packages=catalogue("AB"))["packages.csv"].refusal
    assert desk.on_sale(NOW) == list("ABCD")
    desk.configure(f"[feeds.packages]\n{setting}")
    assert desk.ingest()["packages.csv"].status == "loaded"
    assert desk.on_sale(NOW) == list(left)


def test_an_itinerary_is_replaced_as_a_set_from_its_load(desk):
    desk.ingest(itineraries="package_id,landscape_id\nA,x\nA,y\nB,x\n")
    desk.ingest("2025-09-10", itineraries="package_id,landscape_id\nA,x\n")
    assert desk.snapshot(NOW).sights.sum(axis=1).tolist() == [2, 1]
    assert desk.snapshot(NEXT_WEEK).sights.sum(axis=1).tolist() == [1, 1]


def test_a_landscape_moves_area_from_its_load(desk):
    desk.ingest(
        itineraries="package_id,landscape_id\nA,x\n", landscapes="landscape_id,area\nx,North\n"
    )
    desk.ingest("2025-09-10", landscapes="landscape_id,area\nx,South\n")
    assert [desk.snapshot(day).landscapes["area"].item() for day in (NOW, NEXT_WEEK)] == [
        "North",
        "South",
    ]


def test_without_a_packages_feed_the_itineraries_are_the_catalogue(desk):
    desk.ingest(
        itineraries="package_id,landscape_id\nA,x\n",
        bookings="tourist_id,package_id,travel_date\nt,B,2025-01-01\n",
    )
    assert (desk.on_sale(NOW), desk.trips(NOW)) == (["A"], ["t:B"])


def test_a_missing_price_comes_from_the_other_feed(desk):
    rows = "t,A,2025-01-01,\nt,B,2025-01-02,10\nt,B,2025-01-03,20\nt,B,2025-01-04,90\n"
    desk.ingest(
        packages="package_id,price\nA,7\nB,\n",
        bookings="tourist_id,package_id,travel_date,price\n" + rows,
    )
    trips = desk.snapshot(NOW)
    assert trips.bookings["price"].tolist() == [7, 10, 20, 90]
    assert trips.packages["price"].tolist() == [7, 20]


def test_codes_share_a_product_but_a_product_id_is_no_package_id(desk):
    desk.ingest(packages="package_id,product_id\nA,\nB,A\nC,A\nD,NULL\nE,NULL\n")
    a, b, c, d, e = desk.snapshot(NOW).products
    assert b == c
    assert len({a, b, d, e}) == 4


def test_a_part_that_is_corrected_under_a_new_name_brings_the_others_in(desk):
    desk.drop("packages-a.csv", catalogue("AB"))
    bad = desk.drop("packages-b.csv", "code\nC\n")
    desk.ingest()
    bad.unlink()
    desk.drop("packages-b-fixed.csv", catalogue("C"))
    desk.ingest()
    assert desk.on_sale(NOW) == list("ABC")


def test_a_dated_price_replaces_an_undated_one_loaded_before_it(desk):
    desk.ingest(packages="package_id,price\nA,10\n")
    desk.ingest("2025-09-10", packages="package_id,price\nA,20\n")
    desk.ingest("2025-09-17", packages="package_id,price,updated_at\nA,30,2025-09-09\n")
    assert [price(desk, day) for day in (NOW, NEXT_WEEK, WEEK_AFTER)] == [10, 20, 30]
