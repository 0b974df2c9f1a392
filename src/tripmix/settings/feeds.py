"""The settings that say where the feeds are, how to read them and what a delivery means."""

import codecs
import io
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    create_model,
    model_validator,
)

from tripmix.errors import did_you_mean
from tripmix.ingest.feeds import FEEDS, ColumnType, Feed, Mode
from tripmix.settings.section import Section, Share, Zone

# The Windows encodings of these names have more characters than Python's codecs of the same names.
_WINDOWS_SUPERSETS = {
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
}
# Letter case matters: NA is Namibia, and Nan is a province of Thailand.
DEFAULT_PLACEHOLDERS = (
    *("null", "undefined", "None", "nan", "NaN", "<NA>", "N/A", "n/a", "-"),
    *("(not set)", "(not provided)", "(none)", "(null)", "[object Object]"),
)
INHERITED_STATUS = "inherited"
"""A value of `statuses` for the empty status: the row has the status of its booking."""


def _validate_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding such as 'cp1252' or 'shift_jis'") from None
    return _WINDOWS_SUPERSETS.get(codecs.lookup(name).name, name)


def _wrap_in_list(names: Any) -> Any:
    return names if isinstance(names, list) else [names]


Encoding = Annotated[str, AfterValidator(_validate_encoding)]
Names = Annotated[list[str], BeforeValidator(_wrap_in_list)]
Patterns = Annotated[list[Annotated[str, Field(pattern=r"[^./]")]], BeforeValidator(_wrap_in_list)]
CurrencyCode = Annotated[str, AfterValidator(str.upper)]

# These settings apply only to a feed that has a column of one of the types.
_REQUIRED_COLUMN_TYPES: dict[str, tuple[ColumnType, ...]] = {
    "timezone": ("time",),
    "date_order": ("date", "date bound", "time"),
    "decimal": ("price", "list price"),
    "statuses": ("status",),
    "list_separator": ("list",),
}


class FeedSettings(Section):
    """The settings of one feed. `Feeds` has a subclass for each declared feed."""

    feed: ClassVar[Feed]

    files: Patterns = Field(
        default=[],
        description="Patterns of further file or directory names that belong to this feed",
        examples=[["your-name*"]],
    )
    mode: Mode | None = Field(
        default=None,
        description='"snapshot": each delivery is the whole table. "merge": it holds changes. '
        "Unset: a delivery that could be either is refused",
        examples=["merge"],
    )
    columns: dict[str, Names] = Field(
        default={},
        description='Your names for its columns, such as { package_id = "Tour code" }',
    )
    query: str | None = Field(
        default=None,
        min_length=1,
        description="A DuckDB select over the raw rows, which are the table `source`",
        examples=["select * from source"],
    )
    format: Literal["csv", "json", "parquet", "workbook"] | None = Field(
        default=None,
        description="The format of its files, whatever their suffix. Unset: detected",
        examples=["csv"],
    )
    sheets: Names = Field(
        default=[],
        description="The sheets to read, where several sheets of a workbook have its columns",
        examples=[["2024", "2025"]],
    )
    encoding: Encoding | None = Field(
        default=None,
        description="The encoding of its text files. Unset: detected",
        examples=["cp1252"],
    )
    timezone: Zone | None = Field(
        default=None,
        description="The time zone of times with no offset. Unset: the workspace's",
        examples=["Europe/Berlin"],
    )
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None,
        description="How to read 01/02/03: dmy, mdy or ymd. Unset: inferred for each file",
        examples=["dmy"],
    )
    decimal: Literal[".", ","] | None = Field(
        default=None,
        description="The decimal mark of prices. Unset: inferred for each file",
        examples=[","],
    )
    statuses: dict[str, str] = Field(
        default={}, description="The meaning of statuses that are not built in"
    )
    list_separator: str | None = Field(
        default=None,
        min_length=1,
        description="The separator of ids in a list column. Unset: inferred for each file",
        examples=["|"],
    )
    placeholders: dict[str, Names] = Field(
        default={},
        description='By column, the values that are no id, such as { tourist_id = ["0"] }. '
        "Other columns have the defaults: null, undefined, (not set) and the like",
    )
    max_bad_share: Share = Field(
        default=0.02, description="A file is refused when more than this share of its rows is bad"
    )
    max_bad_rows: int = Field(default=5, ge=0, description="... and more than this many rows")
    max_shrink: Share = Field(
        default=0.5,
        description="A snapshot that removes this share of the table is refused; 1 accepts any "
        "but an empty one",
    )
    max_person_share: Share = Field(
        default=0.2,
        description="A file is refused when one tourist has more than this share of its trips, "
        "beside over 100 other tourists",
    )

    @classmethod
    def is_applicable(cls, name: str) -> bool:
        if name == "max_person_share":
            return cls.feed.storage == "bookings"
        column_types = _REQUIRED_COLUMN_TYPES.get(name)
        return not column_types or bool(cls.feed.get_columns(*column_types))

    def resolve_mode(self) -> Mode | None:
        return self.mode or self.feed.default_mode

    def get_placeholders(self, column: str) -> list[str]:
        return self.placeholders.get(column, list(DEFAULT_PLACEHOLDERS))

    @model_validator(mode="before")
    @classmethod
    def _migrate_in_parts(cls, values: Any) -> Any:
        """Stored settings files may have `in_parts`, which `mode` has replaced."""
        if not isinstance(values, dict) or "in_parts" not in values:
            return values
        values = dict(values)
        is_merged = str(values.pop("in_parts")).lower() in ("true", "1", "yes", "on")
        return {"mode": "merge"} | values if is_merged else values

    @model_validator(mode="after")
    def _validate_against_feed(self) -> Self:
        feed = self.feed
        for name in self.model_fields_set:
            is_default = getattr(self, name) == type(self).model_fields[name].default
            if not is_default and not self.is_applicable(name):
                raise ValueError(f"{name} does not apply to {feed.name}")
        for name in ("columns", "placeholders"):
            for column in getattr(self, name).keys() - feed.columns.keys():
                raise ValueError(
                    f"in {name}, {column} is not one of {', '.join(feed.columns)}."
                    f"{did_you_mean(column, feed.columns)} The feed's column goes on the left"
                )
        spellings = {spelling for group in feed.statuses.values() for spelling in group}
        for spelling, status in self.statuses.items():
            if status not in spellings and (spelling, status) != ("", INHERITED_STATUS):
                expected = " or ".join(map(repr, feed.statuses))
                raise ValueError(f"in statuses, {spelling!r} must be {expected}, not {status!r}")
        return self


class _SharedFeedSettings(Section):
    inputs: Names = Field(
        default=[],
        description="Directories, files or URLs that are loaded beside the inbox. A relative path "
        "starts at the workspace",
        examples=[["/srv/exports", "s3://bucket/feeds"]],
        repr=False,  # a URL may hold credentials
    )
    ignore: Patterns = Field(
        default=[],
        description="Patterns of file or directory names that are skipped without a warning",
        examples=[["*.pdf", "drafts"]],
    )
    rates: dict[CurrencyCode, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(
        default={},
        description="What each currency is worth in yours, if prices are in several",
        examples=[{"EUR": 1, "USD": 0.9}],
    )

    def get_feed(self, name: str) -> FeedSettings:
        return getattr(self, name)


def _create_feed_field(feed: Feed) -> tuple[type[FeedSettings], FeedSettings]:
    example = dict(zip(("pending", "no show"), feed.statuses, strict=False))
    description = FeedSettings.model_fields["statuses"].description
    model = create_model(
        f"{feed.name.title()}Settings",
        __base__=FeedSettings,
        statuses=(dict[str, str], Field(default={}, description=description, examples=[example])),
    )
    model.feed = feed
    globals()[model.__name__] = model  # a backfill pickles the settings for its workers
    return model, model()


_FEED_FIELDS: dict[str, Any] = {name: _create_feed_field(feed) for name, feed in FEEDS.items()}


class Feeds(create_model("_Feeds", __base__=_SharedFeedSettings, **_FEED_FIELDS)):  # type: ignore[misc]
    """The section [feeds], with a subsection for each declared feed."""
