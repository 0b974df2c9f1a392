"""Finds the files under the inputs, and the feed of each."""

import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath
from urllib.parse import unquote

from tripmix.errors import UsageError
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.deliveries import PART_NUMBER, get_natural_key, strip_partitions
from tripmix.ingest.feeds import FEEDS, Feed
from tripmix.ingest.readers.formats import has_data_suffix, is_workbook_name
from tripmix.ingest.source_errors import EmptyPrefixError
from tripmix.ingest.sources import Input, LocalFile, Location, is_hidden, list_files
from tripmix.ingest.urls import redact_url
from tripmix.settings.feeds import Feeds

log = logging.getLogger(__name__)

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_TRANSACTION_LOGS = ("_delta_log", ".hoodie")
_DIRECTORY_SUFFIX = re.compile(r"\.(?:parquet|pq|csv|jsonl?)$")
_NON_DATA_NAME = re.compile(r"(?i).*\.[a-z][a-z0-9]{1,9}|readme|license|.*manifest")

NAMING_RULE = (
    "A feed is a CSV, Parquet, JSON or workbook file whose name starts with, or whose directory is "
    f"called, {', '.join(FEEDS)}. For names of your own, `tripmix init --from DIR` proposes the "
    "settings."
)


@dataclass(frozen=True)
class Part:
    location: Location
    partition: dict[str, str] = field(default_factory=dict)
    """The columns that come from `directories` such as market=DE."""
    directories: tuple[str, ...] = ()

    @property
    def is_numbered(self) -> bool:
        return bool(PART_NUMBER.search(self.location.path.name.lower()))


@dataclass(frozen=True)
class FeedFile:
    """One file or, in a feed whose rows come in groups, all numbered parts of one table."""

    feed: Feed
    parts: list[Part]

    @property
    def path(self) -> PurePath:
        return self.parts[0].location.path

    @property
    def is_local(self) -> bool:
        return all(isinstance(part.location, LocalFile) for part in self.parts)

    def get_part_name(self, part: Part) -> str:
        """Return what distinguishes `part` from the others. It is empty if there are none."""
        return str(part.location.path.relative_to(self._directory)) if self.parts[1:] else ""

    def get_name(self, root: Path) -> str:
        """Return the name in the load log of the workspace at `root`."""
        name = self.parts[0].location.get_name(root)
        if not self.parts[1:]:
            return name
        pattern = PART_NUMBER.sub("*", self.path.name.lower())
        return name.removesuffix(self.get_part_name(self.parts[0])) + pattern

    def get_signature(self) -> str:
        return str([(part.location.get_signature(), part.partition) for part in self.parts])

    def is_signature_stable(self) -> bool:
        return all(part.location.is_signature_stable() for part in self.parts)

    @cached_property
    def _directory(self) -> str:
        return os.path.commonpath([part.location.path for part in self.parts])


@dataclass(frozen=True)
class Discovery:
    files: list[FeedFile]
    """Ordered by feed, and within a feed by name."""
    unmatched: list[Location]


def discover_files(
    inputs: Sequence[Input], settings: Feeds, scratch: Path | None = None
) -> Discovery:
    """Raises `UsageError` if an input does not exist, or is a file that fits no feed."""
    files: dict[object, FeedFile] = {}
    unmatched = []
    for location, relative_path in list_visible_files(inputs, settings, scratch).items():
        directories = _list_directories(location.path, relative_path)
        feeds = _match_feeds(location.path.name, directories, settings)
        for feed in feeds:
            options = settings.get_feed(feed.name)
            pattern = PART_NUMBER.sub("*", location.path.name.lower())
            table = (
                (strip_partitions(location.path.parent), pattern) if feed.is_grouped else location
            )
            partition = parse_partition(directories, feed, options.columns, options.query)
            part = Part(location, partition, directories)
            files.setdefault((feed.name, table), FeedFile(feed, [])).parts.append(part)
        if not feeds and relative_path is None:
            raise UsageError(f"{location.get_name(Path.cwd())} fits no feed. {NAMING_RULE}")
        if not feeds:
            unmatched.append(location)
    ordered = [file for feed in FEEDS.values() for file in files.values() if file.feed is feed]
    return Discovery(ordered, unmatched)


def list_visible_files(
    inputs: Sequence[Input], settings: Feeds, scratch: Path | None = None
) -> dict[Location, PurePath | None]:
    """As `list_files` for all inputs, in the order of names, without hidden and ignored files."""

    def is_skipped(path: PurePath) -> bool:
        return any(map(is_hidden, path.parts)) or bool(_find_match(path.parts, settings.ignore))

    files = {}
    for source in inputs:
        try:
            listing = list_files(source, is_skipped, scratch)
        except EmptyPrefixError:
            if source not in settings.inputs:
                raise
            log.warning("%s in feeds.inputs holds no objects.", redact_url(source))
            continue
        for location, relative_path in listing.items():
            names = relative_path.parts if relative_path else ()
            if set(names) & set(_TRANSACTION_LOGS):
                raise UsageError(
                    f"{redact_url(source)} holds a Delta or Hudi table, whose files include "
                    "deleted rows. Export it as plain Parquet."
                )
            if not relative_path or not is_skipped(relative_path):
                files[location] = relative_path

    def get_order(location: Location) -> tuple[list[str], list[str]]:
        relative_path = files[location] or location.path.name
        return get_natural_key(relative_path), get_natural_key(location.path)

    return {location: files[location] for location in sorted(files, key=get_order)}


def may_hold_rows(name: str) -> bool:
    """Whether a file name has the suffix of a data format, or none, as Athena's files do."""
    return has_data_suffix(PurePath(name)) or not _NON_DATA_NAME.fullmatch(name)


def parse_partition(
    directories: Sequence[str], feed: Feed, aliases: dict[str, list[str]], query: str | None
) -> dict[str, str]:
    """Return the columns that directories such as market=DE supply: all, if there is a query."""
    mapping = ColumnMapping(feed, aliases)
    pairs = (directory.split("=", 1) for directory in directories if "=" in directory)
    return {
        column: "" if value == _HIVE_NULL else unquote(value)
        for key, value in pairs
        if (column := key if query else mapping.find_column(key))
    }


def _list_directories(path: PurePath, relative_path: PurePath | None) -> tuple[str, ...]:
    """Return the directories below the input, and those above it up to the first plain one."""
    depth = len(relative_path.parts) if relative_path else 1
    while depth < len(path.parts) and "=" in path.parts[-depth - 1]:
        depth += 1
    return path.parts[-depth - 1 : -1]


def _match_feeds(name: str, directories: Sequence[str], settings: Feeds) -> list[Feed]:
    """Match by the user's patterns, else by the file's name, else by its nearest directory.

    A file has one feed, except that a workbook may have a sheet for each feed that matches it.
    """
    feeds = [feed for feed in FEEDS if may_hold_rows(name) or settings.get_feed(feed).format]
    depths = {
        feed: depth
        for feed in feeds
        if (depth := _find_match([*directories, name], settings.get_feed(feed).files))
    }
    matches = sorted(depths, key=lambda feed: -depths[feed])
    if matches and is_workbook_name(name):
        return [FEEDS[feed] for feed in matches if depths[feed] == depths[matches[0]]]
    matches += [feed for feed in feeds if name.lower().startswith(feed)]
    stems = (_DIRECTORY_SUFFIX.sub("", directory.lower()) for directory in reversed(directories))
    matches += [stem for stem in stems if stem in feeds]
    return [FEEDS[feed] for feed in matches[:1]]


def _find_match(names: Sequence[str], patterns: Sequence[str]) -> int:
    """Return the length of the longest prefix of a path that a pattern matches, or 0."""
    for length in range(len(names) if patterns else 0, 0, -1):
        path = PurePath(*map(_fold_name, names[:length]))
        if any(path.match(_fold_name(pattern)) for pattern in patterns):
            return length
    return 0


def _fold_name(name: str) -> str:
    """macOS writes the ä of a file name as two characters, and a keyboard as one."""
    return unicodedata.normalize("NFC", name.lower())
