"""Takes out of a build the destinations, and the pairs of them, that only erased users searched."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

from tripmix.arrays import Bools, Sparse, incidence
from tripmix.destinations import tables
from tripmix.destinations.borrowing import Borrowed, Borrowing
from tripmix.destinations.evidence import Evidence
from tripmix.history import Searches
from tripmix.release import layout
from tripmix.release.erasure import Edit, skip_unreadable
from tripmix.release.format import EVIDENCE, read_table, table_path, write_parts, write_table
from tripmix.release.names import Spellings
from tripmix.settings.schema import DestinationSettings

_PAIR = ["market", "destination", "other"]
_SIMILAR = "similar_destinations"
_POOLED = "model/pooled_pccs"


@dataclass(frozen=True)
class PairSupport:
    """The pairs that erased users searched, in lower case.

    Each frame has the columns market, destination, other, selected_users and other_users.
    """

    window: pd.DataFrame
    """Pairs within `destinations.weeks`, as PCCS counts them."""
    recent: pd.DataFrame
    older: pd.DataFrame
    """Pairs within one week, as `Evidence` counts them."""
    destinations: list[str]
    """Those that nobody else searched."""


def list_pair_edits(build: Path, support: PairSupport, options: DestinationSettings) -> list[Edit]:
    """Return the edits that may apply. Each function below takes the build as its last argument."""
    edits = []

    def add_edit(
        name: str, is_needed: Callable[..., bool], apply: Callable[..., None], *arguments: object
    ) -> None:
        patterns = (f"{name}.parquet",)
        edits.append(Edit(patterns, partial(is_needed, *arguments), partial(apply, *arguments)))

    has_evidence = (build / EVIDENCE).exists()
    if support.destinations or len(support.window):
        if not has_evidence:  # before pccs.parquet, whose counts it reads
            add_edit(_SIMILAR, _has_exclusive_neighbours, _drop_neighbours, support)
        for name in ("pccs", _POOLED):
            add_edit(name, _has_exclusive_pairs, _drop_pairs, name, support)
    if support.destinations:
        add_edit("model/searched", _has_destinations, _drop_destinations, support.destinations)
    if has_evidence and (support.destinations or len(support.recent) or len(support.older)):
        patterns = (f"{EVIDENCE}/*", "model/destinations.parquet", f"{_SIMILAR}.parquet")
        apply = partial(_erase_evidence, support, options)
        edits.append(Edit(patterns, partial(_has_exclusive_evidence, support), apply))
    return edits


def _fold_case(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([rows[name].astype("str").str.lower() for name in _PAIR])


def _mark_pairs(
    name: str, support: PairSupport, build: Path
) -> Iterator[tuple[pa.Table, pa.Array]]:
    """Yield each batch of the table, and whether each row counts only erased users."""
    pairs = support.window.assign(market="") if name == _POOLED else support.window
    user_counts = pairs.groupby(_PAIR).sum()
    paired = pa.array(pairs["destination"].unique().tolist(), pa.string())
    exclusive = pa.array(support.destinations, pa.string())
    with pq.ParquetFile(table_path(build, name)) as file:
        for batch in file.iter_batches():
            given, other = (pc.utf8_lower(batch[column].cast("str")) for column in _PAIR[1:])
            is_exclusive = np.array(pc.or_(pc.is_in(given, exclusive), pc.is_in(other, exclusive)))
            is_paired = pc.is_in(given, paired)
            rows = batch.filter(is_paired).to_pandas()
            counts = user_counts.reindex(_fold_case(rows)).set_axis(rows.index)
            # The other users' searches may have been loaded after the build.
            has_no_others = (counts["other_users"] == 0) | (
                rows["users"] <= counts["selected_users"]
            )
            is_exclusive[np.array(is_paired)] |= has_no_others.to_numpy()
            yield pa.table(batch), pa.array(is_exclusive)


def _has_exclusive_pairs(name: str, support: PairSupport, build: Path) -> bool:
    return any(is_exclusive.true_count for _, is_exclusive in _mark_pairs(name, support, build))


def _drop_pairs(name: str, support: PairSupport, build: Path) -> None:
    staging = build / ".staging"
    table_path(staging, name).parent.mkdir(parents=True)
    try:
        batches = _mark_pairs(name, support, build)
        write_parts(staging, name, (rows.filter(pc.invert(mask)) for rows, mask in batches))
        table_path(staging, name).replace(table_path(build, name))
    finally:
        shutil.rmtree(staging)


def _mark_neighbours(support: PairSupport, build: Path) -> tuple[pd.DataFrame, Bools]:
    """Return the neighbours that PCCS gave, and whether each rests on erased users only."""
    exclusive = [support.window.query("other_users == 0")]
    with skip_unreadable():
        exclusive += [
            rows.filter(mask).to_pandas() for rows, mask in _mark_pairs("pccs", support, build)
        ]
    rows = read_table(build, _SIMILAR)
    keys = _fold_case(rows.rename(columns={"similar_destination": "other"}))
    return rows, keys.isin(_fold_case(pd.concat(exclusive)))


def _has_exclusive_neighbours(support: PairSupport, build: Path) -> bool:
    return bool(_mark_neighbours(support, build)[1].any())


def _drop_neighbours(support: PairSupport, build: Path) -> None:
    rows, is_exclusive = _mark_neighbours(support, build)
    rows = rows[~is_exclusive]
    ranks = rows.groupby(["market", "destination"]).cumcount() + 1
    # Not `write_table`, since format 1 has other columns.
    rows.assign(rank=ranks).to_parquet(
        table_path(build, _SIMILAR), index=False, write_page_checksum=True
    )


def _has_destinations(destinations: list[str], build: Path) -> bool:
    names = read_table(build, "model/searched")["destination"]
    return bool(names.str.lower().isin(destinations).any())


def _drop_destinations(destinations: list[str], build: Path) -> None:
    rows = read_table(build, "model/searched")
    write_table(build, "model/searched", rows[~rows["destination"].str.lower().isin(destinations)])


def _filter_evidence(support: PairSupport, build: Path) -> tuple[Evidence, Searches, bool]:
    """Return the evidence and the names that remain, and whether anything was removed."""
    evidence = Evidence.load(build / EVIDENCE)
    markets = read_table(build, "model/markets")
    destinations = read_table(build, "model/destinations")
    market_index = pd.Index(markets["market"].str.lower())
    destination_index = pd.Index(destinations["destination"].str.lower())
    width = len(destinations)
    codes = np.flatnonzero(~destination_index.isin(support.destinations))

    def filter_pairs(table: Sparse, pairs: pd.DataFrame) -> Sparse:
        pairs = pairs[pairs["other_users"] == 0]
        market = market_index.get_indexer(pairs["market"])
        given, other = (destination_index.get_indexer(pairs[name]) for name in _PAIR[1:])
        is_stored = (market >= 0) & (given >= 0) & (other >= 0)
        mask = incidence((market * width + given)[is_stored], other[is_stored], table.shape)
        table = table - table.multiply(mask.astype(table.dtype))
        blocks = [table[index * width + codes][:, codes] for index in range(len(markets))]
        return sparse.vstack([*blocks, sum(blocks[1:], blocks[0])], "csr")

    filtered = replace(
        evidence,
        recent=filter_pairs(evidence.recent, support.recent),
        older=filter_pairs(evidence.older, support.older),
        interest=evidence.interest[:, codes],
        demand=evidence.demand[:, codes],
    )
    is_changed = (
        len(codes) < width
        or filtered.recent.nnz + filtered.older.nnz < evidence.recent.nnz + evidence.older.nnz
    )
    return filtered, Searches(pd.DataFrame(), markets, destinations.iloc[codes]), is_changed


def _has_exclusive_evidence(support: PairSupport, build: Path) -> bool:
    return _filter_evidence(support, build)[2]


def _erase_evidence(support: PairSupport, options: DestinationSettings, build: Path) -> None:
    evidence, names, _ = _filter_evidence(support, build)
    evidence.save(build / EVIDENCE)
    write_table(build, "model/destinations", names.destinations)
    borrowing = Borrowing(**(layout.try_read_manifest(build) or {}).get("borrowing", {}))
    denied = Spellings(names.destinations["destination"], "destination").select(options.deny)
    lists = tables.borrowed_table(Borrowed(evidence, borrowing), names, options.length, denied)
    write_parts(build, _SIMILAR, lists)
