"""Timestamps from typed columns, ISO 8601, numbers, and text with a time of day and a zone."""

import re
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tripmix.errors import DataError
from tripmix.ingest.parsing.dates import DateParser
from tripmix.ingest.parsing.text import extract_groups, map_distinct, to_arrow, to_value_text

BASES = ["local", "utc", "date"]
_LOCAL, _UTC, _DATE = np.arange(3, dtype=np.int8)
type Timestamps = tuple[np.ndarray, np.ndarray]
"""Microsecond timestamps, and for each the index of its basis in BASES."""

_NAT = np.datetime64("NaT", "us")
_MIN_TIMESTAMP = np.datetime64("0001-01-01", "us")
_END_TIMESTAMP = np.datetime64("10000-01-01", "us")
_MAX_UNREADABLE_SHARE = 0.1

# One invalid value fails an Arrow cast, so these match only what is certain to pass.
_ISO_DATE = (
    r"20\d\d-(?:02-(?:[01][1-9]|[12][0-8])|(?:0[13-9]|1[0-2])-(?:0[1-9]|[12]\d|30)"
    r"|(?:0[13578]|1[02])-31)"
)
_ISO_TIME = r"[T ](?:[01]\d|2[0-3])(?::[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?)?"
_ISO_PATTERNS = {
    None: rf"^{_ISO_DATE}(?:{_ISO_TIME})?$",
    "UTC": rf"^{_ISO_DATE}{_ISO_TIME}(?:Z|[-+](?:0\d|1[0-3])(?::?[0-5]\d)?)$",
}

_NUMBER = r"-?\d+(?:[.,]\d+)?(?:e\+?\d+)?"
_MONTH_DAY = r"(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_DATE_HOUR = rf"^(20[0-3]\d{_MONTH_DAY})([01]\d|2[0-3])$"
# These are no counts: digits that look like a calendar date, and numbers that were rounded.
_NO_COUNT = rf"20\d\d{_MONTH_DAY}\d\d|[2-4]\d{_MONTH_DAY}\d{{4}}|0\d.*|\d(?:[.,]\d{{0,6}})?e\+.*"
# The range of numbers, their origin, microseconds per unit, and the basis.
_COUNTS = (
    (32_874, 80_000, "1899-12-30", 86_400e6, _LOCAL),  # a workbook's days since 1990
    (25_569, 25_570, "1899-12-30", 86_400e6, _LOCAL),  # its placeholder 1970-01-01
    (2_958_465, 2_958_466, "1899-12-30", 86_400e6, _LOCAL),  # its placeholder 9999-12-31
    (0, 1e-9, "1970-01-01", 1e6, _UTC),
    (6e8, 4.2e9, "1970-01-01", 1e6, _UTC),
    (6e11, 4.2e12, "1970-01-01", 1e3, _UTC),
    (1e15, 2e15, "1970-01-01", 1.0, _UTC),
    (1e18, 2e18, "1970-01-01", 1e-3, _UTC),
)
_DOTNET_DATE = r"^\\?/date\((?P<milliseconds>-?\d{1,15})(?P<zone>[-+]\d{4})?\)\\?/$"
_REWRITES = (
    (_DATE_HOUR, r"\1 \2:00"),
    (r"^(20\d{6})(\d\d)(\d\d)(\d\d)(\d{3}|\d{6})$", r"\1 \2:\3:\4.\5"),
    (r"^(20\d{6}|99991231|19[07]00101)[t _]?(\d\d)(\d\d)(\d\d)?(\D.*)?$", r"\1 \2:\3:\4\5"),
    (r"^(\D+ \d\d?) (\d\d:.*) (\d{4})$", r"\1 \3 \2"),  # Fri Mar 14 10:30:00 UTC 2025
)
_MERIDIEM = r"[ap]\.? ?m\.?|午[前後]|[上下]午|오[전후]"
_DATE_AND_TIME = (
    r"^(?P<date>.*?\d(?:[.日일]| [rгр]\.)?(?: ?\(\D+\))?)(?:[t, :_]+|,? (?:at|um|à|-) )"
    rf"(?P<time>(?:(?:{_MERIDIEM}) ?)?\d\d?(?:[:.h時时]\d\d| ?[ap]m).*)$"
)
_TIME = (
    rf"^(?:(?P<before>{_MERIDIEM}) ?)?(?P<hour>\d\d?)(?:[:.h時时](?P<minute>\d\d)[:.分]?"
    r"(?:(?P<second>\d\d)秒?(?:[.,:](?P<fraction>\d{1,6})\d*)?)?)?"
    rf"\s*(?P<after>{_MERIDIEM})?(?:uhr|h)?(?P<zone>(?:z|utc|gmt|[-+ \[(]).*|[a-z]{{3,4}})?$"
)
_OFFSET = re.compile(
    r"(?:z|utc|gmt)? ?(?:([-+])(\d\d?):?([0-5]\d)?)?(?:\s*[\[(].+|\s+\S+|[a-z]{3,4})?"
)


class TimeParser:
    """Parses the date and time columns of one file, whose settings are under `section`."""

    def __init__(self, section: str, date_order: str | None) -> None:
        self._section = section
        self._dates = DateParser(f"{section}.date_order", date_order)
        self._counts = Counter[tuple[str, str]]()
        self._examples: dict[tuple[str, str], str] = {}

    def parse(self, column: pd.Series, keep_clock: bool) -> tuple[Timestamps, np.ndarray]:
        """Return the timestamps of `column`, and whether each cell had a value.

        A value with a zone is converted to UTC unless `keep_clock` is true. One that is invalid
        or outside the years 1 to 9999 is NaT.
        """
        values = to_arrow(column)
        is_given = np.array(values.is_valid())
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            timestamps, bases = _convert_typed(values, keep_clock)
        else:
            timestamps, bases = _parse_iso(values, keep_clock)
            if (is_unparsed := is_given & np.isnat(timestamps)).any():
                text = to_value_text(column[is_unparsed])
                is_given[is_unparsed] = text.notna()
                parsed = _parse_iso(to_arrow(text), keep_clock)
                is_text = text.notna().to_numpy() & np.isnat(parsed[0])
                _assign(parsed, is_text, self._parse_text(text[is_text].str.lower(), keep_clock))
                _assign((timestamps, bases), is_unparsed, parsed)
        self._counts["given", column.name] += int(is_given.sum())
        if (is_outside := (timestamps < _MIN_TIMESTAMP) | (timestamps >= _END_TIMESTAMP)).any():
            timestamps = np.where(is_outside, _NAT, timestamps)
        return (timestamps, bases), is_given

    def resolve(self) -> bool:
        """Return whether every chunk was parsed in the file's date order.

        Raises:
            DataError: The order is ambiguous, or a column holds numbers with no certain meaning.
        """
        kinds = {kind for kind, _ in self._examples}
        for (kind, name), example in self._examples.items():
            count = self._counts[kind, name]
            given_count = self._counts["given", name]
            is_common = count == given_count or count > max(1, _MAX_UNREADABLE_SHARE * given_count)
            if kind == "unreadable" and is_common:
                cause = "a number that is not certainly a date. It may count days since 1970"
                recipe = f"date '1970-01-01' + {name}::integer"
            elif kind == "date hour" and "unix" in kinds:
                cause = "which may be YYYYMMDDHH, although other values are Unix seconds"
                recipe = f"to_timestamp({name}::bigint)"
            else:
                continue
            raise DataError(
                f"{name} has {example}, {cause}. Convert the column in {self._section}.query, "
                f'such as "select * replace ({recipe} as {name}) from source". '
                "List every such column within the parentheses."
            )
        self._counts.clear()
        self._examples.clear()
        return self._dates.inference.resolve()

    def _parse_text(self, text: pd.Series, keep_clock: bool) -> Timestamps:
        parsed = _create_missing(len(text))
        if (is_number := text.str.fullmatch(_NUMBER).to_numpy(bool)).any():
            text = text.str.replace(r"^(\d{8,})\.0+$", r"\1", regex=True)
            self._record("date hour", text[text.str.match(_DATE_HOUR)])
            _assign(parsed, is_number, _parse_counts(text[is_number]))
            self._record("unix", text[(parsed[1] == _UTC) & (text.str.len() == 10).to_numpy()])
        if (is_dotnet := text.str.match(_DOTNET_DATE).to_numpy(bool)).any():
            parts = extract_groups(text[is_dotnet], _DOTNET_DATE)
            instants = parts["milliseconds"].to_numpy(np.int64).astype("M8[ms]")
            offsets = np.nan_to_num(_get_offsets(instants, parts["zone"])) * keep_clock
            _assign(parsed, is_dotnet, (instants + offsets.astype("m8[s]"), _UTC))
        if (is_spelled := np.isnat(parsed[0])).any():
            _assign(parsed, is_spelled, self._parse_spelled(text[is_spelled], keep_clock))
        self._record("unreadable", text[is_number & np.isnat(parsed[0])])
        return parsed

    def _parse_spelled(self, text: pd.Series, keep_clock: bool) -> Timestamps:
        for pattern, replacement in _REWRITES:
            if text.str.match(pattern).any():
                text = text.str.replace(pattern, replacement, regex=True)
        parts = extract_groups(text, _DATE_AND_TIME)
        times = map_distinct(parts["time"].fillna("0:00"), _parse_times_of_day)
        clocks = self._dates.parse(parts["date"].fillna(text)) + times["elapsed"].to_numpy()
        has_zone = times["zone"].notna().to_numpy()
        offsets = np.where(has_zone, _get_offsets(clocks, times["zone"]), 0)
        # Multiplication keeps the NaN of an unknown zone, which becomes NaT.
        timestamps = clocks - (offsets * (not keep_clock)).astype("m8[s]")
        return timestamps, np.select([has_zone, parts["time"].isna()], [_UTC, _DATE], _LOCAL)

    def _record(self, kind: str, text: pd.Series) -> None:
        if len(text):
            self._counts[kind, text.name] += len(text)
            self._examples.setdefault((kind, text.name), f"{text.iloc[0]} on line {text.index[0]}")


def _create_missing(row_count: int) -> Timestamps:
    return np.full(row_count, _NAT), np.full(row_count, _LOCAL)


def _assign(
    target: Timestamps, mask: np.ndarray, source: tuple[np.ndarray, np.ndarray | np.int8]
) -> None:
    target[0][mask] = source[0]
    target[1][mask] = source[1]


def _convert_typed(values: pa.Array, keep_clock: bool) -> Timestamps:
    zone = getattr(values.type, "tz", None)
    basis = _DATE if pa.types.is_date(values.type) else _UTC if zone else _LOCAL
    stored = values.to_numpy(zero_copy_only=False)
    # Larger values would overflow a conversion. Infinity is the largest 64-bit integer.
    is_nanoseconds = stored.dtype == "M8[ns]"
    limit = 2**63 - 2 if is_nanoseconds else (_END_TIMESTAMP.astype(stored.dtype)).view(np.int64)
    if (is_outside := np.abs(stored.view(np.int64)) > limit).any():
        stored = np.where(is_outside, stored.dtype.type("NaT", "D"), stored)
    timestamps = stored.astype("M8[us]", copy=False)
    if keep_clock and zone:
        try:
            timestamps = np.asarray(
                pc.local_timestamp(pa.array(timestamps, pa.timestamp("us", zone)))
            )
        except pa.ArrowInvalid:
            raise DataError(
                f"its times are in the unknown zone {zone}. Export them in UTC."
            ) from None
    return timestamps, np.full(len(values), basis)


def _parse_iso(values: pa.Array, keep_clock: bool) -> Timestamps:
    """Parse the values that are ISO 8601 text with Arrow, and leave the others NaT."""
    parsed = _create_missing(len(values))
    if values.type not in (pa.string(), pa.large_string()):
        return parsed
    zones = [None] if keep_clock else [None, "UTC"]
    for zone in zones:
        for unit in ("us", "ns"):
            with suppress(pa.ArrowInvalid):
                values[:100].cast(pa.timestamp(unit, zone))  # a failing cast is slow on many values
                return _cast_iso(values, unit, zone)
    for zone in zones:
        is_iso = pc.match_substring_regex(values, _ISO_PATTERNS[zone]).fill_null(False)
        _assign(parsed, np.asarray(is_iso), _cast_iso(values.filter(is_iso), "ns", zone))
    return parsed


def _cast_iso(values: pa.Array, unit: str, zone: str | None) -> Timestamps:
    timestamps = values.cast(pa.timestamp(unit, zone)).to_numpy(zero_copy_only=False)
    is_date = np.asarray(pc.equal(pc.binary_length(values), len("2025-03-14")).fill_null(False))
    return timestamps.astype("M8[us]"), np.where(is_date, _DATE, _UTC if zone else _LOCAL)


def _parse_counts(text: pd.Series) -> Timestamps:
    """Parse workbook day numbers and Unix times, and leave other numbers NaT."""
    parsed = _create_missing(len(text))
    counts = text.mask(text.str.fullmatch(_NO_COUNT)).str.replace(",", ".")
    numbers = to_arrow(counts).cast(pa.float64()).to_numpy(zero_copy_only=False)
    for start, end, origin, unit, basis in _COUNTS:
        is_in_range = (numbers >= start) & (numbers < end)
        step = 1000 if basis == _LOCAL else 1  # a day's fraction is precise to a millisecond
        elapsed = (numbers[is_in_range] * unit / step).round().astype("m8[us]") * step
        _assign(parsed, is_in_range, (np.datetime64(origin) + elapsed, basis))
    parsed[1][(parsed[1] == _LOCAL) & (numbers == np.floor(numbers))] = _DATE
    return parsed


def _parse_times_of_day(text: pd.Series) -> pd.DataFrame:
    """Return the time `elapsed` since midnight, or NaT, and the text of the `zone` after it."""
    parts = extract_groups(text, _TIME)
    parts["fraction"] = parts["fraction"].str.pad(6, "right", "0")
    hour, minute, second, fraction = (
        np.asarray(to_arrow(parts[name]).cast(pa.float64()).fill_null(0))
        for name in ("hour", "minute", "second", "fraction")
    )
    meridiem = parts["before"].fillna(parts["after"])
    is_valid = (hour <= np.where(meridiem.notna(), 12, 23)) & (minute < 60) & (second <= 60)
    hour = np.where(meridiem.notna(), hour % 12 + 12 * meridiem.str.contains("[p後下후]"), hour)
    elapsed = np.where(is_valid, ((hour * 60 + minute) * 60 + second) * 1e6 + fraction, np.nan)
    return pd.DataFrame({"elapsed": elapsed.astype("m8[us]"), "zone": parts["zone"]})


def _get_offsets(clocks: np.ndarray, zones: pd.Series) -> np.ndarray:
    """Return the seconds by which each clock is ahead of UTC, or NaN for an unknown zone."""
    offsets = np.full(len(clocks), np.nan)
    for text, indices in zones.groupby(zones.array).indices.items():
        if isinstance(zone := _parse_zone(text.strip()), ZoneInfo):
            local = pd.DatetimeIndex(
                clocks[indices].clip(np.datetime64("1900"), np.datetime64("2200"))
            )
            zoned = local.tz_localize(zone, ambiguous=np.ones(len(local), bool), nonexistent="NaT")
            offsets[indices] = (local - zoned.tz_convert(None)).total_seconds()
        elif zone is not None and abs(zone) <= timedelta(hours=14):
            offsets[indices] = zone.total_seconds()
    return offsets


def _parse_zone(text: str) -> ZoneInfo | timedelta | None:
    """Return the offset in `text`, which overrides a name after it, or else the named zone."""
    if (match := _OFFSET.fullmatch(text)) and (match[1] or re.match(r"(?:z|utc|gmt)\b", text)):
        offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return -offset if match[1] == "-" else offset
    return _load_zones().get(text.strip("[]()"))


@cache
def _load_zones() -> dict[str, ZoneInfo | timedelta | None]:
    """Return the IANA zones, and the offsets of unambiguous abbreviations, by lower-case name."""
    zones = {name.lower(): ZoneInfo(name) for name in available_timezones() - {"localtime"}}
    offsets: dict[str, timedelta | None] = {}
    for time in (
        datetime(2025, month, 1, tzinfo=zone) for zone in zones.values() for month in (1, 7)
    ):
        name = str(time.tzname()).lower()
        offsets[name] = (
            time.utcoffset() if offsets.get(name, time.utcoffset()) == time.utcoffset() else None
        )
    # The IANA database lacks the other meanings of the first four, and gives PST to Manila too.
    offsets |= dict.fromkeys(["adt", "ast", "bst", "sst"])
    extra_hours = {"pst": -8, "mez": 1, "mesz": 2, "sgt": 8}
    return zones | offsets | {name: timedelta(hours=hours) for name, hours in extra_hours.items()}
