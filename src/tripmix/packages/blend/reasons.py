"""Why a package is on a list, in words.

A phrase is used only if its ingredients lifted the package above the tourist's average candidate,
and what it says is so. A reason has the strongest personal phrase, and the strongest of the rest.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from tripmix.arrays import Bools, Floats, Ints, Texts, entry_rows
from tripmix.packages.blend.histories import Histories
from tripmix.packages.blend.ingredients import Ingredients, Values

NO_REASON = "The best fit of what else is on offer"
_LEAST_LIFT = 0.05
_USUAL_PRICE = np.log(1.25)
_TOP = 0.75
_LONGEST_NAME = 60


class _Phrase(NamedTuple):
    ingredients: tuple[str, ...]
    is_true: Bools
    text: str
    """Where it has fields, they are filled with `counts` and the names of `trips`."""
    counts: Ints | None = None
    trips: Ints | None = None


class Reasons:
    def __init__(self, ingredients: Ingredients, weights: dict[str, float]) -> None:
        self._ingredients, self._weights = ingredients, weights
        packages = ingredients.scene.trips.packages
        names = packages["name"].mask(packages["name"] == "").fillna(packages["package_id"])
        self._names = _shorten(names).tolist()
        self._has_price = packages["price"].notna().to_numpy()

    def give(self, people: Histories, values: Values, rows: Ints, packages: Ints) -> Texts:
        columns = np.searchsorted(self._ingredients.offered, packages)
        own = {name: table[rows % len(table), columns] for name, table in values.items()}
        lifts = {
            name: self._weights[name] * (own[name] - table.mean(axis=1)[rows % len(table)])
            for name, table in values.items()
        }
        personal = self._personal(people, own, rows, packages)
        phrases = personal + _general(values, own)
        strengths = np.array(
            [sum(lifts[name] for name in phrase.ingredients) * phrase.is_true for phrase in phrases]
        )
        first = _strongest(strengths[: len(personal)])
        strengths[first[first >= 0], np.flatnonzero(first >= 0)] = 0
        words = (self._words(phrases, at) for at in (first, _strongest(strengths)))
        both = [
            f"{one}; {two[0].lower()}{two[1:]}" if one and two else one or two or NO_REASON
            for one, two in zip(*words, strict=True)
        ]
        return np.array(both, object)

    def _personal(
        self, people: Histories, own: dict[str, Floats], rows: Ints, packages: Ints
    ) -> list[_Phrase]:
        sights, past = self._ingredients.scene.trips.sights, people.packages[rows]
        pairs, trips = entry_rows(past), past.indices
        shared, alike = _best_trip(
            past.indptr, trips, (sights[trips] * sights[packages[pairs]]).sum(axis=1)
        )
        both, along = _best_trip(
            past.indptr, trips, self._ingredients.together.took_both(trips, packages[pairs])
        )
        is_other = own["taken"] == 0
        priced = self._has_price[packages] & ~np.isnan(people.log_price[rows])
        content, together = ("twin", "seen"), ("regression", "walk")
        return [
            _Phrase((*content, "area", "taken"), ~is_other, "You have taken it before"),
            _Phrase(
                content,
                is_other & (shared == 1),
                "Shares a sight with your {1} trip",
                shared,
                alike,
            ),
            _Phrase(
                content,
                is_other & (shared > 1),
                "Shares {} sights with your {} trip",
                shared,
                alike,
            ),
            _Phrase(
                together, is_other & (both > 1), "Taken by {:,} others who took {}", both, along
            ),
            _Phrase(
                together,
                (both < 2) & (own["walk"] > 0),
                "Taken by travellers with trips like yours",
            ),
            _Phrase(
                ("sights_together",),
                own["sights_together"] > 0,
                "Has sights that go well with those you have seen",
            ),
            _Phrase(("vote",), own["vote"] > 0, "Taken by travellers with your tastes"),
            _Phrase(("regulars",), own["regulars"] > 0, "Its sights draw frequent travellers"),
            _Phrase(("area",), own["area"] > 0, "In an area you have visited"),
            _Phrase(
                ("price_gap", "band"),
                priced & (own["price_gap"] < _USUAL_PRICE),
                "In your usual price range",
            ),
        ]

    def _words(self, phrases: list[_Phrase], chosen: Ints) -> Texts:
        words = np.array([*(phrase.text for phrase in phrases), ""], object)[chosen]
        for number, phrase in enumerate(phrases):
            if phrase.counts is not None and phrase.trips is not None:
                at = np.flatnonzero(chosen == number)
                facts = zip(phrase.counts[at].tolist(), phrase.trips[at].tolist(), strict=True)
                words[at] = [phrase.text.format(count, self._names[trip]) for count, trip in facts]
        return words


def _general(values: Values, own: dict[str, Floats]) -> list[_Phrase]:
    def is_high(name: str) -> Bools:
        return own[name] > np.quantile(values[name], _TOP, method="lower")

    booked = ("month", "quarter", "ever", "returning")
    lately = is_high("month") & (own["month"] > 1)
    in_season = ("season", "sights_season", "sights_last_season")
    return [
        _Phrase(booked, lately, "Popular lately"),
        _Phrase(booked, ~lately & is_high("ever"), "One of the most booked"),
        _Phrase(
            ("sights_fortnight", "sights_quarter", "weakest_sight"),
            is_high("sights_fortnight"),
            "Its sights are in demand",
        ),
        _Phrase(in_season, own["sights_season"] > _LEAST_LIFT, "Its sights are in season"),
        _Phrase(("young",), own["young"] > 0.5, "Added within the last year"),
    ]


def _best_trip(starts: Ints, trips: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """For each run of trips, the largest count and its trip. No run is empty."""
    best = np.maximum.reduceat(counts.astype(np.int64) << 32 | trips, starts[:-1])
    return best >> 32, best & 0xFFFFFFFF


def _strongest(strengths: Floats) -> Ints:
    """For each column, the row; -1 if none counts."""
    return np.where(strengths.max(axis=0) >= _LEAST_LIFT, strengths.argmax(axis=0), -1)


def _shorten(names: pd.Series) -> pd.Series:
    return names.where(names.str.len() <= _LONGEST_NAME, names.str[: _LONGEST_NAME - 1] + "…")
