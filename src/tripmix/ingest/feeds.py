"""The declaration of each feed. Settings, loading, staleness, erasure and status read it.

A new feed needs an entry here, a suite in data_contracts/feeds and a migration for its tables.
"""

from dataclasses import dataclass, field
from typing import Literal

ColumnType = Literal[
    "id",
    "optional id",  # as "id", but NA, None and "-" also mean that there is none
    "text",
    "count",
    "list",
    "date",
    "date bound",  # as "date", but a date before 1971 means that there is no bound
    "time",
    "price",
    "list price",  # as "price", but words such as "on request" mean that there is none
    "currency",
    "status",
]
Mode = Literal["snapshot", "merge"]
Storage = Literal["events", "versions", "bookings"]
"""How rows are stored. Events are immutable and are deduplicated. A version replaces the earlier
rows of its key. Bookings are versioned traveller by traveller."""


@dataclass(frozen=True)
class NestedFeed:
    """Rows of another feed that arrive in a column of this one."""

    column: str
    feed: str
    is_fallback: bool = False
    """If true, its rows never override rows from a file of that feed."""


@dataclass(frozen=True)
class DistinctLimit:
    """The maximum number of distinct values in a column."""

    column: str
    entity: str
    max_count: int


@dataclass(frozen=True)
class Feed:
    name: str
    columns: dict[str, ColumnType]
    required: tuple[str, ...]
    storage: Storage
    key: tuple[str, ...]
    """The columns that identify an entity. An event is identified by all of its columns, and
    `key` names those that are never empty."""
    is_grouped: bool = False
    """Whether several rows can share a key. They are then quarantined together."""
    person_column: str | None = None
    event_time: str | None = None
    """The column that dates an event. A feed that has one is checked for freshness."""
    default_mode: Mode | None = "merge"
    """None merges, except that a file may restate a group, and refuses an ambiguous delivery."""
    statuses: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The built-in spellings of each status. An empty cell has the first status."""
    case_insensitive: tuple[str, ...] = ()
    """The columns whose letter case does not distinguish two events."""
    nested: NestedFeed | None = None
    max_rows: int = 10_000_000
    """The maximum number of rows in one file."""
    max_group_size: int | None = None
    distinct_limit: DistinctLimit | None = None

    def get_columns(self, *column_types: ColumnType) -> list[str]:
        """Return the names of the columns that have one of `column_types`."""
        return [name for name, column_type in self.columns.items() if column_type in column_types]

    @property
    def replaces_groups(self) -> bool:
        """Whether the rows of a key replace all of its earlier rows, as an itinerary's do."""
        return self.storage == "versions" and self.is_grouped

    @property
    def stored_columns(self) -> list[str]:
        """The columns of the feed's table, after `load_id`. A time is stored with its basis."""
        nested_column = self.nested.column if self.nested else None
        names = [name for name in self.columns if name != nested_column]
        return names + [f"{name}_basis" for name in self.get_columns("time")]


def _split_spellings(statuses: dict[str, str]) -> dict[str, tuple[str, ...]]:
    return {status: (status, *spellings.split(", ")) for status, spellings in statuses.items()}


LANDSCAPE_LIMIT = DistinctLimit("landscape_id", "landscapes", 500_000)
PACKAGE_LIMIT = DistinctLimit("package_id", "packages", 200_000)
DESTINATION_LIMIT = DistinctLimit("destination", "destinations", 200_000)

_DECLARATIONS = (
    Feed(
        "landscapes",
        {"landscape_id": "id", "area": "text", "name": "text"},
        required=("landscape_id", "area"),
        storage="versions",
        key=("landscape_id",),
        distinct_limit=LANDSCAPE_LIMIT,
    ),
    Feed(
        "packages",
        {
            "package_id": "id",
            "name": "text",
            "price": "list price",
            "currency": "currency",
            "available_from": "date bound",
            "available_to": "date bound",
            "product_id": "optional id",
            "status": "status",
            "updated_at": "time",
            "landscape_ids": "list",
        },
        required=("package_id",),
        storage="versions",
        key=("package_id",),
        default_mode="snapshot",
        statuses=_split_spellings(
            {
                "on sale": "active, live, published, publish, available, bookable, enabled, "
                "online, open, listed, visible, in stock, for sale",
                "off sale": "archived, inactive, draft, unpublished, unavailable, disabled, "
                "offline, closed, unlisted, hidden, retired, discontinued, withdrawn, expired, "
                "suspended, paused, deleted, cancelled, canceled, sold out, out of stock",
            }
        ),
        nested=NestedFeed("landscape_ids", "itineraries"),
        distinct_limit=PACKAGE_LIMIT,
    ),
    Feed(
        "itineraries",
        {"package_id": "id", "landscape_id": "id", "area": "text"},
        required=("package_id", "landscape_id"),
        storage="versions",
        key=("package_id",),
        is_grouped=True,
        nested=NestedFeed("area", "landscapes", is_fallback=True),
        max_group_size=1_000,
        distinct_limit=LANDSCAPE_LIMIT,
    ),
    Feed(
        "bookings",
        {
            "tourist_id": "id",
            "package_id": "id",
            "travel_date": "date",
            "price": "price",
            "currency": "currency",
            "booked_at": "time",
            "booking_id": "optional id",
            "status": "status",
            "updated_at": "time",
        },
        required=("tourist_id", "package_id", "travel_date"),
        storage="bookings",
        key=("booking_id",),
        is_grouped=True,
        person_column="tourist_id",
        event_time="booked_at",
        default_mode=None,
        # "rebooked" is absent on purpose: some systems give it to the booking that was replaced.
        statuses=_split_spellings(
            {
                "live": "active, confirmed, booked, paid, ok, complete, completed, travelled, "
                "traveled, departed, ticketed, issued, reserved, amended, modified, changed",
                "cancelled": "canceled, cancel, cancellation, cxl, cxld, cnl, void, voided, "
                "refunded, deleted",
            }
        ),
        max_rows=30_000_000,
    ),
    Feed(
        "searches",
        {"user_id": "id", "destination": "id", "searched_at": "time", "market": "text"},
        required=("user_id", "destination", "searched_at"),
        storage="events",
        key=("user_id", "destination"),
        person_column="user_id",
        event_time="searched_at",
        case_insensitive=("destination", "market"),
        max_rows=2_000_000_000,
        distinct_limit=DESTINATION_LIMIT,
    ),
)
FEEDS = {feed.name: feed for feed in _DECLARATIONS}
"""The feeds by name, in loading order."""
