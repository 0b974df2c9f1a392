"""Proposes the settings for a directory of exports: `tripmix init --from`."""

import glob
import re
import tomllib
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import tomlkit

from tripmix.errors import DataError
from tripmix.ingest.column_mapping import ColumnMapping, list_leaf_names, normalize_header
from tripmix.ingest.deliveries import get_series, group_deliveries, strip_partitions
from tripmix.ingest.digests import DigestCache
from tripmix.ingest.discovery import discover_files, list_visible_files, may_hold_rows
from tripmix.ingest.feeds import FEEDS, Feed
from tripmix.ingest.pipeline import stage_files
from tripmix.ingest.planning import PendingFile, plan_all_files
from tripmix.ingest.readers.files import read_chunks, read_header
from tripmix.ingest.results import FileResult
from tripmix.ingest.sources import Input, Location
from tripmix.settings.feeds import Feeds, FeedSettings
from tripmix.settings.file import template
from tripmix.settings.schema import Settings
from tripmix.workspace import Workspace

_SYNONYMS = tomllib.loads(files("tripmix.ingest").joinpath("synonyms.toml").read_text("utf-8"))
_CHANGE_WORDS = re.compile(r"change|delta|increment|update|cdc|cancel|storn|new")
_UNDECIDED_MODE = [
    '# mode = "snapshot"  # if each delivery is the whole table',
    '# mode = "merge"  # if it holds changes or a recent period',
]
_MIN_SNAPSHOT_OVERLAP = 0.8
_MAX_STATUSES = 20


@dataclass(frozen=True)
class Proposal:
    settings: dict[str, dict[str, Any]]
    """By feed, the proposed values of its settings."""
    mode_reasons: dict[str, str]
    results: list[FileResult]
    """How the newest file of each series fares under these settings, and the unmatched files."""
    unknown_statuses: dict[str, list[str]]

    def format_lines(self, feed: str) -> list[str]:
        """Return the TOML lines for one feed. A status with no meaning is a comment."""
        lines = []
        for name, value in self.settings[feed].items():
            lines += [f"## {self.mode_reasons[feed]}"] if name == "mode" else []
            lines += _format_setting(name, value) if value else _UNDECIDED_MODE
        meanings = " or ".join(f'"{meaning}"' for meaning in FEEDS[feed].statuses)
        undecided = _format_setting("statuses", dict.fromkeys(self.unknown_statuses[feed], "?"))
        return lines + [f"# {line}  # {meanings}" for line in undecided]

    def format_toml(self) -> str:
        """Return the commented template with the proposed settings in it."""
        text = template()
        for feed in self.settings:
            header = f"\n[feeds.{feed}]\n"
            lines = ["## Proposed from your files. Confirm or correct these lines."]
            text = text.replace(
                header, header + "\n".join([*lines, *self.format_lines(feed), "\n"])
            )
        return text


@dataclass(frozen=True)
class _Match:
    """A series of files as a candidate for one feed."""

    feed: Feed
    pattern: str
    """It is empty if the files need none."""
    header: list[str]
    is_named: bool
    """Whether the name of the files suggests the feed."""
    columns: dict[str, str]

    @property
    def is_plausible(self) -> bool:
        if not self.feed.person_column and _find_name("tourist_id", self.header):
            return not self.pattern  # a catalogue has no customers
        if self.is_named:
            return bool(self.columns) or not self.pattern
        return {*self.feed.required} <= {*self.columns} and len(self.columns) > 1


def propose_settings(source: Input, workspace: Workspace, scratch: Path) -> Proposal:
    """Propose file patterns, column mappings, statuses and modes for the files under `source`."""
    proposed: dict[str, dict[str, Any]] = {}
    matches = _match_series(source, scratch)
    for feed in FEEDS:
        candidates = [match for match in matches if match.feed.name == feed]
        if candidates := [match for match in candidates if match.is_named] or candidates:
            proposed[feed] = _merge_matches(candidates)
    if not proposed:
        names = [file.path.name for file in list_visible_files([source], Feeds())]
        raise DataError(
            f"No file there has the name or the columns of a feed. Its files are: "
            f"{', '.join(names)[:300] or 'none'}. Map yours by hand, as docs/feeds.md shows."
        )

    settings = Settings(feeds=Feeds(**proposed))
    plan = plan_all_files([source], workspace, settings, DigestCache(workspace), scratch)
    mode_reasons = {}
    unknown_statuses = {}
    samples: list[PendingFile] = []
    for feed, values in proposed.items():
        feed_settings = settings.feeds.get_feed(feed)
        pending = {p.source.file: p for p in plan.pending if p.source.feed == feed}
        deliveries = [
            [pending[name] for name in d.names] for d in group_deliveries([*pending], feed_settings)
        ]
        samples += {
            get_series(p.source.file): p for delivery in deliveries for p in delivery
        }.values()
        rows = [_read_rows(delivery, feed_settings, scratch) for delivery in deliveries[-2:]]
        values["mode"], mode_reasons[feed] = _propose_mode(FEEDS[feed], [*pending], rows)
        statuses, unknown_statuses[feed] = _propose_statuses(FEEDS[feed], rows)
        values |= {"statuses": statuses} if statuses else {}
    staged = stage_files(samples, workspace, Settings(feeds=Feeds(**proposed)), scratch)
    results = [result for file in staged for result in file.results] + plan.skipped
    return Proposal(proposed, mode_reasons, results, unknown_statuses)


def _match_series(source: Input, scratch: Path) -> list[_Match]:
    """Return the best feed for each series of files and each sheet, judged by the last file."""
    listing = list_visible_files([source], Feeds(), scratch)
    named_files = (
        [] if None in listing.values() else discover_files([source], Feeds(), scratch).files
    )
    named_feeds = {part.location: file.feed for file in named_files for part in file.parts}
    paths = {file: path or PurePath(file.path.name) for file, path in listing.items()}
    series = {
        _build_pattern(path): file for file, path in paths.items() if may_hold_rows(path.name)
    }
    matches = []
    for pattern, location in series.items():
        path = paths[location]
        partition_keys = [name.partition("=")[0] for name in path.parts[:-1] if "=" in name]
        is_standard = location in named_feeds
        by_header: dict[tuple[str, ...], list[_Match]] = {}
        for feed in [named_feeds[location]] if is_standard else FEEDS.values():
            header = _read_header(location, Feeds().get_feed(feed.name)) + partition_keys
            expression = _SYNONYMS["files"].get(feed.name, feed.name)
            is_named = is_standard or bool(re.search(expression, _fold(str(path.with_suffix("")))))
            columns = _match_columns(feed, header, is_named)
            match = _Match(feed, "" if is_standard else pattern, header, is_named, columns)
            by_header.setdefault(tuple(header), []).extend([match] * match.is_plausible)
        for candidates in filter(None, by_header.values()):
            matches.append(max(candidates, key=lambda m: (len(m.columns) + m.is_named, m.is_named)))
    return matches


def _build_pattern(path: PurePath) -> str:
    """Return a pattern for the file's name in later deliveries, else for its directory's."""
    for name in reversed(strip_partitions(path).split("/")):
        stem = get_series(glob.escape(name)).rstrip("*-_. ")
        first_word = re.split(r"[\W\d_]", stem)[0]
        if re.search("|".join(_SYNONYMS["files"].values()), _fold(first_word)):
            others = re.search("|".join(_SYNONYMS["files"].values()), stem.removeprefix(first_word))
            return f"{stem if others else first_word}*"
        if re.search(r"[^\W\d_]{3}", stem) and not re.match(r"[\W\d_]*(?:part|data|\w+=)", stem):
            return f"{stem}*"
    return f"{get_series(path.name).rstrip('*')}*"


def _read_header(location: Location, settings: FeedSettings) -> list[str]:
    """Return the names of the columns that hold values, and none if the file is unreadable."""
    mapping = ColumnMapping(settings.feed)
    try:
        return list_leaf_names(read_header(location.fetch_path(), mapping, settings))
    except DataError:
        return []


def _fold(name: str) -> str:
    """Return `name` as synonyms.toml expects it."""
    return normalize_header(unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode())


def _find_name(column: str, header: Sequence[str], section: str = "columns") -> str | None:
    """Return the name in `header` that best fits the synonyms of `column`."""
    for expression in _SYNONYMS[section].get(column, ()):
        pattern = re.compile(expression.replace("<id>", _SYNONYMS["id"]))
        for name in header:
            words = re.sub(r"\(.*\)", "", name)
            if any(pattern.fullmatch(_fold(part)) for part in (words, words.partition(".")[2])):
                return name
    return None


def _match_columns(feed: Feed, header: Sequence[str], is_named: bool) -> dict[str, str]:
    """Return the file's name for each column. A file that is named as the feed gets more trust."""
    columns = {column: name for name in header if (column := ColumnMapping(feed).find_column(name))}
    sections = {"columns": [*feed.columns], "weak_columns": feed.key if is_named else ()}
    for section, candidates in sections.items():
        for column in candidates:
            unused = [name for name in header if name not in columns.values()]
            if column not in columns and (name := _find_name(column, unused, section)):
                columns[column] = name
    return columns


def _merge_matches(matches: Sequence[_Match]) -> dict[str, Any]:
    """Return the settings `files` and `columns` that cover all series of one feed."""
    feed = matches[0].feed
    columns = {}
    for column in feed.columns:
        names = [match.columns.get(column, "") for match in matches]
        aliases = [
            name
            for name in dict.fromkeys(names)
            if ColumnMapping(feed).find_column(name) != column and name
        ]
        if aliases and "" in names and column not in feed.required:
            aliases += [*dict.fromkeys(name for name in names if name and name not in aliases), ""]
        if aliases:
            columns[column] = aliases if aliases[1:] else aliases[0]
    patterns = [*dict.fromkeys(match.pattern for match in matches if match.pattern)]
    return {name: value for name, value in (("files", patterns), ("columns", columns)) if value}


def _read_rows(
    delivery: Sequence[PendingFile], settings: FeedSettings, scratch: Path
) -> pd.DataFrame:
    """Return the raw rows of a delivery, which are none for events or for an unreadable file."""
    if settings.feed.storage == "events":
        return pd.DataFrame()
    try:
        chunks = (chunk for p in delivery for chunk in read_chunks(p.file, settings, scratch))
        return pd.concat([chunk.rows.astype("str") for chunk in chunks])
    except DataError:
        return pd.DataFrame()


def _propose_mode(
    feed: Feed, names: Collection[str], rows: list[pd.DataFrame]
) -> tuple[str | None, str]:
    """Return a mode and the reason for it. `rows` are those of the last two deliveries."""
    if feed.storage == "events":
        return "merge", "Events are only added, and repeated ones are stored once."
    if feed.default_mode == "merge":
        return "merge", 'What a file lacks stays. "snapshot" would remove it.'
    if any(_CHANGE_WORDS.search(PurePath(name).name.lower()) for name in names):
        return "merge", "The names of the files suggest that they hold changes."
    identity = [name for name in feed.required if all(name in frame for frame in rows)]
    if len(rows) == 2 and identity:
        old, new = ({*frame[identity].fillna("").itertuples(index=False)} for frame in rows)
        overlap = len(old & new) / max(1, len(old))
        reason = f"The last delivery repeats {overlap:.0%} of the one before."
        if overlap < _MIN_SNAPSHOT_OVERLAP:
            return "merge", reason
        return "snapshot", f'{reason} If it covers only a recent period, use "merge".'
    if feed.default_mode:
        return feed.default_mode, 'What a catalogue lacks goes off sale. "merge" would keep it.'
    return None, "One delivery cannot show the mode. Unset, an ambiguous delivery is refused."


def _propose_statuses(feed: Feed, rows: list[pd.DataFrame]) -> tuple[dict[str, str], list[str]]:
    """Return the meanings of the statuses that are not built in, and those that have none."""
    known = {normalize_header(spelling) for group in feed.statuses.values() for spelling in group}
    columns = [
        frame[name] for frame in rows for name in feed.get_columns("status") if name in frame
    ]
    spellings = dict.fromkeys(
        value.strip() for column in columns for value in column.dropna().unique()
    )
    meanings = {}
    unknown = []
    for spelling in islice(
        (s for s in spellings if s and normalize_header(s) not in known), _MAX_STATUSES
    ):
        key = _fold(spelling)
        if matches := [
            s for s in feed.statuses if re.fullmatch(_SYNONYMS["statuses"].get(s, s), key)
        ]:
            meanings[spelling] = matches[0]
        else:
            unknown.append(spelling)
    return meanings, unknown


def _format_setting(name: str, value: Any) -> list[str]:
    """Return TOML lines. A table has a dotted key for each entry, so that one can be added."""
    if not isinstance(value, dict):
        return [tomlkit.dumps({name: value}).strip()]
    return [f"{name}.{line}" for line in tomlkit.dumps(value).splitlines()]
