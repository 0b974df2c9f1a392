"""Splits typed rows into clean, skipped and quarantined ones, and stages them as Parquet."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from tripmix.data_contracts import gate
from tripmix.data_contracts.custom_suites import CustomExpectations
from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.column_mapping import format_toml
from tripmix.ingest.parsing.text import to_text
from tripmix.ingest.results import Problem
from tripmix.settings.feeds import INHERITED_STATUS, FeedSettings
from tripmix.warehouse.load_log import RowCounts

_MAX_LINES_SHOWN = 5
_MAX_PROBLEMS_SHOWN = 5
_MAX_STATUSES_SHOWN = 10
_MAX_CLOCK_SKEW = pd.Timedelta(days=7)
_FIRST_PLACEHOLDER_TIME = pd.Timestamp("2099-01-01")
_MIN_OTHER_TOURISTS = 100
_GUEST_ID = re.compile(r"(?i)-?(\d)\1*|guest|gast|anonym\w*|unknown|walk.?in|default|dummy|test")
_ORIGIN = ["place", "line"]
"""The part name and the line of a row. Both are stored in the table `quarantine`."""


@dataclass(frozen=True)
class Batch:
    rows: pd.DataFrame
    """Typed rows, with `line`, `place` and `fits_header`. The index is unique."""
    raw_pieces: list[pd.DataFrame]
    """The raw values, in frames that together have the same index."""
    malformed_keys: frozenset[str | None] = frozenset()
    """The possible keys of malformed rows. None stands for one that cannot be known."""
    dropped_count: int = 0
    """The footers, and the rows that a query filtered out."""


@dataclass
class RowValidator:
    """Validates one file in batches. Rows that are judged together must be in one batch."""

    settings: FeedSettings
    custom_expectations: CustomExpectations
    output_directory: Path
    """It receives clean-N.parquet and quarantine-N.parquet."""
    counts: RowCounts = field(default_factory=RowCounts)
    """Every clean row counts as loaded, until the warehouse finds that it is a duplicate."""
    notes: list[str] = field(default_factory=list)
    bad_keys: set[str | None] = field(default_factory=set)
    """The keys that bad rows name. A snapshot must not remove them."""
    currencies: set[str] = field(default_factory=set)
    _failures: list[pd.DataFrame] = field(default_factory=list)
    _quarantined: list[pd.DataFrame] = field(default_factory=list)
    _distinct_values: set[str] = field(default_factory=set)
    _unknown_statuses: Counter[str] = field(default_factory=Counter)

    def add_batch(self, batch: Batch) -> pd.DataFrame:
        """Validate and stage a batch, and return its clean rows."""
        feed = self.settings.feed
        rows = self._drop_anonymous_rows(batch.rows)
        skipped_count = len(batch.rows) - len(rows)
        if feed.storage == "versions":  # so that rules on uniqueness see only rows that disagree
            values = rows.drop(columns=_ORIGIN)
            rows = rows[~(values.duplicated() & rows["fits_header"])]
        if feed.is_grouped:
            rows = rows.assign(rows_in_set=rows.groupby([*feed.key])["line"].transform("size"))
        if feed.storage == "bookings":
            rows = _inherit_cancellations(rows, self.settings)
            _require_no_dominant_tourist(rows, self.settings)
        self._require_within_limits(rows)

        reasons = self._find_failures(rows)
        self._failures.append(rows.loc[reasons.index, _ORIGIN].assign(reason=reasons))
        self._note_bad_rows(rows.loc[reasons.index], batch)
        if feed.is_grouped:
            is_sibling = rows[feed.key[0]].isin(self.bad_keys - {None}) & rows[feed.key[0]].notna()
            reason = f"another row with this {feed.key[0]} is bad"
            sibling_reasons = pd.Series(reason, rows.index[is_sibling], dtype="str")
            reasons = gate.first_reasons([reasons, sibling_reasons])
        if feed.storage == "bookings":  # a booking with no id is protected by its tourist
            bad_rows = rows.loc[reasons.index]
            self.bad_keys.update(bad_rows["tourist_id"][bad_rows["booking_id"].isna()].dropna())
        clean_rows = rows.drop(reasons.index) if len(reasons) else rows
        self.counts += RowCounts(
            read=len(batch.rows) + batch.dropped_count,
            loaded=len(clean_rows),
            duplicate=len(batch.rows) - skipped_count - len(rows),
            skipped=skipped_count + batch.dropped_count,
            quarantined=len(reasons),
        )
        if self.counts.quarantined > limits.MAX_BAD_ROWS:
            self.require_few_bad_rows("first ")
        self._quarantined.append(rows.loc[reasons.index, _ORIGIN].assign(reason=reasons))
        self._write_rows(clean_rows, self._quarantined[-1], batch)
        for column in feed.get_columns("currency"):
            self.currencies.update(clean_rows[column].dropna().unique())
        return clean_rows

    def require_few_bad_rows(self, qualifier: str = "") -> None:
        """Refuse the file if too many rows failed. Rows that only share their key do not count."""
        failures = pd.concat(self._failures)
        settings = self.settings
        row_count = self.counts.read
        if len(failures) <= max(settings.max_bad_rows, settings.max_bad_share * row_count):
            return
        lines = [
            f"{len(failures):,} of its {qualifier}{row_count:,} rows "
            f"({len(failures) / row_count:.1%}) are bad, and "
            f"feeds.{settings.feed.name}.max_bad_share allows {settings.max_bad_share:.1%}.",
            *map(str, _group_problems(failures)[:_MAX_PROBLEMS_SHOWN]),
        ]
        raise DataError("\n  ".join(lines + self.suggest_status_settings()))

    def list_problems(self) -> list[Problem]:
        return _group_problems(pd.concat(self._quarantined)) if self.counts.quarantined else []

    def suggest_status_settings(self) -> list[str]:
        """Name only statuses that recur: any other may be personal data, and this is logged."""
        feed = self.settings.feed
        statuses = self._unknown_statuses.most_common(_MAX_STATUSES_SHOWN)
        pairs = [f'{format_toml(name[:60])} = "?"' for name, count in statuses if count > 1]
        meanings = " or ".join(map(format_toml, feed.statuses))
        lines = []
        if any(sum(map(str.isdigit, name)) > 3 for name, _ in statuses):
            lines.append(
                f"To derive the status from a date or a marker, set feeds.{feed.name}.query."
            )
        elif pairs:
            lines.append(
                f"Under [feeds.{feed.name}], with {meanings}: statuses = {{ {', '.join(pairs)} }}"
            )
        return lines

    def _drop_anonymous_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Drop the rows with a placeholder for an id, and the events of nobody."""
        feed = self.settings.feed
        is_skipped = rows.get("has_placeholder", pd.Series(False, rows.index))
        if feed.storage == "bookings":  # a cancellation needs only its booking_id
            has_no_trip = rows[["tourist_id", "package_id"]].isna().all(axis=1)
            is_skipped &= ~(has_no_trip & rows["booking_id"].notna() & (rows["status"] != "live"))
        if is_skipped.any():
            note = f"rows with a placeholder for an id are skipped (feeds.{feed.name}.placeholders)"
            self.notes = list(dict.fromkeys([*self.notes, note]))
        if feed.storage == "events" and feed.person_column and rows[feed.person_column].hasnans:
            is_skipped = is_skipped | rows[feed.person_column].isna()
        return rows[~(is_skipped & rows["fits_header"])] if is_skipped.any() else rows

    def _find_failures(self, rows: pd.DataFrame) -> pd.Series:
        """Return the reason for each bad row, by index."""
        feed = self.settings.feed
        suites = ["feeds/every_feed", f"feeds/{feed.name}"]
        latest_time = pd.Timestamp.now("UTC").tz_localize(None) + _MAX_CLOCK_SKEW
        times = rows[feed.get_columns("time")]
        if any(times[name].max() > latest_time for name in times):  # else no row can fail the rule
            is_future = (times > latest_time) & (times < _FIRST_PLACEHOLDER_TIME)
            rows = rows.assign(is_future=is_future.any(axis=1))
            suites.append("feeds/event_times")
        reasons = gate.failures(rows, *suites)
        if not self.custom_expectations.rules:
            return reasons
        result = self.custom_expectations.validate_rows(rows.drop(reasons.index))
        if result.refusals:
            raise DataError(f"it fails your expectation: {'; '.join(result.refusals)}.")
        self.notes = list(dict.fromkeys(result.warnings + self.notes))
        return gate.first_reasons([reasons, result.reasons])

    def _note_bad_rows(self, bad_rows: pd.DataFrame, batch: Batch) -> None:
        feed = self.settings.feed
        for column in feed.get_columns("status"):
            statuses = bad_rows[column][bad_rows["fits_header"]]
            self._unknown_statuses.update(statuses[~statuses.isin(feed.statuses)])
        if feed.storage == "events":
            return
        keys = bad_rows[[*feed.key]].dropna()
        if feed.key[1:]:  # as the warehouse writes a compound key
            texts = keys.astype("str").to_numpy().tolist()
            self.bad_keys.update(
                json.dumps(key, ensure_ascii=False, separators=(",", ":")) for key in texts
            )
        else:
            self.bad_keys.update(keys[feed.key[0]], batch.malformed_keys)

    def _require_within_limits(self, rows: pd.DataFrame) -> None:
        feed = self.settings.feed
        if limit := feed.distinct_limit:
            self._distinct_values.update(rows[limit.column].dropna().unique().tolist())
            limits.require_distinct_count(len(self._distinct_values), limit)
        if feed.max_group_size and rows["rows_in_set"].max() > feed.max_group_size:
            line = rows["line"][rows["rows_in_set"].idxmax()]
            entity = limit.entity if limit else "rows"
            template = f"the {feed.key[0]} on line {line} has {{}} {entity}"
            raise limits.LimitExceededError(template, feed.max_group_size)

    def _write_rows(self, clean_rows: pd.DataFrame, bad_rows: pd.DataFrame, batch: Batch) -> None:
        feed = self.settings.feed
        suffix = f"{len(self._failures):06}.parquet"
        columns = [name for name in clean_rows if name in feed.stored_columns]
        clean_rows[columns].to_parquet(
            self.output_directory / f"clean-{suffix}",
            index=False,
            compression=None,
            use_dictionary=[name for name in columns if not name.endswith(("_id", "_at"))],
            write_statistics=False,
            row_group_size=122_880,  # the size that DuckDB reads in parallel
        )
        pieces = [piece.loc[piece.index.intersection(bad_rows.index)] for piece in batch.raw_pieces]
        raw_values = pd.concat(_serialize_rows(piece, feed.person_column) for piece in pieces)
        path = self.output_directory / f"quarantine-{suffix}"
        bad_rows.assign(written=raw_values).to_parquet(path, index=False)


def _inherit_cancellations(rows: pd.DataFrame, settings: FeedSettings) -> pd.DataFrame:
    """Cancel the lines with an empty status in a cancelled order, where that is what they mean.

    Some shops write an order's status on its first line only. Other systems leave it empty for
    every live row.
    """
    is_blank = ~rows.get("status_given", pd.Series(True, rows.index)) & rows["fits_header"]
    is_cancelled = rows["status"] == "cancelled"
    meaning = settings.statuses.get("")
    if meaning not in (None, INHERITED_STATUS) or not is_blank.any() or not is_cancelled.any():
        return rows
    flags = rows.assign(
        is_blank=is_blank, is_cancelled=is_cancelled, is_live=~is_blank & ~is_cancelled
    )
    flags["updated_at"] = flags.groupby("booking_id")["updated_at"].ffill()
    orders = flags.groupby(["booking_id", "updated_at"], dropna=False)
    is_doubtful = is_blank & rows["booking_id"].notna() & orders["is_cancelled"].transform("any")
    is_doubtful &= ~orders["is_live"].transform("any")
    writes_live = flags["is_live"].any()
    omits_live = (orders["is_blank"].transform("all") | is_blank & rows["booking_id"].isna()).any()
    if meaning is None and writes_live and omits_live and is_doubtful.any():
        raise DataError(
            f"line {rows['line'][is_doubtful].iloc[0]} has no status, and its booking is "
            "cancelled. Say what an empty status means, under [feeds.bookings] in tripmix.toml: "
            f'statuses = {{ "" = "live" }} or statuses = {{ "" = "{INHERITED_STATUS}" }}'
        )
    if meaning is None and not writes_live:
        is_single = orders["tourist_id"].transform("nunique") == 1
        is_doubtful &= is_single & orders["is_cancelled"].transform("first") & (not omits_live)
    return rows.assign(
        status=rows["status"].mask(is_doubtful, "cancelled"),
        updated_at=rows["updated_at"].mask(is_doubtful, flags["updated_at"]),
    )


def _require_no_dominant_tourist(rows: pd.DataFrame, settings: FeedSettings) -> None:
    """Refuse an id such as a guest account, which would join unrelated trips in one history."""
    row_counts = rows["tourist_id"].value_counts()
    if len(row_counts) <= _MIN_OTHER_TOURISTS + 1 or row_counts.iloc[
        0
    ] <= settings.max_person_share * len(rows):
        return
    tourist_id = str(row_counts.index[0])
    is_suspect = rows["tourist_id"] == tourist_id
    trip_count = len(rows[is_suspect].drop_duplicates(["booking_id", "package_id", "travel_date"]))
    share = trip_count / (trip_count + (~is_suspect).sum())
    if share > settings.max_person_share:
        # This message is logged, so it shows the id only if that cannot be a person's.
        shown_id = tourist_id if _GUEST_ID.fullmatch(tourist_id) else "the id on that line"
        values = format_toml([shown_id, *settings.get_placeholders("tourist_id")])
        raise DataError(
            f"one tourist_id, first on line {rows['line'][is_suspect].iloc[0]}, has {share:.0%} "
            "of the trips, so it may be a guest account. If it is a customer, set "
            "feeds.bookings.max_person_share = 1. To skip its rows, add under [feeds.bookings] in "
            f"tripmix.toml:\n    placeholders = {{ tourist_id = {values} }}"
        )


def _serialize_rows(raw_rows: pd.DataFrame, person_column: str | None) -> pd.Series:
    """Return each row as a JSON object of text. The number 7.0 is written as the person 7."""
    names = [name for name in raw_rows if name == person_column or raw_rows[name].dtype.kind == "M"]
    raw_rows = raw_rows.assign(
        **{n: to_text(raw_rows[n]) for n in names if raw_rows[n].dtype != "str"}
    )
    cells = raw_rows.astype(object).map(lambda cell: "" if pd.isna(cell) is True else str(cell))
    objects = [json.dumps(row, ensure_ascii=False) for row in cells.to_dict("records")]
    return pd.Series(objects, raw_rows.index, "str")


def _group_problems(bad_rows: pd.DataFrame) -> list[Problem]:
    """Return one problem for each reason and part, the most frequent first."""
    problems = [
        Problem(
            f"{reason} (in {part_name})" if part_name else reason,
            len(lines),
            lines[:_MAX_LINES_SHOWN].tolist(),
        )
        for (reason, part_name), lines in bad_rows.groupby(["reason", "place"], sort=False)["line"]
    ]
    return sorted(problems, key=lambda problem: -problem.rows)
