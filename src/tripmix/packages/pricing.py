"""Cocktail step 4: collaborative pricing (Liu et al. 2011, section IV.C)."""

import numpy as np

from tripmix.arrays import Floats, Ints, tally
from tripmix.history import Trips
from tripmix.prices import NO_BAND, PriceBands


class Pricing:
    """A one-step Markov forecast of each tourist's next price band.

    One is added to every count, so that no band is impossible. Bookings with no price are passed
    over. A tourist with no last band gets the bands' overall shares, and a package with no price
    the weight that a booking's band has on average.
    """

    def __init__(self, trips: Trips, bands: PriceBands) -> None:
        of_booking = bands.of(trips.bookings["price"])
        priced = of_booking != NO_BAND
        tourist, band = trips.bookings["tourist"].to_numpy()[priced], of_booking[priced]
        goes_on = tourist[1:] == tourist[:-1]
        moves = tally(band[:-1][goes_on], band[1:][goes_on], (len(bands), len(bands))).toarray()
        counts = np.vstack([moves, np.bincount(band, minlength=len(bands))]) + 1
        forecast = counts / counts.sum(axis=1, keepdims=True)
        self.transitions: Floats = forecast[:-1]

        # NO_BAND is -1, which picks the last row or column.
        weights = np.column_stack([forecast, forecast @ forecast[-1]])
        self.after_band: Floats = weights[:, bands.of(trips.packages["price"])].astype(np.float32)
        """Last bands × packages."""
        self.last_band: Ints = np.full(len(trips.tourists), NO_BAND)
        is_last = np.diff(tourist, append=-1) != 0
        self.last_band[tourist[is_last]] = band[is_last]

    def weights(self, tourists: Ints) -> Floats:
        """Tourists × packages."""
        return self.after_band[self.last_band[tourists]]
