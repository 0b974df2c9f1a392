"""What file names say about deliveries: which files belong together, and which are newer.

Names only order and group files. What a delivery removes depends on its feed's mode.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from pathlib import PurePath
from typing import Literal, NamedTuple

from tripmix.settings.feeds import FeedSettings

# The files of one table with such numbers are read as one file. Stored digests depend on this.
PART_NUMBER = re.compile(
    r"(?:\d{4}_)?(?<![a-z])part[-_. ]?\d+"  # people, Spark, Arrow, Dask and Redshift
    r"|(?:(?<=[0-9a-f])-\d+-\d(?=[-.]c))?[-.]c\d{3}\b"  # Spark's and Databricks' endings
    r"|^data(?:_\d{1,3})+|^data_0\d+"  # DuckDB and Snowflake
    r"|(?<!\d)0{6}\d{6}|^0\d{5}_\d"  # BigQuery and Hive
    r"|(?<=^[0-9a-f]{32})-\d+"  # pandas
)
_RANDOM_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z0-9])(?=\d*[a-f])[0-9a-f]{10,}(?![a-z0-9])"
)
# Other writers give their parts a random id, a total or a number that starts at zero.
_PART_MARK = re.compile(r"\d[-_ ]?of[-_ ]?\d|[-_.]0+\.|(?<![a-z])(?:chunk|shard|page)")
# A directory such as dt=2025-09-01 holds one delivery, where market=DE holds a part of one.
_DELIVERY_DIRECTORY = re.compile(
    r"(?:dt|ds|date|day|week|version|(?:snapshot|export|extract|load|ingest|batch|run_)\w*|run)="
)
_ARCHIVE_DIRECTORY = re.compile(r"(?<![^/])(?:archiv\w*|old|backups?|bak|processed|done)/")
_MONTH = (
    r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(?:[a-z]*(?:ary|ch|il|ust|ber)|[ety])?"
)
_SEPARATOR = r"[-_./ ]"
_DATE = re.compile(
    rf"(?<!\d)(?:\d{{1,4}}(?P<mark>{_SEPARATOR})\d\d?(?P=mark)\d{{1,4}}(?!\d)|\d{{8}}(?=(?:\d\d){{0,3}}(?!\d))"
    rf"|(?:\d\d?{_SEPARATOR}?)?{_MONTH}{_SEPARATOR}?(?:\d\d?{_SEPARATOR})?\d{{2,4}}(?!\d)"
    rf"|20\d\d[-_./]\d\d(?!\d)|\d\d[-_.]20\d\d(?!\d))"
)
_TIMESTAMP = re.compile(
    rf"(?P<date>{_DATE.pattern})(?:[-_t /]?(?P<clock>[0-2]\d[-_:.][0-5]\d(?:[-_:.][0-5]\d)?"
    r"|(?!000\d\D|0000)[0-2]\d[0-5]\d(?:[0-5]\d)?)(?!\d))?"
)
_COMMON_FORMATS = (
    "%Y-%m-%d",
    "%Y%m%d",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b-%d-%Y",
    "%b-%Y",
    "%Y-%m",
    "%m-%Y",
)
_FORMATS_BY_ORDER = {
    "dmy": ("%d-%m-%Y", "%d%m%Y", "%d-%m-%y"),
    "mdy": ("%m-%d-%Y", "%m%d%Y", "%m-%d-%y"),
    "ymd": ("%y-%m-%d",),
}
_EPOCH = re.compile(r"(?<!\d)(1\d{9})(?:\d{3})?(?!\d)")
_COUNTER = re.compile(r"(?<![a-z])(?:w|wk|kw|week|v|version)[-_ =]?(\d{1,3})(?!\d)")
_YEAR = re.compile(r"(?<!\d)20\d\d(?!\d)")
_MAX_COUNTER_STEP = 26
"""After a larger step, as from week 52 to week 1, a counter may have restarted."""


_MAX_PART_INTERVAL = 300
"""Files whose names are at most so many seconds apart were written by one export."""


class NameVersion(NamedTuple):
    """The time or the counter in a file's name."""

    kind: Literal["time", "month", "counter"]
    value: int
    """Seconds since 1970, or 1,000 times the year plus the counter."""

    def compare(self, other: NameVersion) -> int:
        tolerance = _MAX_PART_INTERVAL if self.kind == "time" else 0
        return (self.value > other.value + tolerance) - (self.value < other.value - tolerance)


@dataclass(frozen=True)
class Delivery:
    """Files of one ingest that do not have different versions in their names."""

    names: list[str]
    order: Literal["parts", "sequence", "unknown"]
    """Parts were written together. In a sequence the names differ only in a number."""


def group_deliveries(names: Sequence[str], settings: FeedSettings) -> list[Delivery]:
    """Group the files of one feed and one ingest into deliveries, oldest first."""
    deliveries = []
    for is_archived in (True, False):
        group = sorted(
            (
                name
                for name in names
                if bool(_ARCHIVE_DIRECTORY.search(name.lower())) == is_archived
            ),
            key=get_natural_key,
        )
        if versions := _parse_versions(group, settings):
            ordered = sorted(zip(versions, group, strict=True), key=lambda pair: pair[0].value)
            steps = (new[0].compare(old[0]) for old, new in pairwise(ordered))
            for _, pairs in groupby(
                zip(accumulate(steps, initial=0), ordered, strict=True), itemgetter(0)
            ):
                deliveries.append(_build_delivery([name for _, (_, name) in pairs]))
        elif group:
            has_versions = len(group) > 1 and any(map(_has_version, group))
            deliveries.append(
                Delivery(group, "unknown") if has_versions else _build_delivery(group)
            )
    return deliveries


def compare_names(first: str, second: str, settings: FeedSettings) -> int | None:
    """Return -1, 0 or 1 as `first` is older than, as old as or newer than `second`, else None."""
    if _is_in_archive(first, second) or _is_in_archive(second, first):
        return -1 if _is_in_archive(first, second) else 1
    if not (versions := _parse_versions([first, second], settings)):
        return None
    kinds = {version.kind for version in versions}
    # Files of changes with a month in their names are slices of the table, and may be sent again.
    is_slice = "month" in kinds and settings.resolve_mode() != "snapshot"
    if is_slice or (kinds != {"time"} and get_series(first) != get_series(second)):
        return None
    return versions[0].compare(versions[1])


def is_part_name(name: str) -> bool:
    stem = _TIMESTAMP.sub("", PurePath(name).name.lower())
    return has_random_id(name) or bool(_PART_MARK.search(stem) or PART_NUMBER.search(stem))


def has_random_id(name: str) -> bool:
    return bool(_RANDOM_ID.search(PurePath(name).name.lower()))


@cache
def get_series(name: str) -> str:
    """Return `name` without its dates, numbers, ids and suffix."""
    stem = re.sub(r"(?:\.[a-z][a-z0-9]{1,6}){1,2}$", "", strip_partitions(PurePath(name)).lower())
    *directories, stem = _RANDOM_ID.sub("0", stem).split("/")
    masked = "/".join([*directories, PART_NUMBER.sub("0", stem)])
    # Athena ends a query's id with five random characters.
    return re.sub(
        r"(?:[\d*]+[-_. ]?)+", "*", _TIMESTAMP.sub("0", re.sub(r"(?<=_\d{5}_)\w{5}", "", masked))
    )


def strip_partitions(path: PurePath) -> str:
    """Return `path` without the key=value directories below the last that names a delivery."""
    names = path.parts
    indices = [index for index, name in enumerate(names) if _DELIVERY_DIRECTORY.match(name.lower())]
    last_index = max(indices, default=-1)
    return "/".join(n for index, n in enumerate(names) if "=" not in n or index <= last_index)


def get_natural_key(path: PurePath | str) -> list[str]:
    """Return a sort key under which week 9 comes before week 10."""
    names = PurePath(path).parts
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower()) for name in names]


def _is_in_archive(name: str, other: str) -> bool:
    """Whether `name` is below an archive directory, and `other` is beside that directory."""
    match = _ARCHIVE_DIRECTORY.search(name.lower())
    is_other_current = not _ARCHIVE_DIRECTORY.search(other.lower())
    return bool(match and is_other_current and other.startswith(name[: match.start()]))


def _has_version(name: str) -> bool:
    stem = _RANDOM_ID.sub("", PurePath(name).name.lower())
    return bool(_DATE.search(stem) or _COUNTER.search(stem))


def _build_delivery(names: list[str]) -> Delivery:
    if len({get_series(name) for name in names}) > 1:
        return Delivery(names, "unknown")
    if any(map(is_part_name, names)):
        return Delivery(names, "parts")
    # Two numbers that vary, or one of six digits, may be a date in an unknown order.
    numbers = [re.findall(r"\d+", _TIMESTAMP.sub("", name.lower())) for name in names]
    varying = [values for values in zip(*numbers, strict=False) if len(set(values)) > 1]
    is_counted = len(varying) < 2 and all(int(n) < 10_000 for values in varying for n in values)
    return Delivery(names, "sequence" if is_counted else "unknown")


def _parse_versions(names: Sequence[str], settings: FeedSettings) -> list[NameVersion] | None:
    """Return the version in each name, or None if the names do not order the files."""
    names = [_RANDOM_ID.sub("", strip_partitions(PurePath(name)).lower()) for name in names]
    is_dotted = any(re.search(r"\d\.\d\d?\.\d{4}", name) for name in names)
    readings = {}
    for order in ["dmy"] if is_dotted else _FORMATS_BY_ORDER:
        if len(times := [*filter(None, (_parse_time(name, order) for name in names))]) == len(
            names
        ):
            readings[order] = times
    if settings.date_order in readings:
        readings = {"": readings[str(settings.date_order)]}
    if len({tuple(sorted(range(len(names)), key=t.__getitem__)) for t in readings.values()}) > 1:
        return None
    # A year usually names a season or a slice of the table. Itineraries are restated each year.
    counts_years = settings.feed.replaces_groups and settings.mode != "snapshot"
    counters = [*filter(None, (_parse_counter(name, counts_years) for name in names))]
    has_counters = len(counters) == len(names) and not any(
        old // 1000 == new // 1000 and new - old > _MAX_COUNTER_STEP
        for (_, old), (_, new) in pairwise(sorted(counters))
    )
    times = next(iter(readings.values()), [])
    return counters if has_counters and len(set(times)) < 2 else times or None


@cache
def _parse_time(name: str, order: str) -> NameVersion | None:
    """Return the last Unix time in `name`, else its last date with any time of day after it."""
    if epochs := _EPOCH.findall(name):
        return NameVersion("time", int(epochs[-1]))
    for match in reversed(list(_TIMESTAMP.finditer(name))):
        tokens = re.findall(r"\d+|[a-z]+", match["date"])
        text = "-".join(token[:3] if token.isalpha() else token for token in tokens)
        clock = re.findall(r"\d\d", match["clock"] or "")
        seconds = sum(
            int(digits) * unit for digits, unit in zip(clock, (3600, 60, 1), strict=False)
        )
        for date_format in (*_COMMON_FORMATS, *_FORMATS_BY_ORDER[order]):
            with suppress(ValueError):
                day = datetime.strptime(text, date_format).replace(tzinfo=UTC)
                if 1990 < day.year < 2100:
                    seconds += int(day.timestamp())
                    return NameVersion("time" if "%d" in date_format else "month", seconds)
    return None


def _parse_counter(name: str, counts_years: bool) -> NameVersion | None:
    """Return the last year and the last week or version number in `name`."""
    years = _YEAR.findall(name)[-1:]
    counters = _COUNTER.findall(name)[-1:]
    if not counters and not (years and counts_years):
        return None
    return NameVersion("counter", 1000 * sum(map(int, years)) + sum(map(int, counters)))
