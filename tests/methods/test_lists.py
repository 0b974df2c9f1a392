import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from helpers import make_trips
from tripmix.arrays import top_columns
from tripmix.packages.lists import Lister
from tripmix.packages.popularity import Popularity
from tripmix.packages.rules import Rules
from tripmix.packages.scorer import Scene
from tripmix.prices import PriceBands
from tripmix.seasons import Seasons

# In the second half of the year p3 is the most popular, then p2. p1 is only taken in the first.
BOOKINGS = [
    (0, 0, 8, 1),
    (1, 3, 8, 1),
    (2, 3, 8, 1),
    (3, 3, 8, 1),
    (1, 2, 9, 1),
    (2, 2, 9, 1),
    (3, 1, 2, 1),
]


class Fixed:
    source = "fixed"

    def __init__(self, *scores):
        self.row = np.array(scores, float)

    def scores(self, tourists):
        return np.tile(self.row, (len(tourists), 1))

    def reasons(self, tourists, rows, packages):
        return np.full(len(rows), "Because", object)


def scene(**options):
    return Scene(make_trips(BOOKINGS, [[0]] * 6, **options), Seasons((1, 7)), PriceBands(), 1)


def all_lists(scene, scorer, k, **rules):
    return Lister(scene, scorer, Rules(**rules)).of_tourists(np.arange(4), k).to_pandas()


def popular_list(scene, **rules):
    return Lister(scene, Popularity(scene), Rules(**rules)).of_stranger(99)


def first_list(scene, scorer, k, column="package_id", **rules):
    return all_lists(scene, scorer, k, **rules).query("tourist_id == 't0'")[column].tolist()


def test_what_is_taken_or_off_sale_is_dropped_before_the_cut():
    assert first_list(scene(off_sale=[1]), Fixed(0.9, 0.8, 0.7, 0.6, 0.5, 0.4), 3) == [
        "p2",
        "p3",
        "p4",
    ]


def test_a_short_list_is_filled_with_the_seasons_popular_and_says_so():
    scorer = Fixed(0, 0, 0, 0, 0, 0.5)
    assert first_list(scene(), scorer, 4) == ["p5", "p3", "p2", "p1"]
    assert first_list(scene(), scorer, 4, "source") == ["new", "popular", "popular", "popular"]


def test_a_list_is_as_long_as_the_eligible_packages_allow():
    lists = all_lists(scene(off_sale=[4, 5]), Fixed(*[0.1] * 6), 10)
    assert lists.groupby("tourist_id").size().tolist() == [3, 2, 2, 2]


def test_nothing_on_sale_gives_empty_lists():
    empty = scene(off_sale=range(6))
    assert all_lists(empty, Fixed(*[0.1] * 6), 10).empty
    assert popular_list(empty).empty


def test_taking_one_code_takes_all_and_a_list_shows_a_products_best_code():
    products = scene(products=[0, 1, 2, 2, 0, 1])
    assert first_list(products, Fixed(0.9, 0.1, 0.5, 0.5, 0.9, 0.2), 10) == ["p2", "p5"]


def test_the_popular_list_is_the_seasons():
    rows = popular_list(scene(off_sale=[0]))
    assert rows["package_id"].tolist() == ["p3", "p2", "p1", "p4", "p5"]
    assert rows["score"].tolist() == [0.75, 0.5, 0, 0, 0]
    assert set(rows["source"]) == {"popular"}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"deny": ["p1", "p3"]}, ["p2", "p4"]),
        ({"allow": ["p0", "p4", "p5", "gone"]}, ["p4", "p5"]),
        ({"allow": []}, []),
        ({"max_price": 20}, ["p3", "p5"]),
        ({"repeats": True}, ["p0", "p1"]),
        ({"deny": ["p1"], "also": Rules(max_price=30)}, ["p2", "p3"]),
    ],
)
def test_rules_apply_before_the_cut_and_to_what_fills_a_list(rules, expected):
    priced = scene(prices=[10, 25, 30, 20, None, 5])
    assert first_list(priced, Fixed(0.9, 0.8, 0.7, 0, 0, 0), 2, **rules) == expected


def test_rules_apply_to_the_popular_list_and_know_product_ids():
    named = scene()
    named.trips.packages.loc[[2, 3], "product_id"] = "alps"
    assert popular_list(named, deny=["alps", "p0"])["package_id"].tolist() == ["p1", "p4", "p5"]


@given(arrays(float, (3, 8), elements=st.sampled_from([-np.inf, 0, 1, 2])), st.integers(0, 10))
def test_top_columns_is_a_stable_sort_cut_short(values, k):
    assert top_columns(values, k).tolist() == np.argsort(-values, kind="stable")[:, :k].tolist()
