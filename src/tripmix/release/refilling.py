"""Applies the current deny lists to a whole table, and refills the lists that they shorten."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import pandas as pd

from tripmix.release.format import read_table
from tripmix.release.names import Spellings
from tripmix.release.restrictions import read_restrictions

if TYPE_CHECKING:
    from tripmix.release.reader import Reader


def read_restricted_table(reader: Reader, name: str) -> pd.DataFrame:
    rows = read_table(reader.path, name)
    if name == "metrics" or rows.empty:
        return rows
    restrictions = read_restrictions(reader.path)
    if name == "pccs":
        is_denied = _match_destinations(rows["other"], restrictions.destinations)
        return rows[~is_denied].reset_index(drop=True) if is_denied.any() else rows
    if name == "similar_destinations":
        is_denied = _match_destinations(rows["similar_destination"], restrictions.destinations)
        length = reader.manifest["settings"]["destinations"]["length"]
        return _replace_lists(
            rows,
            is_denied,
            ["market", "destination"],
            lambda keys: reader.similarity.list_neighbours(keys, length),
        )
    is_denied = rows["package_id"].isin(reader.find_denied_packages(restrictions.lists))
    if is_denied.any() and not reader.rescorer.can_score:
        rows = rows[~is_denied].reset_index(drop=True)
        return rows.assign(rank=rows.groupby("tourist_id").cumcount() + 1)
    return _replace_lists(
        rows,
        is_denied,
        ["tourist_id"],
        lambda keys: reader.rescorer.rescore_table(name, keys["tourist_id"], reader.length),
    )


def _match_destinations(names: pd.Series, deny: frozenset[str]) -> pd.Series:
    return names.isin(Spellings(names.unique() if deny else (), "destination").select(deny))


def _replace_lists(
    rows: pd.DataFrame,
    is_denied: pd.Series,
    key_columns: list[str],
    compute_lists: Callable[[pd.DataFrame], pd.DataFrame],
) -> pd.DataFrame:
    """Replace each list that has a denied row with its rows from `compute_lists`."""
    if not is_denied.any():
        return rows
    numbered = rows.assign(list_index=rows.groupby(key_columns, sort=False).ngroup())
    affected = numbered.loc[is_denied, [*key_columns, "list_index"]].drop_duplicates("list_index")
    unaffected = numbered[~numbered["list_index"].isin(affected["list_index"])]
    replacements = compute_lists(affected[key_columns]).merge(affected, on=key_columns)
    result = pd.concat([unaffected, replacements]).sort_values(["list_index", "rank"])
    return result[rows.columns].astype(rows.dtypes).reset_index(drop=True)
