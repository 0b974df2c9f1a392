"""Replaces people's ids in messages, in time linear in the number of ids and the text's length."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

PLACEHOLDER = "(erased)"

_TOKEN = re.compile(r"[^\W_]+")
_CORE = re.compile(r"[^\W_](?:.*[^\W_])?", re.S)
_AMBIGUOUS_ID = re.compile(r"\d{1,5}(?:\.0)?|..?")
_QUOTES = ('"', "'", '\\"', "&quot;", "&#x27;")
_HTML_MARKUP = re.compile(r"(<style.*?</style>|<script.*?</script>|<svg.*?</svg>|<[^>]*>)", re.S)
_MAX_CANDIDATE_TOKENS = 10


class Redactor:
    """Matches whole tokens, with or without Markdown, JSON or HTML escapes.

    An id such as 7 is replaced only where a message cites a cell: between quotes, or before
    "on line". Elsewhere it is a count or a line number.
    """

    def __init__(self, ids: Iterable[str]) -> None:
        spellings = (s for id_ in ids for s in (id_, html.escape(id_), html.escape(id_, False)))
        self._ids = {match[0] for s in spellings if (match := _CORE.search(s.replace("\\", "")))}
        self.matched_ids: set[str] = set()
        tokens = [_TOKEN.findall(id_) for id_ in self._ids]
        self._first_tokens = {id_tokens[0] for id_tokens in tokens}
        self._max_token_count = max(map(len, tokens), default=0)

    def redact_text(self, text: str) -> str:
        if self._first_tokens.isdisjoint(_TOKEN.findall(text)):
            return text
        pieces = []
        position = 0
        for start, end in _list_spans(text, self._max_token_count):
            candidate = text[start:end].replace("\\", "")
            if start >= position and candidate in self._ids:
                is_quoted = text.endswith(_QUOTES, 0, start) and text.startswith(_QUOTES, end)
                is_cell = is_quoted or text.startswith(" on line ", end)
                if is_cell or not _AMBIGUOUS_ID.fullmatch(candidate):
                    pieces += [text[position:start], PLACEHOLDER]
                    position = end
                    self.matched_ids.add(candidate)
        return "".join([*pieces, text[position:]])

    def redact_html(self, page: str) -> str:
        """Redact the text of `page`, and leave its tags, styles and charts."""
        pieces = _HTML_MARKUP.split(page)
        pieces[::2] = map(self.redact_text, pieces[::2])
        return "".join(pieces)

    def redact_json(self, text: str) -> str:
        """Redact the string values of a JSON document, or all of `text` if it is not one."""
        try:
            value = json.loads(text)
        except ValueError:
            return self.redact_text(text)
        redacted = self.redact_value(value)
        return text if redacted == value else json.dumps(redacted)

    def redact_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.redact_value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redact_value(item) for item in value]
        return self.redact_text(value) if isinstance(value, str) else value


def list_candidate_ids(text: str) -> list[str]:
    """Return the substrings of `text` that may be ids, for comparison with hashed ones."""
    return [text[start:end] for start, end in _list_spans(text, _MAX_CANDIDATE_TOKENS)]


def _list_spans(text: str, max_token_count: int) -> Iterator[tuple[int, int]]:
    """Yield the offsets of every run of up to `max_token_count` tokens, longer runs first."""
    tokens = list(_TOKEN.finditer(text))
    for index, first in enumerate(tokens):
        for last in reversed(tokens[index : index + max_token_count]):
            yield first.start(), last.end()
