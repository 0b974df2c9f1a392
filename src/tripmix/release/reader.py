"""Reads a release. It needs neither the warehouse nor Prefect nor JAX, so it works during a run.

`Reader` answers in plain rows, so that the command line can show a published list without the time
it takes to import pandas. Arrow imports pandas too, as soon as it makes an array of Python values.
"""

from __future__ import annotations  # or inspect.signature fails on the names imported for mypy

import os
from collections.abc import Callable, Iterable
from datetime import date
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tripmix.errors import DataError, TripmixError, UsageError
from tripmix.release import store
from tripmix.release.format import TABLES, table_path
from tripmix.release.integrity import diagnose_build, find_build_version, require_no_damage
from tripmix.release.lookup import Rows, SortedTable, whole_table
from tripmix.release.manifest import read_manifest
from tripmix.release.names import Name, Names, clean, listed, positive
from tripmix.release.restrictions import read_restrictions
from tripmix.weeks import to_date
from tripmix.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from tripmix.release.rescoring import Rescorer
    from tripmix.release.similarity import Similarity

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()
_LISTED = {
    "package_id": _TEXT,
    "rank": _WHOLE,
    "score": _REAL,
    "name": _TEXT,
    "price": _REAL,
    "season": _TEXT,
    "source": _TEXT,
    "reason": _TEXT,
}
_TRIPS = {"package_id": _TEXT, "name": _TEXT, "travel_date": pa.timestamp("us"), "price": _REAL}
_SIMILAR = {"similar_destination": _TEXT, "rank": _WHOLE, "score": _REAL, "source": _TEXT}
_HALVES = {
    "packages": ("package lists", "bookings with itineraries"),
    "destinations": ("destination similarities", "searches in the weeks before it"),
}


def open_release(
    workspace: str | os.PathLike[str] | None = None, as_of: date | str | None = None
) -> Release:
    """The release of an as-of date; by default the latest."""
    return Release(find_release(workspace, as_of))


def find_release(workspace: str | os.PathLike[str] | None, as_of: date | str | None) -> Path:
    return store.find_build(Workspace.locate(workspace), to_date(as_of) if as_of else None)


class Release:
    """A build's tables and look-ups, without what the deny lists name at the time of each call."""

    def __init__(self, path: Path) -> None:
        self._reader = Reader(path)

    @property
    def path(self) -> Path:
        return self._reader.path

    @property
    def manifest(self) -> dict[str, Any]:
        return self._reader.manifest

    @property
    def as_of(self) -> date:
        return self._reader.as_of

    def run_query[T](self, query: Callable[[Reader], T]) -> T:
        """Run `query` on one version of the build, and again if `forget` replaced it meanwhile.

        Raise `DamagedFileError` if `query` fails and a file of the build is damaged.
        """
        while True:
            reader = self._reader
            if not reader.is_current():
                reader = self._reader = Reader(reader.path)
            try:
                result = query(reader)
            except Exception as error:  # each file format has its own exception types
                is_explained = isinstance(error, TripmixError | PermissionError)
                if reader.is_current():
                    if not is_explained:
                        require_no_damage(reader.path, diagnose_build(reader.path, reader.manifest))
                    raise
            else:
                if reader.is_current():
                    return result

    def __repr__(self) -> str:
        return f"<Release as of {self.as_of}>"

    def table(self, name: str) -> pd.DataFrame:
        """recommendations, cocktail, similar_destinations, pccs or metrics."""
        return self.run_query(lambda reader: reader.read_table(name))

    def recommendations(self, *, season: Name | None = None) -> pd.DataFrame:
        """Every tourist's list. For a season, by its name or a month, they are scored anew."""
        return self.run_query(lambda reader: reader.read_table("recommendations", season))

    def recommend(
        self,
        tourist: Name | None = None,
        k: int | None = None,
        *,
        packages: Names | None = None,
        season: Name | None = None,
        only: Names | None = None,
        exclude: Names = (),
        max_price: float | None = None,
        repeats: bool | None = None,
    ) -> pd.DataFrame:
        """A tourist's list, or that of a new customer who took `packages`.

        By default it is as long as published. A tourist we don't know gets the popular packages.
        `only` and `exclude` take package or product ids. Filters apply before the cut to k.
        """
        packages, only, exclude = _materialize(packages), _materialize(only), listed(exclude)
        arguments = tourist, k, packages, season, only, exclude, max_price, repeats
        rows = self.run_query(lambda reader: reader.recommend(*arguments))
        return _frame(rows, _LISTED)

    def history(self, tourist: Name) -> pd.DataFrame:
        """A tourist's live trips as the release saw them, in the order of booking."""
        return _frame(self.run_query(lambda reader: reader.history(tourist)), _TRIPS)

    def similar(
        self,
        destinations: Names,
        market: Name | None = None,
        k: int = 5,
        *,
        only: Names | None = None,
        exclude: Names = (),
        less_searched: bool = False,
    ) -> pd.DataFrame:
        """The mean of the destinations' rows, less themselves. With no market, of all as one.

        `less_searched` keeps those with fewer searches in the window than each of the given.
        Filters apply before the cut to k.
        """
        arguments = listed(destinations), market, k, _materialize(only), listed(exclude)
        rows = self.run_query(lambda reader: reader.similarity.similar(*arguments, less_searched))
        return _frame(rows, _SIMILAR)

    def competitors(
        self,
        destinations: Names,
        k: int = 5,
        *,
        only: Names | None = None,
        exclude: Names = (),
        less_searched: bool = False,
    ) -> pd.DataFrame:
        """`similar` in each market, with a market column."""
        arguments = listed(destinations), k, _materialize(only), listed(exclude), less_searched
        rows = self.run_query(lambda reader: reader.similarity.competitors(*arguments))
        return _frame(rows, {"market": _TEXT} | _SIMILAR)


def _materialize(names: Names | None) -> list[str] | None:
    """An iterator would be exhausted when `run_query` repeats a query."""
    return None if names is None else listed(names)


def _frame(rows: Rows, columns: dict[str, pa.DataType]) -> pd.DataFrame:
    return pa.Table.from_pylist(rows, pa.schema(columns)).to_pandas(use_threads=False)


class Reader:
    """The look-ups that `Release` documents, on one version of a build's files."""

    def __init__(self, path: Path) -> None:
        self._version = find_build_version(path.absolute())
        self.path = self._version.path
        self.manifest = read_manifest(self.path)
        self.as_of = date.fromisoformat(self.manifest["as_of"])
        self._open: dict[str, SortedTable] = {}

    def is_current(self) -> bool:
        """False if the build was rewritten since it was opened. Raise if it was removed."""
        return find_build_version(self.path) == self._version

    def read_table(self, name: str, season: Name | None = None) -> pd.DataFrame:
        from tripmix.release.refilling import read_restricted_table  # imports pandas

        if name not in TABLES:
            raise UsageError(f"There is no table {name}. The tables are {', '.join(TABLES)}.")
        if season is None:
            return read_restricted_table(self, name)
        if name != "recommendations":
            raise UsageError("Only recommendations can be exported for another season.")
        return self.rescorer.of_all(self.length, self.rescorer.rules(None, (), None, None), season)

    def find_denied_packages(self, deny: frozenset[str]) -> set[str]:
        """Return the ids of the packages whose package or product id is in `deny`."""
        return {package_id for name in deny for package_id in self._package_ids.get(name, ())}

    def recommend(
        self,
        tourist: Name | None,
        k: int | None,
        packages: Names | None = None,
        season: Name | None = None,
        only: Names | None = None,
        exclude: Names = (),
        max_price: float | None = None,
        repeats: bool | None = None,
    ) -> Rows:
        if (tourist is None) == (packages is None) or isinstance(tourist, list | tuple):
            raise UsageError("Name one tourist, or else the packages that a new customer took.")
        if max_price is not None and not isinstance(max_price, Real):
            raise UsageError(f"max_price must be a number, not {max_price!r}.")
        k, exclude = positive(self.length if k is None else k), listed(exclude)
        self._require("packages")
        is_plain = not exclude and all(
            option is None for option in (packages, season, only, max_price, repeats)
        )
        if (
            is_plain
            and tourist is not None
            and (rows := self._read_stored_list(tourist, k)) is not None
        ):
            denied = self.find_denied_packages(read_restrictions(self.path).lists)
            allowed = [row for row in rows if row["package_id"] not in denied]
            if len(allowed) == len(rows) or not self.rescorer.can_score:
                return [row | {"rank": rank} for rank, row in enumerate(allowed, 1)]
        code = None if tourist is None else self._tourist_code(tourist)
        rules = self.rescorer.rules(only, exclude, max_price, repeats)
        if packages is None:
            scored = self.rescorer.of_tourist(code, k, rules, season)
        else:
            scored = self.rescorer.of_customer(packages, k, rules, season)
        return self._listed(pa.Table.from_pandas(scored.head(k)))

    def history(self, tourist: Name) -> Rows:
        self._require("packages")
        code = self._tourist_code(tourist)
        trips = self._sorted("model/bookings", "tourist").rows(-1 if code is None else code)[1]
        return [self._named(trip, trip["package"], _TRIPS) for trip in trips.to_pylist()]

    @property
    def length(self) -> int:
        return self.manifest["settings"]["lists"]["length"]

    @cached_property
    def rescorer(self) -> Rescorer:
        from tripmix.release.rescoring import Rescorer  # a published list needs no SciPy

        self._require("packages")
        return Rescorer(self.path, self.manifest, self._packages.to_pandas())

    @cached_property
    def similarity(self) -> Similarity:
        from tripmix.release.similarity import open_similarity

        self._require("destinations")
        return open_similarity(self.path, self.manifest)

    @cached_property
    def _packages(self) -> pa.Table:
        return whole_table(self.path, "model/packages")

    @cached_property
    def _package_codes(self) -> dict[str, int]:
        return {id_: code for code, id_ in enumerate(self._packages["package_id"].to_pylist())}

    @cached_property
    def _package_ids(self) -> dict[str, list[str]]:
        """By package id and by product id."""
        package_ids = self._packages["package_id"].to_pylist()
        index = {package_id: [package_id] for package_id in package_ids}
        for product_id, package_id in zip(
            self._packages["product_id"].to_pylist(), package_ids, strict=True
        ):
            index.setdefault(product_id, []).append(package_id)
        return index

    def _read_stored_list(self, tourist: Name, k: int) -> Rows | None:
        """Return None if the first `k` packages of the tourist's list have to be scored."""
        if k <= self.length:
            rows = self._sorted("recommendations", "tourist_id").rows(clean(tourist))[1]
            if len(rows):
                return self._listed(rows[:k])
        if self._tourist_code(tourist) is None:
            return self._listed(whole_table(self.path, "model/popular")[:k])
        return None

    def _listed(self, rows: pa.Table) -> Rows:
        codes = self._package_codes
        return [self._named(row, codes[row["package_id"]], _LISTED) for row in rows.to_pylist()]

    def _named(self, row: dict[str, Any], package: int, columns: Iterable[str]) -> dict[str, Any]:
        """Those that the row lacks come from the catalogue."""
        return {
            name: row[name] if name in row else self._packages[name][package].as_py()
            for name in columns
        }

    def _sorted(self, table: str, key: str) -> SortedTable:
        if table not in self._open:
            self._open[table] = SortedTable(table_path(self.path, table), key)
        return self._open[table]

    def _require(self, half: str) -> None:
        if half not in self.manifest["inputs"]:
            what, needs = _HALVES[half]
            raise DataError(f"The release as of {self.as_of} has no {what}: there were no {needs}.")

    def _tourist_code(self, tourist: Name) -> int | None:
        code, rows = self._sorted("model/tourists", "tourist_id").rows(clean(tourist))
        return code if len(rows) else None
