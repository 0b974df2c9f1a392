"""One simulated booking system, delivered in every ordinary style, against a plain model of it.

The system is a seeded state machine. Each week it takes random steps and exports itself, and the
warehouse must then hold exactly its live trips, for this week and for every earlier one.
"""

import os
import random
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

import pandas as pd
import pytest

FIRST_MONDAY = datetime(2025, 6, 2)
WEEK = timedelta(weeks=1)
WEEK_COUNT = 5
SEEDS = range(int(os.environ.get("DELIVERY_STYLE_SEEDS", "1")))
FULL_STYLES = ["declared snapshot", "snapshot in parts", "full export"]
CHANGE_STYLES = ["increments", "dated increments", "increments in parts", "overlapping exports"]
VALUES = ["booking_id", "tourist_id", "package_id", "travel_date", "price", "status"]


@dataclass
class BookingSystem:
    """A table with one row a traveller's trip. With no ids, it amends by cancelling and booking."""

    rng: random.Random
    has_ids: bool
    can_delete: bool
    now: datetime = FIRST_MONDAY - 8 * WEEK
    rows: list = field(default_factory=list)
    serial: int = 0

    def run_until(self, end):
        steps = [self.book] * 4 + [self.amend, self.reprice, self.cancel, self.cancel_booking]
        steps += [self.join, self.reinstate] + [self.delete] * self.can_delete
        while (next_time := self.now + timedelta(minutes=self.rng.randint(5, 600))) < end:
            self.now = next_time
            self.rng.choice(steps if self.list_rows("live") else [self.book])()
        self.now = end

    def list_rows(self, status):
        return [row for row in self.rows if row["status"] == status]

    def list_trips(self):
        return sorted(f"{row['tourist_id']}:{row['package_id']}" for row in self.list_rows("live"))

    def create_id(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"

    def choose_live_row(self):
        return self.rng.choice(self.list_rows("live"))

    def insert(self, row, **changes):
        booked_at = row["booked_at"] if self.has_ids else self.now
        self.rows.append(row | changes | {"booked_at": booked_at, "updated_at": self.now})

    def update(self, row, **changes):
        row.update(changes, updated_at=self.now)

    def book(self):
        booking = {
            "booking_id": self.create_id("B"),
            "package_id": f"P{self.rng.randrange(3)}",
            "travel_date": date(2025, 12, self.rng.randint(1, 28)),
            "price": 100,
            "status": "live",
            "booked_at": self.now,
        }
        for _ in range(self.rng.randint(1, 3)):
            self.insert(booking, tourist_id=self.create_id("t"))

    def join(self):
        self.insert(self.choose_live_row(), tourist_id=self.create_id("t"))

    def amend(self):
        row = self.choose_live_row()
        if self.has_ids:
            self.update(row, package_id=f"P{self.rng.randrange(3)}")
        else:
            self.insert(row, package_id=self.create_id("Q"))
            self.update(row, status="cancelled")

    def reprice(self):
        self.update(self.choose_live_row(), price=self.rng.choice([100, 200]))

    def cancel(self):
        self.update(self.choose_live_row(), status="cancelled")

    def cancel_booking(self):
        booking_id = self.choose_live_row()["booking_id"]
        for row in self.list_rows("live"):
            if row["booking_id"] == booking_id:
                self.update(row, status="cancelled")

    def reinstate(self):
        if cancelled := self.list_rows("cancelled"):
            self.update(self.rng.choice(cancelled), status="live")

    def delete(self):
        self.rows.remove(self.choose_live_row())


def write_export(desk, system, style, columns, is_first):
    """Write this week's delivery to the inbox, and return its rows."""
    rows = pd.DataFrame(system.rows).sample(frac=1, random_state=system.serial)
    if style in CHANGE_STYLES and not is_first:
        window = 2 * WEEK if style == "overlapping exports" else WEEK
        rows = rows[rows["updated_at"] >= system.now - window]
    if style.endswith("in parts"):
        prefix = f"bookings/{system.now:%Y_%m_%d}_{system.now.timestamp():.0f}000"
        for index in range(3):
            desk.drop(f"{prefix}_{index}.csv", rows[columns][index::3].to_csv(index=False))
    else:
        suffix = f"-{system.now:%d.%m.%Y}" if style == "dated increments" else ""
        desk.drop(f"bookings{suffix}.csv", rows[columns].to_csv(index=False))
    return rows


@pytest.mark.integration
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("has_updated_at", [True, False], ids=["dated", "undated"])
@pytest.mark.parametrize("has_ids", [True, False], ids=["ids", "no ids"])
@pytest.mark.parametrize("style", FULL_STYLES + CHANGE_STYLES)
def test_warehouse_matches_model_each_week(desk, style, has_ids, has_updated_at, seed):
    rng = random.Random(f"{style} {has_ids} {has_updated_at} {seed}")
    system = BookingSystem(rng, has_ids, can_delete=style in FULL_STYLES)
    columns = VALUES[not has_ids :] + ["booked_at"] + ["updated_at"] * has_updated_at
    mode = "snapshot" if style in FULL_STYLES else "merge"
    # These cannot tell a deletion from an omission, or an undated change back from an old export.
    is_ambiguous = style == "full export" or (
        not has_updated_at and style in ("increments", "overlapping exports")
    )
    if "snapshot" in style:
        desk.configure(f"[feeds.bookings]\nmode = '{mode}'")
    expected = {}
    for week in range(WEEK_COUNT):
        system.run_until(FIRST_MONDAY + week * WEEK)
        write_export(desk, system, style, columns, is_first=not week)
        monday = str(system.now.date())
        refusals = [result.refusal for result in desk.ingest(monday).values() if result.refusal]
        if refusals:
            assert is_ambiguous, refusals[0]
            assert f'mode = "{mode}"' in refusals[0]
            desk.configure(f"[feeds.bookings]\nmode = '{mode}'")
            assert not any(result.refusal for result in desk.ingest(monday).values())
            is_ambiguous = False
        expected[monday] = system.list_trips()
        assert desk.trips(monday) == expected[monday]
    assert {monday: desk.trips(monday) for monday in expected} == expected
