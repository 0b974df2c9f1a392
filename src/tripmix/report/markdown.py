"""Markdown in which whatever came from a user's data stays text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_MOST_ROWS = 50
_ACTIVE = re.compile(
    r"[\\`*\[\]<>|&~#$]"  # markup wherever it stands
    r"|(?<![^\W_])_|_(?![^\W_])"  # emphasis, unless inside a word
    r"|^[-+=]|(?<=\d)[.)](?= |$)"  # the start of a list
    r"|:(?=//)|(?<=www)\.|@(?=\S*\.[a-z])",  # an address that would become a link
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Section:
    key: str
    """Of the flow artifact."""
    title: str
    summary: str
    """Plain text, with a paragraph a line."""
    blocks: list[str]

    def markdown(self) -> str:
        summary = map(text, self.summary.split("\n"))
        return "\n\n".join([f"## {text(self.title)}", *summary, *self.blocks]) + "\n"


def text(value: object) -> str:
    return _ACTIVE.sub(r"\\\g<0>", " ".join(str(value).split()))


def under(heading: str, blocks: list[str]) -> list[str]:
    """No blocks get no heading."""
    return [f"### {text(heading)}", *blocks] if blocks else []


def bullets(items: Iterable[object]) -> str:
    return "\n".join(f"- {text(item)}" for item in items)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are words, and the others numbers."""
    body = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    lines = [" | ".join(map(text, row)) for row in [header, *body[:_MOST_ROWS]]]
    lines.insert(1, " | ".join([":--"] * left + ["--:"] * (len(header) - left)))
    more = f"\n\n… and {len(body) - _MOST_ROWS:,} more." if len(body) > _MOST_ROWS else ""
    return "\n".join(f"| {line} |" for line in lines) + more
