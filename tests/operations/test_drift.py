"""The drift check on builds that are written directly, without a model or a flow."""

import math
import shutil
import tarfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from helpers import make_trips
from tripmix import UsageError, weeks
from tripmix.data_contracts.drift import Change, require_known_metrics, validate_changes
from tripmix.history import Trips
from tripmix.operations.blocked_weeks import block_week, unblock_weeks
from tripmix.operations.drift import detect_drift
from tripmix.operations.drift_metrics import InputProfile, compare_counts, compare_shares
from tripmix.release import store
from tripmix.release.format import start_release, write_table
from tripmix.release.manifest import write_manifest
from tripmix.settings.schema import Settings
from tripmix.warehouse import snapshot
from tripmix.weeks import WEEK
from tripmix.workspace import Workspace

MONDAY = date(2025, 1, 6)
NO_END_DATES = pd.DataFrame(
    {"package_id": [], "available_to": pd.to_datetime([]), "load_id": pd.array([], int)}
)


def make_history(tourist_count=100, prices=(100,) * 60, off_sale=()):
    bookings = [(n, n % len(prices), 1 + n % 12, 100) for n in range(tourist_count)]
    return make_trips(bookings, [[0]] * len(prices), prices=prices, off_sale=off_sale)


NORMAL = make_history()
REPRICED = make_history(prices=(10_000,) * 60)


class DriftHarness:
    def __init__(self, root):
        self.workspace = Workspace(root)
        self.directory = root / "build"

    def check(self, trips, week=0, code=None, list_count=0, end_dates=NO_END_DATES, **settings):
        """Check a build that is `week` weeks after the current one."""
        shutil.rmtree(self.directory, ignore_errors=True)
        start_release(self.directory)
        trips.save(self.directory / "model")
        row = dict.fromkeys(("tourist_id", "package_id", "season", "source", "reason"), "x")
        rows = pd.DataFrame([row | {"rank": 1, "score": 1}] * 10 * list_count)
        write_table(self.directory, "recommendations", rows)
        profile = InputProfile({}, end_dates)
        as_of = MONDAY + week * WEEK
        return detect_drift(
            self.workspace, Settings(**settings), self.directory, as_of, profile, code
        )

    def publish(self, trips, week=0, code=None, list_count=0, **settings):
        drift = self.check(trips, week, code, list_count, **settings)
        assert not drift.is_blocked
        facts = {"inputs": {}, "basis": {"last_load": 1}, "drift": drift.to_manifest()}
        write_manifest(self.directory, drift.as_of, Settings(**settings), **facts)
        return store.publish_build(self.workspace, self.directory, drift.as_of, MONDAY).resolve()

    def list_violations(self, trips, **options):
        return [change.metric for change in self.check(trips, **options).violations]


@pytest.fixture
def harness(tmp_path, monkeypatch):
    monkeypatch.setattr(weeks, "today", lambda timezone: MONDAY)
    return DriftHarness(tmp_path)


def test_compare_shares_and_counts_match_worked_examples():
    # The pooled share is 0.2, so the standard error is sqrt(0.2 * 0.8 * (1/100 + 1/50)) = 0.0693.
    change = compare_shares("cancellations", (10, 100), (20, 50))
    assert (change.delta, change.z_score) == pytest.approx((0.3, 4.330), abs=1e-3)
    # Of the factor 3, 1.5 is explained. The standard error is sqrt(100 + 300) = 20.
    change = compare_counts("tourists", 100, 300, max_growth=1.5)
    assert (change.delta, change.z_score) == pytest.approx((math.log(2), 10))


def test_validate_changes_applies_usual_range_only_with_history_and_no_gap():
    deltas_and_z_scores = [(0.04, 9), (0.1, 9), (0.15, 9), (0.25, 9), (0.25, 3), (-0.25, 9)]
    changes = [Change("cancellations", 0, 0, *values) for values in deltas_and_z_scores]

    def list_failures(history, elapsed_weeks=1):
        results = validate_changes(changes, {"cancellations": history}, elapsed_weeks)
        return [change.delta for change in results if change.violation]

    assert list_failures([0.001] * 8) == [0.1, 0.15, 0.25]  # min_limit is 0.05
    assert list_failures([-0.03] * 8) == [0.15, 0.25]  # 4 * 0.03
    assert list_failures([0.001] * 7) == [0.25]  # fixed_limit is 0.2
    assert list_failures([0.001] * 8, elapsed_weeks=5) == [0.25]


def test_price_check_finds_partial_fault_and_allows_sale_and_changed_rates(harness):
    rates = {"rates": {"EUR": 1, "CZK": 1}}
    harness.publish(NORMAL, feeds=rates)
    partly_wrong = make_history(prices=(1,) * 4 + (100,) * 56)
    (change,) = harness.check(partly_wrong, feeds=rates).violations
    assert change.detail == "These are 4 of 60, with a median factor of 0.01."
    assert not harness.list_violations(make_history(prices=(50,) * 60), feeds=rates)
    corrected_rates = {"rates": {"EUR": 1, "CZK": 0.04}}
    assert not harness.list_violations(make_history(prices=(4,) * 60), feeds=corrected_rates)
    assert harness.list_violations(REPRICED, feeds=corrected_rates) == ["package_prices"]


def test_withdrawal_passes_if_announced_or_replaced(harness):
    harness.publish(NORMAL, -1)
    halved = make_history(off_sale=range(30))
    end_dates = halved.packages[:30].assign(available_to=pd.Timestamp(MONDAY - WEEK), load_id=1)
    assert not harness.list_violations(halved, end_dates=end_dates)
    unannounced = end_dates.assign(load_id=2)
    assert harness.list_violations(halved, end_dates=unannounced) == ["withdrawn_packages"]
    assert not harness.list_violations(make_history(prices=(100,) * 75, off_sale=range(30)))


def test_doubled_history_blocks_unless_workspace_is_tiny(harness, tmp_path):
    harness.publish(NORMAL, -1)
    assert harness.list_violations(make_history(200)) == ["tourists", "earlier_bookings"]
    tiny = DriftHarness(tmp_path / "tiny")
    tiny.publish(make_history(5), -1)
    assert not tiny.list_violations(make_history(15))


def test_growth_during_gap_passes(harness):
    harness.publish(NORMAL, -1)
    grown = make_history(200)
    grown.bookings.loc[100:, "booked_on"] = pd.Timestamp(MONDAY)
    assert harness.list_violations(grown, week=1) == ["tourists"]
    assert not harness.list_violations(grown, week=26)


def test_settings_exempt_only_their_own_metrics(harness):
    harness.publish(NORMAL, list_count=100)
    assert harness.list_violations(NORMAL, list_count=20) == ["list_coverage"]
    drift = harness.check(REPRICED, list_count=20, lists={"allow": ["p1"]})
    assert [change.metric for change in drift.violations] == ["package_prices"]
    assert "exempt by lists.allow" in drift.list_notes()[1]
    ignored = {"ignore_drift": ["package_prices"]}
    assert harness.list_violations(REPRICED, list_count=20, checks=ignored) == ["list_coverage"]
    with pytest.raises(UsageError, match="Did you mean package_prices"):
        require_known_metrics(["package_price"])


def test_code_accepts_only_its_change_and_week_and_moves_baseline(harness):
    harness.publish(NORMAL, -1)
    code = harness.check(REPRICED).acceptance_code
    assert harness.check(REPRICED, week=1, code=code).is_blocked
    assert harness.check(make_history(200, (10_000,) * 60), code=code).is_blocked
    harness.publish(REPRICED, code=code)
    assert not harness.check(REPRICED, week=1).is_blocked
    assert harness.check(NORMAL, code=code).is_blocked


@pytest.mark.integration
def test_accepted_change_does_not_widen_usual_range(harness):
    def make_partly_repriced(count):
        return make_history(prices=(10_000,) * count + (1_000,) * (100 - count))

    for week in range(-10, -1):
        harness.publish(make_partly_repriced(0), week)
    for week, count in [(0, 40), (1, 80)]:
        trips = make_partly_repriced(count)
        harness.publish(trips, week, harness.check(trips, week).acceptance_code)
    (change,) = harness.check(make_partly_repriced(84), week=2).violations
    assert "usual range" in change.violation


def test_baseline_skips_rolled_back_and_damaged_builds(harness):
    harness.publish(NORMAL, -3)
    second = harness.publish(NORMAL, -2)
    harness.publish(REPRICED, -1)
    store.pin_latest(harness.workspace, MONDAY - 2 * WEEK, None, MONDAY)
    assert harness.check(NORMAL).baseline == second.name
    (second / "model/packages.parquet").write_bytes(b"")
    drift = harness.check(REPRICED)
    assert (drift.baseline_date, drift.is_blocked) == (MONDAY - 3 * WEEK, True)


def test_change_that_past_week_reports_still_blocks_current_week(harness):
    first = harness.publish(NORMAL, -3)
    assert "(reported)" in harness.check(REPRICED, -2).list_notes()[0]
    harness.publish(REPRICED, -2)
    harness.publish(REPRICED, -1)
    drift = harness.check(REPRICED)
    assert (drift.baseline, drift.is_blocked) == (first.name, True)


@pytest.mark.integration
def test_only_past_week_that_blocks_is_one_that_was_blocked_while_current(harness):
    workspace = harness.workspace
    harness.publish(NORMAL, -5)
    harness.publish(NORMAL, -4)
    block_week(workspace, MONDAY - 2 * WEEK, "")
    shutil.rmtree(workspace.internal)
    outcomes = [harness.check(REPRICED, week).is_blocked for week in (-4, -2, -1)]
    assert outcomes == [False, True, False]
    unblock_weeks(workspace, MONDAY - 3 * WEEK)
    assert harness.check(REPRICED, -2).is_blocked
    unblock_weeks(workspace, MONDAY)
    assert not harness.check(REPRICED, -2).is_blocked


@pytest.mark.integration
@pytest.mark.parametrize("version", [1, 2])
def test_build_of_older_version_is_a_baseline(harness, tmp_path, version):
    with tarfile.open(Path(__file__).parents[1] / f"stored/version-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    harness.workspace = Workspace(tmp_path / "workspace")
    trips = Trips.load(store.find_build(harness.workspace, None) / "model")
    packages = trips.packages.assign(catalogue_price=trips.packages["price"] * 100)
    assert "package_prices" in harness.list_violations(replace(trips, packages=packages), week=35)


def test_count_cancellations_counts_groups_as_of_date(desk):
    desk.ingest(
        bookings="""
        booking_id,tourist_id,package_id,travel_date,booked_at,status,updated_at
        1,ann,A,2025-10-01,2025-01-01,cancelled,2025-02-01
        2,bob,A,2025-10-01,2025-08-20,cancelled,2025-08-28
        2,cat,A,2025-10-01,2025-08-20,cancelled,2025-08-28
        3,dan,A,2025-10-01,2025-08-21,confirmed,2025-08-21
        4,eve,A,2025-10-01,2025-08-27,confirmed,2025-08-27
        """
    )
    desk.drop("bookings-cancelled.csv", "booking_id,status\n3,cancelled\n")
    desk.ingest()
    with desk.open() as db:
        assert snapshot.count_cancellations(db, date(2025, 8, 25), 28) == [1, 3, 0, 2]
        assert snapshot.count_cancellations(db, date(2025, 9, 1), 28) == [3, 4, 2, 3]
