import pandas as pd
import pytest

from tripmix.sample import SAMPLE_END, make_sample


@pytest.fixture(scope="module")
def sample():
    return make_sample()


def test_it_has_the_papers_size(sample):
    trips = sample["bookings"].query("status == 'confirmed'")
    assert trips["tourist_id"].nunique() == pytest.approx(5_200, rel=0.02)
    assert len(trips) == pytest.approx(23_000, rel=0.03)
    assert len(sample["itineraries"]) / len(sample["packages"]) == pytest.approx(11, rel=0.03)
    assert (len(sample["packages"]), len(sample["landscapes"])) == (900, 1_065)
    assert (sample["landscapes"]["area"].nunique(), sample["searches"]["market"].nunique()) == (
        7,
        5,
    )


def test_travellers_book_what_is_on_sale_before_they_go(sample):
    rows = sample["bookings"].merge(sample["packages"], on="package_id")
    assert (rows["booked_at"] >= rows["available_from"]).all()
    assert not (rows["booked_at"] > rows["available_to"]).any()
    assert (rows["booked_at"] <= rows["travel_date"]).all()
    assert rows["updated_at"].max() < pd.Timestamp(SAMPLE_END)


def test_the_scale_grows_the_events_and_the_seed_fixes_them():
    small, again, large = make_sample(0.05), make_sample(0.05), make_sample(0.5)
    pd.testing.assert_frame_equal(small["bookings"], again["bookings"])
    assert len(large["bookings"]) / len(small["bookings"]) == pytest.approx(10, rel=0.15)
    assert len(large["searches"]) == 10 * len(small["searches"])
