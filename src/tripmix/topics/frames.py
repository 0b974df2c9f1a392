"""Turns the DataFrames that a user hands to `fit_topics` into a corpus."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tripmix.arrays import Ints, incidence
from tripmix.errors import DataError, UsageError
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.parsing.columns import ColumnParser
from tripmix.seasons import Seasons, find_seasons
from tripmix.settings.feeds import Feeds
from tripmix.settings.schema import SeasonSettings
from tripmix.topics.corpus import Corpus, build_corpus, code_areas


@dataclass(frozen=True)
class LabelledCorpus:
    corpus: Corpus
    tourist_ids: pd.Index
    landscape_ids: pd.Index
    """Of the corpus's words."""
    seasons: Seasons


def read_frames(
    bookings: pd.DataFrame,
    itineraries: pd.DataFrame,
    landscapes: pd.DataFrame | None,
    with_seasons: bool,
) -> LabelledCorpus:
    """With no landscapes there is one area. The order of the rows does not matter."""
    needed = ["tourist_id", "package_id"] + ["travel_date"] * with_seasons
    trips = _complete(
        _live(_typed(bookings, "bookings", needed, ["status", "booking_id"])), "bookings", needed
    )
    needed = ["package_id", "landscape_id"]
    stops = _complete(_typed(itineraries, "itineraries", needed), "itineraries", needed)

    tourists, tourist_ids = pd.factorize(trips["tourist_id"], sort=True)
    packages, package_ids = pd.factorize(trips["package_id"], sort=True)
    of_stop, listed = pd.factorize(stops["package_id"])
    of_stop = package_ids.get_indexer(listed)[of_stop]
    is_booked = of_stop >= 0
    if not is_booked.any():
        raise DataError(
            "No live booking is of a package in itineraries, so there is nothing to fit."
        )
    visited, landscape_ids = pd.factorize(stops["landscape_id"][is_booked], sort=True)
    shape = len(package_ids), len(landscape_ids)
    sights = incidence(of_stop[is_booked], visited, shape)

    seasons, of_trip = Seasons(), np.zeros(len(trips), int)
    if with_seasons:
        seasons = find_seasons(trips["travel_date"], packages, SeasonSettings())
        of_trip = seasons.of_dates(trips["travel_date"])
    areas = _areas(landscapes, landscape_ids)
    corpus = build_corpus(tourists, packages, of_trip, len(seasons), sights, areas)
    return LabelledCorpus(
        corpus, tourist_ids.rename("tourist_id"), landscape_ids.rename("landscape_id"), seasons
    )


def _typed(
    frame: pd.DataFrame, name: str, needed: list[str], optional: list[str] | None = None
) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise UsageError(f"{name} must be a pandas DataFrame, not {type(frame).__name__}.")
    naming = ColumnMapping(FEEDS[name])
    frame = frame.rename(columns=lambda header: naming.find_column(str(header)) or header)
    if missing := [column for column in needed if column not in frame]:
        found = ", ".join(map(str, frame.columns))
        raise DataError(f"{name} has no column {' or '.join(missing)}. Its columns are {found}.")
    used = needed + [column for column in optional or [] if column in frame]
    feed = replace(FEEDS[name], columns={column: FEEDS[name].columns[column] for column in used})
    try:
        return ColumnParser(feed, Feeds().get_feed(name)).parse_table(
            frame[used].reset_index(drop=True)
        )
    except DataError as error:
        raise DataError(f"In {name}, {error} Here, convert the column with pandas first.") from None


def _live(bookings: pd.DataFrame) -> pd.DataFrame:
    if "status" not in bookings:
        return bookings
    status = bookings["status"]
    if len(unknown := status[~status.isin(["live", "cancelled"])]):
        raise DataError(
            f"bookings has the unknown status {unknown.iloc[0]!r}. Map it or drop those rows."
        )
    live = status == "live"
    if "booking_id" in bookings:  # a cancellation may carry nothing but its key
        by_key = bookings["booking_id"][~live & bookings["tourist_id"].isna()].dropna()
        live &= ~bookings["booking_id"].isin(by_key)
    return bookings[live]


def _complete(rows: pd.DataFrame, name: str, needed: list[str]) -> pd.DataFrame:
    for column in needed:
        if len(bad := rows.index[rows[column].isna()]):
            raise DataError(
                f"{name} has no readable {column} in {len(bad):,} of its rows, "
                f"first at position {bad[0]}."
            )
    return rows


def _areas(landscapes: pd.DataFrame | None, landscape_ids: pd.Index) -> Ints:
    if landscapes is None:
        return np.zeros(len(landscape_ids), int)
    known = _typed(landscapes, "landscapes", ["landscape_id", "area"]).dropna().drop_duplicates()
    areas = known.set_index("landscape_id")["area"]
    if areas.index.has_duplicates:
        raise DataError(f"landscapes gives {areas.index[areas.index.duplicated()][0]} two areas.")
    return code_areas(areas.reindex(landscape_ids))
