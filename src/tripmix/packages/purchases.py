"""What returning tourists booked next: the cases that lists are trained and tested on."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from tripmix.arrays import Ints
from tripmix.history import Trips


@dataclass(frozen=True)
class Purchases:
    """One for each tourist, in the earlier snapshot's codes."""

    tourists: Ints
    products: Ints
    not_on_sale: int = 0
    """Returning tourists who are no case, since all they booked was not yet on sale then."""

    def __len__(self) -> int:
        return len(self.tourists)

    def sample(self, most: int, rng: np.random.Generator) -> Purchases:
        kept = np.sort(rng.permutation(len(self))[:most])
        return Purchases(self.tourists[kept], self.products[kept], self.not_on_sale)


def next_purchases(
    earlier: Trips, later: Trips, cutoff: date, until: date | None = None, repeats: bool = False
) -> Purchases:
    """Each returning tourist's first new product since the cutoff, among those on sale at it."""
    days = later.bookings["booked_on"]
    in_window = (days >= pd.Timestamp(cutoff)) & ~(days >= pd.Timestamp(until)) & ~later.undated
    since = later.bookings[in_window]
    tourists = pd.Index(earlier.tourists["tourist_id"]).get_indexer(
        later.tourists["tourist_id"].take(since["tourist"])
    )
    returning = np.isin(tourists, earlier.bookings["tourist"])
    tourists = tourists[returning]
    products = _earlier_products(earlier, later)[since["package"]][returning]
    if len(tourists) == 0:
        return Purchases(tourists, products)
    counts = (products < 0) | (earlier.taken[tourists, products] == 0) | repeats
    is_case = counts & np.isin(products, earlier.products[earlier.packages["on_sale"]])
    cases, first = np.unique(tourists[is_case], return_index=True)
    return Purchases(cases, products[is_case][first], len(np.unique(tourists[counts])) - len(cases))


def _earlier_products(earlier: Trips, later: Trips) -> Ints:
    """For each later package, its product in the earlier snapshot; -1 if it had none."""
    by_package = earlier.packages.set_index("package_id")["product"]
    by_product = earlier.packages.groupby("product_id")["product"].first()
    products = later.packages["package_id"].map(by_package)
    return products.fillna(later.packages["product_id"].map(by_product)).fillna(-1).to_numpy(int)
