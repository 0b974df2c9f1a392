"""A simulated booking system exports itself weekly. Every past week must resolve to its truth."""

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.integration

MONDAYS = pd.date_range("2025-06-02", periods=6, freq="7D")
COLUMNS = ["booking_id", "tourist_id", "package_id", "price", "booked_at", "status", "updated_at"]


def simulate(rng):
    """Every state of every traveller's row. Travellers of one booking change apart."""
    states = []
    for booking in range(80):
        booked = MONDAYS[0] + pd.Timedelta(hours=int(rng.integers(-300, 700)))
        for traveller in range(rng.integers(1, 4)):
            state = [f"B{booking}", f"t{booking}-{traveller}", "P0", 100, booked, "live", booked]
            states.append(state)
            while state[5] == "live" and rng.random() < 0.6:
                state = [*state[:6], state[6] + pd.Timedelta(hours=int(rng.integers(1, 300)))]
                field, value = [(2, f"P{len(states)}"), (3, len(states)), (5, "cancelled")][
                    rng.integers(3)
                ]
                state[field] = value
                states.append(state)
    return pd.DataFrame(states, columns=COLUMNS).assign(travel_date="2025-12-01")


def table_on(log, day):
    return log[log["updated_at"] < day].drop_duplicates("tourist_id", keep="last")


@pytest.mark.parametrize("keeps_history", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_each_week_resolves_to_what_the_system_held_then(desk, seed, keeps_history):
    log = simulate(np.random.default_rng(seed))
    for turn, monday in enumerate([*MONDAYS, MONDAYS[1]]):  # the last is an old export, sent again
        export = log[log["updated_at"] < monday] if keeps_history else table_on(log, monday)
        desk.ingest(bookings=export.sample(frac=1, random_state=turn).to_csv(index=False))
    for monday in MONDAYS:
        live = table_on(log, monday).query("status == 'live'")
        assert desk.trips(str(monday.date())) == sorted(
            live["tourist_id"] + ":" + live["package_id"]
        )


@pytest.mark.parametrize("seed", range(2))
def test_dated_increments_in_any_order_of_arrival_give_the_same_weeks(desk, seed):
    desk.configure("[feeds.bookings]\nmode = 'merge'")
    log = simulate(np.random.default_rng(seed))
    periods = pd.qcut(log["updated_at"], 5, labels=False)
    for period in np.random.default_rng(seed).permutation(5):
        desk.ingest(bookings=log[periods == period].to_csv(index=False))
    for monday in MONDAYS:
        live = table_on(log, monday).query("status == 'live'")
        expected = sorted(live["tourist_id"] + ":" + live["package_id"])
        assert desk.trips(str(monday.date())) == expected
