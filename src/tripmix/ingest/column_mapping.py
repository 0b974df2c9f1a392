"""Matches the columns of a file to the columns of a feed."""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher, get_close_matches

from tripmix.errors import DataError
from tripmix.ingest import limits
from tripmix.ingest.feeds import Feed
from tripmix.ingest.parsing.currencies import get_currency_code, is_currency

MAX_HEADER_ROW = 50
LIST_COLUMN_ADVICE = (
    "Itineraries have a row for each landscape. A file with all of a package's landscapes in one "
    "cell is the feed packages, and that cell is its column landscape_ids."
)
_PRICE_HEADER = re.compile(r"price[\s_]*(?:in )?[(\[]?([^\s\d)\]]{1,4})[)\]]?")
_MIN_SIMILARITY = 0.7


@dataclass(frozen=True)
class ColumnMapping:
    """The columns of a feed, under their standard names and those in `feeds.<feed>.columns`."""

    feed: Feed
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def find_indices(self, header: Sequence[str]) -> dict[str, int]:
        """Return the index in `header` of each column that it has.

        The aliases are tried in order before the standard name. An empty alias ends the search.
        """
        limits.require_at_most(len(header), limits.MAX_COLUMNS, "it has {} columns")
        keys = [normalize_header(cell) for cell in header]
        aliased = {normalize_header(name) for names in self.aliases.values() for name in names}
        indices = {}
        for column in self.feed.columns:
            names = [*map(normalize_header, self.aliases.get(column, ()))]
            names += {normalize_header(column)} - aliased
            name = next((name for name in names if not name or name in keys), None)
            matches = [index for index, key in enumerate(keys) if key and key == name]
            if column == "price" and name is None:
                matches = [index for index, cell in enumerate(header) if find_header_currency(cell)]
            if len(matches) > 1:
                raise DataError(
                    f"two columns are called {column} ({header[matches[0]]!r} and "
                    f"{header[matches[1]]!r}). Remove or rename one."
                )
            if matches:
                indices[column] = matches[0]
        return indices

    def find_column(self, name: str) -> str | None:
        return next(iter(self.find_indices([name])), None)

    def count_matches(self, cells: Sequence[str]) -> int:
        """Return the number of `cells` that name a column."""
        aliases = (name for names in self.aliases.values() for name in names)
        known = {*map(normalize_header, [*self.feed.columns, *aliases])} - {""}
        return len(known & {*map(normalize_header, cells)})

    def score_header(self, cells: Sequence[str]) -> tuple[int, int]:
        """Rank a row as a header by the columns that it names, then by its non-empty cells."""
        match_count = self.count_matches(cells[: limits.MAX_COLUMNS])
        return match_count, sum(bool(cell.strip()) for cell in cells) if match_count < 2 else 0

    def find_missing(self, present: Collection[str]) -> list[str]:
        """Return the absent columns that are required, or mapped with no empty alias."""
        return [
            column
            for column in self.feed.columns
            if column not in present
            and (column in self.feed.required or "" not in (self.aliases.get(column) or [""]))
        ]

    def build_missing_column_error(
        self, header: Sequence[str], missing: Sequence[str]
    ) -> DataError:
        """Return an error that lists the file's columns and the settings that would map them."""
        names = [name.strip() for name in header if name.strip()]
        section = f"[feeds.{self.feed.name}.columns]"
        if not names:
            return DataError(f"it is empty. It needs at least the header {','.join(missing)}.")
        has_numbers = any(re.search(r"\d.*\d.*\d", name[:200]) for name in names)
        if has_numbers and not self.count_matches(names):
            # The cells may be personal data, and this message goes into logs and reports.
            return DataError(
                f"none of its first {MAX_HEADER_ROW} rows is a header with {', '.join(missing)}. "
                f"Add one, or map your names under {section} in tripmix.toml."
            )
        used = {header[index].strip() for index in self.find_indices(header).values()}
        unused = {normalize_header(name): name for name in names if name not in used}
        lines = [section]
        for column in missing:
            aliases = self.aliases.get(column, [])
            expected = normalize_header(aliases[0] if aliases else column)
            matches = get_close_matches(expected, unused, 1, _MIN_SIMILARITY)
            name = unused.pop(matches[0]) if matches else "your column"
            lines.append(f"{column} = {format_toml([*aliases, name] if aliases else name)}")
        described = [" or ".join(self.aliases.get(column) or [column]) for column in missing]
        advice = [
            f"it has no column {' or '.join(described)}. Its columns are {', '.join(names)[:600]}.",
            f"To compute a column or to read a nested list, set feeds.{self.feed.name}.query.",
        ]
        if self.feed.name == "itineraries":
            advice.append(LIST_COLUMN_ADVICE)
        if optional := [column for column in missing if column not in self.feed.required]:
            aliases = format_toml([*self.aliases[optional[0]], ""])
            lines.append(f"# Or, only if files may really lack it: {optional[0]} = {aliases}")
        advice.append("If yours has another name, add to the workspace's tripmix.toml:")
        return DataError("\n    ".join([" ".join(advice), *lines]))

    def require_no_renamed_column(
        self, header: Sequence[str], earlier_headers: Mapping[tuple[str, ...], str]
    ) -> None:
        """Detect schema drift that would leave an optional column unread.

        Args:
            header: The header of a new file.
            earlier_headers: The feed's earlier headers, each with the name of a file that has it.

        Raises:
            DataError: `header` lacks a column of an earlier one, and has a new column at the same
                index or with a similar name.
        """
        if tuple(header) in earlier_headers:
            return
        indices = self.find_indices(header)
        known = {normalize_header(name) for earlier in earlier_headers for name in earlier} | {""}
        new_indices = [
            index
            for index, name in enumerate(header)
            if normalize_header(name) not in known and index not in indices.values()
        ]
        for earlier, file in reversed(list(earlier_headers.items())):
            renamed = {
                column: (name.strip(), header[new_index].strip())
                for index, name in enumerate(earlier)
                if (column := self.find_column(name)) and column not in indices
                for new_index in new_indices
                if (new_index, len(header)) == (index, len(earlier))
                or _are_similar(name, header[new_index])
            }
            if renamed := {c: n for c, n in renamed.items() if "" not in self.aliases.get(c, ())}:
                raise self._build_renamed_column_error(renamed, file)

    def _build_renamed_column_error(
        self, renamed: Mapping[str, tuple[str, str]], file: str
    ) -> DataError:
        lines = [
            f"{column} = {format_toml([*self.aliases.get(column, [old]), new])}"
            for column, (old, new) in renamed.items()
        ]
        old, new = (" and ".join(names) for names in zip(*renamed.values(), strict=True))
        return DataError(
            f"it lacks {old}, which {file} has, and has {new} instead. If that is a new name, set "
            f"under [feeds.{self.feed.name}.columns] in tripmix.toml:\n    "
            + "\n    ".join(lines)
            + '\n  If it is not, put "" in place of the new name: files may then lack the column.'
        )


def format_toml(value: str | Sequence[str]) -> str:
    return json.dumps(value, ensure_ascii=False)


def list_leaf_names(header: Sequence[str]) -> list[str]:
    """Return the non-empty names, except those of objects whose fields have their own."""
    parents = {name.rpartition(".")[0] for name in header if re.search(r"\w\.\w", name)}
    return [name for name in header if name.strip() and name not in parents]


def find_header_currency(name: str) -> str | None:
    """Return the currency in a column name such as `Price (€)` or `price_eur`."""
    match = _PRICE_HEADER.fullmatch(name.strip().lower())
    return get_currency_code(match[1]) if match and is_currency(match[1]) else None


def normalize_header(name: str) -> str:
    """Return a key that ignores letter case, spacing and punctuation."""
    folded = unicodedata.normalize("NFKC", name[:200]).casefold()
    return "".join(filter(str.isalnum, folded)) or folded.strip()


def _are_similar(old_name: str, new_name: str) -> bool:
    old = normalize_header(old_name)
    new = normalize_header(new_name)
    return old in new or SequenceMatcher(None, old, new).ratio() >= _MIN_SIMILARITY
