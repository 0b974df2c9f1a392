"""From a snapshot's searches to the similarity tables, and their evaluation."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from tripmix.destinations import cooccurrence, support, tables
from tripmix.destinations.borrowing import Borrowed, Borrowing
from tripmix.destinations.cooccurrence import Cooccurrence, Window
from tripmix.destinations.gathering import gather_evidence
from tripmix.evaluation.destinations import DestinationEvaluation, evaluate_destinations
from tripmix.history import Searches
from tripmix.orchestration.declare import step
from tripmix.parallel import one_ahead
from tripmix.release.format import EVIDENCE, table_writer, write_parts, write_table
from tripmix.release.names import Spellings
from tripmix.settings.schema import Settings

log = logging.getLogger(__name__)


@step("Tune and evaluate destinations")
def tune_and_evaluate(folder: Path, settings: Settings) -> DestinationEvaluation:
    return evaluate_destinations(Searches.load(folder), settings.destinations, settings.seed)


@step("Build PCCS matrices")
def build_pccs(folder: Path, settings: Settings, w: float, build: Path) -> list[str]:
    """Returns notes for the data quality report."""
    searches, options = Searches.load(folder), settings.destinations
    names = searches.destinations["destination"]
    window = Window.of(searches.interests, range(options.weeks), options.max_per_user)
    is_published = support.find_supported_destinations(
        support.build_user_matrix(support.select_windows(searches, options), len(names)),
        options.min_users,
    )
    spellings = Spellings(names, "destination")
    denied = spellings.select(options.deny)
    counts, as_published = list[Cooccurrence](), options.method == "pccs"
    with (
        table_writer(build, "pccs") as write_pairs,
        table_writer(build, "similar_destinations") as write_nearest,
        table_writer(build, "model/searched") as write_searched,
    ):
        for code, market in cooccurrence.by_market(window, len(names)):
            if market.users < options.min_users:
                continue
            name = searches.markets["market"][code]
            write_searched(tables.search_table(name, market, names, is_published))
            supported = market.filter_pairs(options.min_users)
            for pairs in one_ahead(tables.pair_table(name, supported, names, w, denied)):
                write_pairs(pairs)
                if as_published:
                    write_nearest(tables.nearest(pairs, options.length))
            counts = [cooccurrence.pooled([*counts, market])] if as_published else []
    for pooled in counts:
        supported = support.filter_pooled_pairs(pooled, window, options.min_users)
        write_parts(build, "model/pooled_pccs", tables.pair_table("", supported, names, w, denied))
    notes = []
    if window.crawlers:
        notes.append(
            f"Left out as crawlers: {window.crawlers:,} who searched more than "
            f"{options.max_per_user} destinations (destinations.max_per_user)."
        )
    if unknown := [name for name in options.deny if not spellings.select(name)]:
        notes.append(
            f"destinations.deny has {len(unknown):,} names that nobody searched, "
            f"such as {unknown[0]}."
        )
    for note in notes:
        log.warning("%s", note)
    return notes


@step("Build similar destinations")
def build_borrowed(folder: Path, settings: Settings, borrowing: Borrowing, build: Path) -> None:
    searches = Searches.load(folder)
    options = settings.destinations
    evidence = gather_evidence(searches, options)
    if options.min_users > 1:  # a destination's name is free text, and may identify its one user
        codes = np.flatnonzero(evidence.is_known)
        evidence = evidence.select_destinations(codes)
        searches = replace(searches, destinations=searches.destinations.iloc[codes])
    model = Borrowed(evidence, borrowing)
    model.evidence.save(build / EVIDENCE)
    write_table(build, "model/markets", searches.markets)
    write_table(build, "model/destinations", searches.destinations)
    denied = Spellings(searches.destinations["destination"], "destination").select(options.deny)
    rows = tables.borrowed_table(model, searches, options.length, denied)
    write_parts(build, "similar_destinations", rows)
