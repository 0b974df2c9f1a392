"""What an ingest did with each file. The field names are the keys of `--json`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from tripmix.errors import DataError, did_you_mean
from tripmix.ingest.feeds import FEEDS
from tripmix.warehouse.load_log import RowCounts

Status = Literal[
    "valid",
    "loaded",
    "already loaded",
    "superseded",
    "refused",
    "refused earlier",
    "not a feed",
    "unloaded earlier",
    "still being written",
]


@dataclass(frozen=True)
class Problem:
    """The rows of a file that break one rule."""

    reason: str
    rows: int
    lines: list[int]
    """The first few."""

    def __str__(self) -> str:
        lines = ", ".join(map(str, self.lines))
        more = f" and {self.rows - len(self.lines):,} more" if self.rows > len(self.lines) else ""
        return f"{'line' if self.rows == 1 else 'lines'} {lines}{more}: {self.reason}"


@dataclass(frozen=True)
class FileResult:
    file: str
    feed: str | None
    status: Status
    counts: RowCounts = field(default_factory=RowCounts)
    problems: list[Problem] = field(default_factory=list)
    refusal: str | None = None
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        if self.refusal:
            return f"{self.file}: {self.status}: {self.refusal}"
        if self.status == "not a feed":
            hint = did_you_mean(Path(self.file).stem, FEEDS, cutoff=0.75)
            hint = hint or " If it is one, set feeds.<feed>.files; if not, feeds.ignore."
            return f"{self.file}: skipped, since it is not named as a feed.{hint}"
        if self.status not in ("valid", "loaded"):
            return "\n  ".join([f"{self.file}: {self.status}", *self.notes])
        counts = self.counts
        shares = {
            "clean" if self.status == "valid" else "loaded": counts.loaded,
            "duplicate": counts.duplicate,
            "skipped": counts.skipped,
            "quarantined": counts.quarantined,
        }
        listed = ", ".join(f"{count:,} {name}" for name, count in shares.items() if count)
        summary = f"{self.file}: {counts.read:,} rows" + (f" ({listed})" if listed else "")
        summary += f", read as {self.encoding}" if self.encoding else ""
        if counts.added is not None:
            summary += (
                f"; stored rows: {counts.added:,} added, {counts.changed:,} changed, "
                f"{counts.removed:,} removed"
            )
        return "\n  ".join([summary, *map(str, self.problems), *self.notes])


def merge_repeated_refusals(results: list[FileResult]) -> list[FileResult]:
    """Return one result for all files with the same refusal, such as a year of daily files."""
    groups: dict[object, list[FileResult]] = {}
    for index, result in enumerate(results):
        key = (result.status, result.refusal) if result.refusal else index
        groups.setdefault(key, []).append(result)
    return [
        replace(first, file=f"{first.file} (and {len(others):,} more)") if others else first
        for first, *others in groups.values()
    ]


def raise_refusals(results: list[FileResult]) -> None:
    """Raise `DataError` if a file was refused for the first time."""
    refused = merge_repeated_refusals([result for result in results if result.status == "refused"])
    if not refused:
        return
    lines = [f"{result.file} was refused: {result.refusal}" for result in refused]
    if any(result.status == "loaded" for result in results):
        lines.append("The other files were loaded, and the last release is unchanged.")
    else:
        lines.append("Nothing was loaded: the clean data and the last release are unchanged.")
    lines.append(
        "Correct the file or the settings and run again. While both are unchanged, later runs "
        "skip the file."
    )
    raise DataError("\n".join(lines))
