"""Size limits that apply to every feed. The limits of one feed are in its declaration."""

from tripmix.errors import DataError
from tripmix.ingest.feeds import DistinctLimit, Feed

MAX_LINE_BYTES = 1 << 20
MAX_COLUMNS = 2_000
MAX_ID_BYTES = 2_000
MAX_BAD_ROWS = 500_000
MAX_TEXT_BYTES = 200 << 30
MAX_WORKBOOK_BYTES = 1 << 30
MAX_COMPRESSION_RATIO = 200
"""It applies once a file has decompressed to more than SMALL_FILE_BYTES."""
SMALL_FILE_BYTES = 64 << 20


class LimitExceededError(DataError):
    """The input exceeds a limit. `template` has {} where "more than <limit>" goes."""

    def __init__(self, template: str, limit: int, advice: str = "") -> None:
        super().__init__(template, limit, advice)

    def __str__(self) -> str:
        template, limit, advice = self.args
        return f"{template.format(f'more than {limit:,}')}, which is the limit. {advice}".strip()


def require_at_most(count: int, limit: int, template: str, advice: str = "") -> None:
    """Raise `LimitExceededError` if `count` exceeds `limit`."""
    if count > limit:
        raise LimitExceededError(template, limit, advice)


def require_row_count(row_count: int, feed: Feed) -> None:
    require_at_most(row_count, feed.max_rows, "it has {} rows", "Split it.")


def require_distinct_count(count: int, limit: DistinctLimit, subject: str = "it names") -> None:
    template = f"{subject} {{}} {limit.entity}"
    require_at_most(count, limit.max_count, template, "Is the right column mapped?")


def require_unpacked_size(size: int, compressed_size: int, limit: int) -> None:
    max_size = min(limit, max(SMALL_FILE_BYTES, MAX_COMPRESSION_RATIO * compressed_size))
    require_at_most(size, max_size, "it unpacks to {} bytes", "Unpack or split it yourself.")
