"""Applies erasures to a build, and takes tourists' lists, trips and topics out of one."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tripmix.arrays import Ints
from tripmix.history import Trips
from tripmix.packages.fitted import ModelFolder
from tripmix.release import layout, store
from tripmix.release.checksums import find_damaged_files, record_checksums
from tripmix.release.format import ROWS_A_GROUP, read_table, table_path
from tripmix.release.manifest import read_manifest, save_manifest
from tripmix.topics.corpus import Corpus, corpus_of
from tripmix.topics.estimates import TopicCounts
from tripmix.workspace import Workspace

_LIST_TABLES = ("recommendations", "cocktail")
_MODEL_FILES = ("model/tourists.parquet", "model/bookings.parquet", "model/topics-*.npz")


@dataclass(frozen=True)
class Edit:
    """A change to some files of a build."""

    patterns: tuple[str, ...]
    """The files that hold the personal data. They are deleted if the edit cannot read its input."""
    is_needed: Callable[[Path], bool]
    apply: Callable[[Path], None]

    def list_files(self, build: Path) -> list[Path]:
        return [path for pattern in self.patterns for path in build.glob(pattern)]


@contextmanager
def skip_unreadable() -> Iterator[None]:
    """Suppress the errors of a missing or corrupt file, but not those of a disk or a permission."""
    try:
        with suppress(FileNotFoundError, ValueError, EOFError, BadZipFile):
            yield
    except OSError as error:
        if error.errno:  # Arrow reports corrupt data as an OSError without a number
            raise


def select_edits(build: Path, edits: Iterable[Edit]) -> list[Edit]:
    """Return the edits that would change `build`, and those whose input is unreadable."""

    def is_needed(edit: Edit) -> bool:
        with skip_unreadable():
            return edit.is_needed(build)
        return True

    return [edit for edit in edits if edit.list_files(build) and is_needed(edit)]


def apply_edits(workspace: Workspace, build: Path, edits: Iterable[Edit]) -> None:
    """Replace `build` atomically. In a damaged build, the intact files stay readable."""
    damaged_names = find_damaged_files(build)
    checksums = (layout.try_read_manifest(build) or {}).get("files")
    emptied_paths = []
    with store.rewrite_build(workspace, build) as copy:
        for edit in edits:
            if checksums and not damaged_names:
                edit.apply(copy)
            elif not _try_edit(edit, copy):
                for path in edit.list_files(copy):
                    path.write_bytes(b"")
                    emptied_paths.append(build / path.relative_to(copy))
        if checksums and damaged_names:
            record_checksums(copy)
            manifest = read_manifest(copy)
            files = checksums | manifest["files"] | {n: checksums[n] for n in damaged_names}
            save_manifest(copy, manifest | {"files": files})
    for path in emptied_paths:  # only now, so that the new checksums show them as missing
        path.unlink()


def find_tourists(build: Path, ids: Collection[str]) -> set[str]:
    """Return the `ids` that the first readable table of tourists has."""
    for name in ("model/tourists", *_LIST_TABLES):
        with skip_unreadable():
            rows = read_table(build, name, ["tourist_id"], tourist_id=list(ids))
            return set(rows["tourist_id"])
    return set()


def list_tourist_edits(ids: Collection[str]) -> list[Edit]:
    def has_tourist(name: str, build: Path) -> bool:
        with skip_unreadable():
            if read_table(build, "model/tourists", tourist_id=list(ids)).empty:
                return False
        return not read_table(build, name, ["tourist_id"], tourist_id=list(ids)).empty

    edits = [
        Edit((f"{name}.parquet",), partial(has_tourist, name), partial(_erase_lists, name, ids))
        for name in _LIST_TABLES
    ]
    is_in_model = partial(has_tourist, "model/tourists")
    return [*edits, Edit(_MODEL_FILES, is_in_model, partial(_erase_from_model, ids))]


def read_tourist_rows(build: Path, ids: Collection[str]) -> dict[str, pd.DataFrame]:
    """Return the tourists' lists, trips and topic counts, as far as the files are readable."""
    tables: dict[str, Any] = {}
    for name in _LIST_TABLES:
        with skip_unreadable():
            tables[name] = read_table(build, name, tourist_id=list(ids))
    with skip_unreadable():
        model = ModelFolder(build / "model")
        trips = model.trips()
        tourists = trips.tourists[trips.tourists["tourist_id"].isin(ids)]
        bookings = trips.bookings.join(tourists, "tourist", "inner")
        bookings = bookings.join(trips.packages["package_id"], "package")
        tables["trips"] = bookings.drop(columns=["tourist", "package"])
        if chains := model.topics():
            corpus = corpus_of(trips, model.seasons()[0])
            rows = np.flatnonzero(np.isin(corpus.document_tourists, tourists.index))
            counts = np.stack([chain.documents[rows].toarray() for chain in chains], axis=1)
            tables["topics"] = pd.DataFrame(
                {
                    "tourist_id": tourists["tourist_id"][corpus.document_tourists[rows]].array,
                    "season": corpus.document_seasons[rows],
                    "counts_by_chain": counts.tolist(),
                }
            )
    return tables


def _try_edit(edit: Edit, build: Path) -> bool:
    with skip_unreadable():
        edit.apply(build)
        return True
    return False


def _erase_lists(name: str, ids: Collection[str], build: Path) -> None:
    rows = pq.read_table(table_path(build, name), partitioning=None)
    is_erased = pc.is_in(rows["tourist_id"], pa.array(list(ids)))
    retained = rows.filter(pc.invert(is_erased))
    pq.write_table(
        retained, table_path(build, name), row_group_size=ROWS_A_GROUP, write_page_checksum=True
    )


def _erase_from_model(ids: Collection[str], build: Path) -> None:
    model = ModelFolder(build / "model")
    trips = model.trips()
    seasons, _ = model.seasons()
    codes = np.flatnonzero(trips.tourists["tourist_id"].isin(ids))
    bookings = trips.bookings[~trips.bookings["tourist"].isin(codes)]
    offsets = codes.searchsorted(bookings["tourist"]).astype(bookings["tourist"].dtype)
    retained: Trips = replace(
        trips,
        tourists=trips.tourists.drop(codes).reset_index(drop=True),
        bookings=bookings.assign(tourist=bookings["tourist"] - offsets),
    )
    retained.save(model.path)
    if retained.can_be_modelled:
        corpora = corpus_of(trips, seasons), corpus_of(retained, seasons)
        model.save_topics([_drop_documents(counts, *corpora, codes) for counts in model.topics()])
    else:
        for path in model.topic_files():
            path.unlink()


def _drop_documents(counts: TopicCounts, before: Corpus, after: Corpus, codes: Ints) -> TopicCounts:
    """A landscape or area that only the tourists in `codes` visited leaves the tables too."""
    areas = [np.unique(corpus.landscape_areas[corpus.vocabulary]) for corpus in (before, after)]
    return replace(
        counts,
        documents=counts.documents[~np.isin(before.document_tourists, codes)],
        words=counts.words[np.isin(before.vocabulary, after.vocabulary)],
        area_seasons=counts.area_seasons[np.isin(areas[0], areas[1]).repeat(before.season_count)],
    )
