"""Measures the changes between two builds. `data_contracts/drift/changes.json` has their limits.

Whatever a build's tables hold is measured from them, so it also works for builds of older versions,
and an erasure, which rewrites the baseline too, is no change. The manifest records the rest.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tripmix.columns import NO_MARKET
from tripmix.data_contracts.drift import Change
from tripmix.history import Searches, Trips
from tripmix.release.format import read_table, row_count, table_path
from tripmix.warehouse import snapshot
from tripmix.warehouse.connection import Connection
from tripmix.weeks import WEEK

type Share = Sequence[int]
"""A count and its total."""

_MAX_PRICE_FACTOR = 2.5
"""A half-price sale and its end are within this factor."""
_MIN_REPRICED_COUNT = 3
_OUTLIER_PRICE_FACTOR = 10
_MAX_ARRIVAL_FACTOR = 4
"""New tourists may arrive at this multiple of the workspace's mean rate."""
_WITHDRAWALS_PER_LAUNCH = 2
"""A new season's catalogue may be half as large as the one that it replaces."""
_RECENT_CANCELLATION_DAYS = 28
_MAX_Z_SCORE = 99.0


@dataclass(frozen=True)
class InputProfile:
    """What the drift check needs from the warehouse, beyond the build's own tables."""

    shares: dict[str, Share]
    end_dates: pd.DataFrame


@dataclass(frozen=True)
class Build:
    directory: Path
    as_of: date
    settings: dict[str, Any]
    input_shares: dict[str, Share]
    last_load_id: float = math.inf

    @cached_property
    def trips(self) -> Trips | None:
        if not table_path(self.directory, "model/tourists").exists():
            return None
        trips = Trips.load(self.directory / "model")
        if "catalogue_price" not in trips.packages:  # format 1 does not say where a price came from
            prices = trips.packages["price"]
            medians = trips.bookings.groupby("package")["price"].median().reindex(prices.index)
            trips.packages["catalogue_price"] = prices.where(prices != medians)
        return trips

    def read_destinations(self, table: str, **filters: list[Any]) -> set[str]:
        if not table_path(self.directory, table).exists():
            return set()
        rows = read_table(self.directory, table, ["destination"], **filters)
        return set(rows["destination"].unique())


def read_input_profile(db: Connection, searches: Searches, as_of: date) -> InputProfile:
    """It must follow `snapshot.read_trips` for the same `as_of`."""
    cancellation_counts = snapshot.count_cancellations(db, as_of, _RECENT_CANCELLATION_DAYS)
    interests = searches.interests
    searchers = interests.loc[interests["week"] == 0, ["market", "user"]].drop_duplicates()
    has_no_market = (searches.markets["market"] == NO_MARKET).to_numpy()
    shares: dict[str, Share] = {
        "cancellations": cancellation_counts[:2],
        "recent_cancellations": cancellation_counts[2:],
        "missing_end_dates": snapshot.count_missing_end_dates(db),
        "missing_markets": _count_share(has_no_market[searchers["market"]]),
    }
    return InputProfile(shares, snapshot.read_end_dates(db, as_of))


def measure_changes(baseline: Build, build: Build, end_dates: pd.DataFrame) -> list[Change]:
    """Leave out the metrics for which either build has no rows."""
    changes: list[Change | None] = []
    before, after = _count_shares(baseline), _count_shares(build)
    if baseline.trips and build.trips:
        changes += _compare_trips(baseline, build, baseline.trips, build.trips, end_dates)
    elif baseline.trips:
        after["list_coverage"] = (0, before["list_coverage"][1])
    for metric in after:
        if metric in before and (change := compare_shares(metric, before[metric], after[metric])):
            if metric == "returning_tourists":  # half a tourist keeps the logarithm finite
                ratio = (change.after + 0.5 / after[metric][1]) / max(change.before, 1e-9)
                change = replace(change, delta=min(math.log(ratio), 0))
            changes.append(change)
    changes += _compare_destinations(baseline, build)
    return [change for change in changes if change]


def compare_shares(metric: str, before: Share, after: Share) -> Change | None:
    """Use the pooled two-proportion z-test."""
    if not (before[1] and after[1]):
        return None
    delta = after[0] / after[1] - before[0] / before[1]
    pooled = (before[0] + after[0]) / (before[1] + after[1])
    z_score = _compute_z_score(delta, pooled * (1 - pooled) * (1 / before[1] + 1 / after[1]))
    return Change(metric, before[0] / before[1], after[0] / after[1], delta, z_score)


def compare_counts(metric: str, before: int, after: int, max_growth: float = 1) -> Change:
    """Treat both as Poisson counts. Growth up to the factor `max_growth` is explained."""
    log_ratio = math.log(max(after, 0.5) / max(before, 0.5))
    delta = float(_subtract_range(log_ratio, (0, math.log(max_growth))))
    return Change(metric, before, after, delta, _compute_z_score(after - before, after + before))


def _count_shares(build: Build) -> dict[str, Share]:
    if not (trips := build.trips):
        return dict(build.input_shares)
    on_sale = trips.packages[trips.packages["on_sale"]]
    recent = _select_last_week(trips, build.as_of)
    earlier_tourists = trips.bookings["tourist"].drop(recent.index)
    priced = _select_distinct_prices(recent)
    price_ratios = (priced["price"] / priced["package"].map(trips.packages["price"])).dropna()
    is_outlier = ~price_ratios.between(1 / _OUTLIER_PRICE_FACTOR, _OUTLIER_PRICE_FACTOR)
    # Positions are counted in whole lists, since those of one list are not independent.
    list_count = row_count(build.directory, "recommendations") / build.settings["lists"]["length"]
    return build.input_shares | {
        "booking_price_outliers": _count_share(is_outlier),
        "returning_tourists": _count_share(np.isin(recent["tourist"].unique(), earlier_tourists)),
        "missing_package_prices": _count_share(on_sale["catalogue_price"].isna()),
        "missing_itineraries": _count_share(~on_sale.index.isin(trips.itineraries["package"])),
        "missing_areas": _count_share(trips.landscapes["area"].isna()),
        "missing_booking_prices": _count_share(~(recent["price"] > 0)),
        "missing_booking_times": _count_share(recent["lead_days"].isna()),
        "unknown_packages": _count_share(
            ~trips.packages["in_catalogue"].to_numpy()[recent["package"]]
        ),
        "list_coverage": (round(list_count), len(trips.tourists)),
    }


def _compare_trips(
    baseline: Build, build: Build, before: Trips, after: Trips, end_dates: pd.DataFrame
) -> Iterator[Change | None]:
    cutoff = pd.Timestamp(min(baseline.as_of, build.as_of))
    earlier_before, earlier_after = (
        trips.with_only(trips.bookings["booked_on"] < cutoff, trips.packages["on_sale"])
        for trips in (before, after)
    )
    rate_range = _get_rate_range(baseline, build)
    yield _compare_package_prices(earlier_before.packages, earlier_after.packages, rate_range)
    yield _compare_booking_prices(
        _select_last_week(before, baseline.as_of), _select_last_week(after, build.as_of), rate_range
    )

    booking_dates = before.bookings["booked_on"]
    age_days = max(WEEK.days, (cutoff - booking_dates.min()).days if len(booking_dates) else 0)
    max_growth = 1 + _MAX_ARRIVAL_FACTOR * (pd.Timestamp(build.as_of) - cutoff).days / age_days
    yield compare_counts("tourists", len(before.tourists), len(after.tourists), max_growth)
    yield compare_counts(
        "earlier_bookings", len(earlier_before.bookings), len(earlier_after.bookings)
    )

    old_ids, new_ids = (set(t.packages.query("on_sale")["package_id"]) for t in (before, after))
    yield compare_counts("packages_on_sale", len(old_ids), len(new_ids))
    was_announced = end_dates["load_id"].le(baseline.last_load_id) & end_dates["available_to"].ge(
        cutoff
    )
    withdrawn_ids = old_ids - new_ids - set(end_dates["package_id"][was_announced])
    net_count = max(0, len(withdrawn_ids) - _WITHDRAWALS_PER_LAUNCH * len(new_ids - old_ids))
    yield compare_shares("withdrawn_packages", (0, len(old_ids)), (net_count, len(old_ids)))


def _compare_package_prices(
    before: pd.DataFrame, after: pd.DataFrame, rate_range: tuple[float, float]
) -> Change | None:
    """Compare the catalogue's prices or, where it has none, the medians of the same bookings."""
    pairs = before.merge(after[after["on_sale"]], on="package_id", suffixes=("_before", ""))
    pairs = pairs[(pairs["price_before"] > 0) & pairs["price"].notna()]
    if pairs.empty:
        return None
    log_ratios = np.log((pairs["price"] / pairs["price_before"]).clip(lower=1e-12))
    is_repriced = np.abs(_subtract_range(log_ratios, rate_range)) > math.log(_MAX_PRICE_FACTOR)
    count, total = _count_share(is_repriced)
    # Prices are set, not sampled, so only a few isolated changes can be chance.
    z_score = _MAX_Z_SCORE if count >= min(_MIN_REPRICED_COUNT, total) else 0
    factor = math.exp(log_ratios[is_repriced].median())
    detail = (
        f"These are {count:,} of {total:,}, with a median factor of {factor:.4g}." if count else ""
    )
    return Change("package_prices", 0, count / total, count / total, z_score, detail)


def _compare_booking_prices(
    before: pd.DataFrame, after: pd.DataFrame, rate_range: tuple[float, float]
) -> Change | None:
    """Compare geometric means by Welch's test."""
    old, new = (np.log(_select_distinct_prices(rows)["price"]) for rows in (before, after))
    if min(len(old), len(new)) < 10:  # the variance of fewer is too uncertain for a z-score
        return None
    delta = float(_subtract_range(new.mean() - old.mean(), rate_range))
    z_score = _compute_z_score(delta, old.var() / len(old) + new.var() / len(new))
    return Change("booking_prices", math.exp(old.mean()), math.exp(new.mean()), delta, z_score)


def _compare_destinations(baseline: Build, build: Build) -> Iterator[Change | None]:
    if not (before := baseline.read_destinations("model/searched")):
        return
    after = build.read_destinations("model/searched")
    yield compare_counts("destinations", len(before), len(after))
    common = before & after
    old_share, new_share = (
        (len(common & compared.read_destinations("similar_destinations", rank=[1])), len(common))
        for compared in (baseline, build)
    )
    yield compare_shares("destination_coverage", old_share, new_share)


def _get_rate_range(baseline: Build, build: Build) -> tuple[float, float]:
    """Return the range of log price ratios that the changes of `feeds.rates` explain."""
    before, after = (
        compared.settings["feeds"].get("rates") or {} for compared in (baseline, build)
    )
    codes = before.keys() & after.keys() if before and after else before.keys() | after.keys()
    log_ratios = [0, *(math.log(after.get(code, 1) / before.get(code, 1)) for code in codes)]
    return min(log_ratios), max(log_ratios)


def _subtract_range(values: Any, explained_range: tuple[float, float]) -> Any:
    return values - np.clip(values, *explained_range)


def _select_last_week(trips: Trips, as_of: date) -> pd.DataFrame:
    return trips.bookings[trips.bookings["booked_on"] >= pd.Timestamp(as_of - WEEK)]


def _select_distinct_prices(bookings: pd.DataFrame) -> pd.DataFrame:
    """Return the bookings with a positive price. The travellers of a group count once."""
    return bookings[bookings["price"] > 0].drop_duplicates(["package", "travel_date", "price"])


def _count_share(mask: np.ndarray | pd.Series) -> Share:
    return int(mask.sum()), len(mask)


def _compute_z_score(difference: float, variance: float) -> float:
    return min(_MAX_Z_SCORE, abs(difference) / math.sqrt(max(variance, 1e-18)))
