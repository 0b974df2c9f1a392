"""Ways to hold bookings out. Nothing that is fitted sees more of a split than its `training`."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from tripmix.history import Trips
from tripmix.weeks import WEEK

MOST_WEEKS = 13
_MOST_OF_ALL = 0.2
_MOST_OF_DATED = 0.5


@dataclass(frozen=True)
class PaperSplit:
    training: Trips
    """Every package counts as on sale, since the test bookings are spread over a year."""
    test: pd.DataFrame
    """One booking for each of some tourists."""


def choose_cutoff(trips: Trips, as_of: date) -> date | None:
    """The most whole weeks, up to 13, that hold at most a fifth of the bookings and half of the
    dated ones; at least one."""
    days = trips.bookings["booked_on"]
    dated = days[~trips.undated]
    cutoffs = [as_of - weeks * WEEK for weeks in range(MOST_WEEKS, 0, -1)]
    held_out = {cutoff: (dated >= pd.Timestamp(cutoff)).sum() for cutoff in cutoffs}
    usable = [c for c in cutoffs if held_out[c] and days.min() < pd.Timestamp(c)]
    most = min(_MOST_OF_ALL * len(days), _MOST_OF_DATED * len(dated))
    return next((c for c in usable if held_out[c] <= most), usable[-1] if usable else None)


def paper_split(trips: Trips, as_of: date) -> PaperSplit:
    """Holds out each tourist's last new product, if it is not their first and is of the final year.

    Whatever they booked after it is left out too.
    """
    bookings = trips.bookings.assign(product=trips.products[trips.bookings["package"]])
    new = bookings.drop_duplicates(["tourist", "product"])
    last = new[new.duplicated("tourist")].drop_duplicates("tourist", keep="last")
    test = last[last["booked_on"] >= pd.Timestamp(as_of - 52 * WEEK)]
    held_from = np.full(len(trips.tourists), np.iinfo(int).max)
    held_from[test["tourist"]] = test.index
    kept = pd.Series(bookings.index < held_from[bookings["tourist"]], bookings.index)
    return PaperSplit(trips.with_only(kept, on_sale=True), test)
