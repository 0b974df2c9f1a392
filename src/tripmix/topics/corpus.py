"""Bookings as documents: a tourist in a season, with the landscapes of the packages booked."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tripmix.arrays import Bools, Ints, Sparse, members
from tripmix.history import Trips
from tripmix.seasons import Seasons

# Whether each variant tells areas apart, and seasons.
VARIANTS = {"tast": (True, True), "tat": (True, False), "tst": (False, True), "tt": (False, False)}


@dataclass(frozen=True)
class Corpus:
    """Tokens come document by document, and within a document booking by booking."""

    words: Ints
    """For each token, its place in `vocabulary`."""
    document_lengths: Ints
    document_tourists: Ints
    document_seasons: Ints
    booking_lengths: Ints
    booking_packages: Ints
    vocabulary: Ints
    """The landscapes that occur, ascending."""
    landscape_areas: Ints
    """For each landscape, whether it occurs or not."""
    package_count: int
    season_count: int

    @property
    def documents(self) -> Ints:
        """For each token."""
        numbers = np.arange(len(self.document_lengths), dtype=np.int32)
        return np.repeat(numbers, self.document_lengths)

    @property
    def packages(self) -> Ints:
        """For each token."""
        return np.repeat(self.booking_packages, self.booking_lengths)

    @cached_property
    def word_areas(self) -> Ints:
        """For each word, its area. Only the areas that occur are numbered."""
        areas = self.landscape_areas[self.vocabulary]
        return np.unique(areas, return_inverse=True)[1].astype(np.int32)

    @cached_property
    def areas(self) -> Sparse:
        """Areas × words."""
        return members(self.word_areas, self.area_count)

    @property
    def area_count(self) -> int:
        return int(self.word_areas.max()) + 1

    def only(self, documents: Bools) -> Corpus:
        """These documents, under the same vocabulary."""
        tokens = np.repeat(documents, self.document_lengths)
        bookings = tokens[np.cumsum(self.booking_lengths).clip(1) - 1] & (self.booking_lengths > 0)
        return replace(
            self,
            words=self.words[tokens],
            document_lengths=self.document_lengths[documents],
            document_tourists=self.document_tourists[documents],
            document_seasons=self.document_seasons[documents],
            booking_lengths=self.booking_lengths[bookings],
            booking_packages=self.booking_packages[bookings],
        )


def build_corpus(
    tourists: ArrayLike,
    packages: ArrayLike,
    seasons: ArrayLike,
    season_count: int,
    sights: Sparse,
    areas: Ints,
) -> Corpus:
    """From one entry a booking, in any order. `sights` is packages × landscapes.

    Landscapes that nobody visited are left out, so a package launched later changes nothing.
    """
    tourists, packages, seasons = (np.asarray(a, np.int32) for a in (tourists, packages, seasons))
    order = np.lexsort((packages, seasons, tourists))
    order = order[np.diff(sights.indptr)[packages[order]] > 0]
    tourists, packages, seasons = tourists[order], packages[order], seasons[order]
    opens = (np.diff(tourists, prepend=-1) != 0) | (np.diff(seasons, prepend=-1) != 0)

    lengths = np.diff(sights.indptr)[packages]
    booked = np.bincount(packages, minlength=sights.shape[0]) > 0
    vocabulary = np.unique(sights[booked].indices)
    return Corpus(
        words=sights[:, vocabulary]
        .astype(bool)
        .sorted_indices()[packages]
        .indices.astype(np.int32, copy=False),
        document_lengths=np.add.reduceat(lengths, np.flatnonzero(opens)),
        booking_lengths=lengths,
        booking_packages=packages,
        document_tourists=tourists[opens],
        document_seasons=seasons[opens],
        vocabulary=vocabulary,
        landscape_areas=areas,
        package_count=sights.shape[0],
        season_count=season_count,
    )


def corpus_of(trips: Trips, seasons: Seasons, variant: str = "tast") -> Corpus:
    with_areas, with_seasons = VARIANTS[variant]
    bookings, seasons = trips.bookings, seasons if with_seasons else Seasons()
    return build_corpus(
        bookings["tourist"],
        bookings["package"],
        seasons.of_dates(bookings["travel_date"]),
        len(seasons),
        trips.sights,
        code_areas(trips.landscapes["area"]) * with_areas,
    )


def code_areas(names: pd.Series) -> Ints:
    """A number for each landscape's area. Landscapes with no area share one."""
    return pd.factorize(names, sort=True, use_na_sentinel=False)[0]
