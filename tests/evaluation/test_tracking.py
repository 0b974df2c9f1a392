from datetime import date

from helpers import make_trips
from tripmix.evaluation.tracking import purchases_since


def test_a_release_meets_each_returning_tourists_first_new_product_even_if_off_sale():
    repeats_then_new = [(0, 0, 1, 1), (0, 0, 6, 1), (0, 2, 7, 1), (0, 1, 8, 1)]
    too_late, not_returning = [(1, 0, 1, 1), (1, 1, 12, 1)], [(2, 1, 7, 1)]
    trips = make_trips(repeats_then_new + too_late + not_returning, [[0]] * 3, off_sale=[2])
    found = purchases_since(trips, date(2024, 6, 1))
    assert found.to_numpy().tolist() == [[trips.tourists["tourist_id"][0], 2]]
