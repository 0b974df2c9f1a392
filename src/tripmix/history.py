"""A snapshot: what was known when an as-of date began, with ids coded as row numbers."""

import hashlib
from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from tripmix.arrays import Bools, Ints, Sparse, incidence, load_arrays, save_arrays

_ROWS_A_GROUP = 32_768  # a look-up reads one
_PILE_SHARE = 0.05
_PILE_TIMES_USUAL = 20


@dataclass(frozen=True)
class _Tables:
    """Frames that are kept as one Parquet file each."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for field in fields(self):
            getattr(self, field.name).to_parquet(
                folder / f"{field.name}.parquet",
                index=False,
                row_group_size=_ROWS_A_GROUP,
                write_page_checksum=True,
            )

    @classmethod
    def load(cls, folder: Path) -> Self:
        paths = (folder / f"{field.name}.parquet" for field in fields(cls))
        return cls(*(pd.read_parquet(path, page_checksum_verification=True) for path in paths))

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for field in fields(self):
            for name, values in getattr(self, field.name).items():
                plain = values if values.dtype.kind == "i" else pd.util.hash_pandas_object(values)
                digest.update(f"{field.name}.{name}".encode())
                digest.update(np.ascontiguousarray(plain).data)
        return digest.hexdigest()


@dataclass(frozen=True)
class Trips(_Tables):
    tourists: pd.DataFrame
    """tourist_id"""
    packages: pd.DataFrame
    """package_id, name, price, product_id, product, on_sale, in_catalogue, catalogue_price,
    available_from, available_to. The last is given only if it is past."""
    landscapes: pd.DataFrame
    """landscape_id, name, area"""
    itineraries: pd.DataFrame
    """package, landscape"""
    bookings: pd.DataFrame
    """tourist, package, travel_date, booked_on, lead_days, price; by tourist, oldest first"""

    @property
    def can_be_modelled(self) -> bool:
        return bool(self.bookings["package"].isin(self.itineraries["package"]).any())

    @cached_property
    def products(self) -> Ints:
        """The product of each package."""
        return self.packages["product"].to_numpy()

    @cached_property
    def sights(self) -> Sparse:
        """Packages × landscapes: 1 where the package visits it."""
        shape = len(self.packages), len(self.landscapes)
        return incidence(self.itineraries["package"], self.itineraries["landscape"], shape)

    @cached_property
    def undated(self) -> Bools:
        """For each booking, whether its date is only that of a migration."""
        return in_a_pile(self.bookings["booked_on"])

    def before(self, cutoff: date) -> Self:
        """The earlier bookings and what was on sale then, under the same codes."""
        day, packages = pd.Timestamp(cutoff), self.packages
        off_sale = (packages["available_from"] > day) | (packages["available_to"] < day)
        on_sale = packages["in_catalogue"] & ~off_sale
        return self.with_only(self.bookings["booked_on"] < day, on_sale)

    def with_only(self, kept: pd.Series, on_sale: pd.Series | bool) -> Self:
        """Under the same codes. A price that came from bookings comes from the kept ones."""
        bookings, packages = self.bookings[kept], self.packages
        prices = packages["catalogue_price"].fillna(bookings.groupby("package")["price"].median())
        return replace(
            self, bookings=bookings, packages=packages.assign(price=prices, on_sale=on_sale)
        )

    @cached_property
    def taken(self) -> Sparse:
        return self.taken_in(self.bookings)

    def taken_in(self, bookings: pd.DataFrame) -> Sparse:
        """Tourists × products: 1 where the tourist took the product, under any of its codes."""
        shape = len(self.tourists), int(self.products.max(initial=-1)) + 1
        return incidence(bookings["tourist"], self.products[bookings["package"]], shape)


@dataclass(frozen=True)
class Searches(_Tables):
    interests: pd.DataFrame
    """market, user, week, destination, searches; sorted. Week 0 ends at the as-of date."""
    markets: pd.DataFrame
    """market"""
    destinations: pd.DataFrame
    """destination"""

    def save(self, folder: Path) -> None:
        save_arrays(folder / "interests", dict(self.interests.items()))
        _Tables.save(replace(self, interests=pd.DataFrame()), folder)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The interests are mapped into memory, since every task of a run loads them."""
        interests = pd.DataFrame(load_arrays(folder / "interests"), copy=False)
        return replace(super().load(folder), interests=interests)


def in_a_pile(days: pd.Series) -> Bools:
    """Whether each day holds over 5% of the rows, and over 20 times the usual day's.

    That is how a history looks that lost its dates when it was moved from an old system.
    """
    counts = days.value_counts()
    usual = counts.quantile(0.5, interpolation="lower")
    least = max(_PILE_SHARE * len(days), _PILE_TIMES_USUAL * usual)
    return np.asarray(days.isin(counts.index[counts > least]))
