"""The published destination similarities beside the paper's PCCS and tuned peers that pool markets.

python benchmarks/destinations_versus_peers.py [fukui|flights|generated ...]

In each test week, every destination of each user with two or more is masked in turn, and each user
counts once. tripmix's steps are those of its weekly flow, with default settings. A peer's settings
and weeks of training are tuned on the weeks before the first test week.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import irspack
import numpy as np
import pandas as pd
from scipy import sparse

from tripmix.columns import NO_MARKET
from tripmix.destinations import measures
from tripmix.destinations.borrowing import Borrowed
from tripmix.destinations.cooccurrence import Window, by_market
from tripmix.destinations.evidence import ALL
from tripmix.destinations.gathering import gather_evidence
from tripmix.evaluation.destinations import evaluate_destinations
from tripmix.operations.inputs import weeks_to_read
from tripmix.sample import make_sample
from tripmix.tasks import ingest
from tripmix.warehouse.connection import open_warehouse
from tripmix.warehouse.snapshot import read_searches
from tripmix.workspace import Workspace

WEEK = timedelta(weeks=1)
# The first test week, the number of test weeks, and the spans to tune on as (days back, days).
PLANS = {
    "fukui": (date(2024, 9, 2), 52, [(7 * n, 7) for n in range(1, 14)]),
    "flights": (date(2017, 4, 25), 1, [(3, 3)]),
    "generated": (date(2025, 8, 25), 1, [(7, 7)]),
}
Rows = Callable[[str], pd.DataFrame]
"""For a market, destinations × destinations."""


def accuracies(searches: pd.DataFrame, start: date, days: int, rows: Rows) -> list[float]:
    """For each user of the span. Ties are shuffled, and a destination with no score is a miss."""
    span = searches.query(f"'{start}' <= searched_at < '{start + timedelta(days)}'")
    names, found = pd.Index(searches["destination"].unique()), []
    for market, own in span.drop_duplicates(["market", "user_id", "destination"]).groupby("market"):
        own = own[own.duplicated("user_id", keep=False)]
        if own.empty:
            continue
        matrix = rows(market).reindex(index=names, columns=names, fill_value=0).to_numpy(float)
        for _, places in pd.Series(names.get_indexer(own["destination"])).groupby(
            own["user_id"].array
        ):
            scores = (matrix[places].sum(axis=0) - matrix[places]).round(10)
            masked = scores[np.arange(len(places)), places][:, None]
            scores[:, places] = -np.inf
            above, level = (scores > masked).sum(axis=1), (scores == masked).sum(axis=1) + 1
            found.append((((5 - above) / level).clip(0, 1) * (masked[:, 0] != 0)).mean())
    return found


def pooled(searches: pd.DataFrame, as_of: date, kind: str, weeks: int, strength: float) -> Rows:
    rows = searches.query(f"'{as_of - weeks * WEEK}' <= searched_at < '{as_of}'")
    (users, _), (places, names) = (pd.factorize(rows[key]) for key in ("user_id", "destination"))
    interest = (sparse.csr_matrix((np.ones(len(rows)), (users, places))) > 0).astype(float)
    if kind == "Pooled CCS":
        matrix = (interest.T @ interest).toarray()
    elif kind == "Pooled cosine":
        matrix = (
            irspack.CosineKNNRecommender(interest, strength, True, len(names)).learn().W.toarray()
        )
    else:
        matrix = np.asarray(irspack.DenseSLIMRecommender(interest, strength).learn().W)
    np.fill_diagonal(matrix, 0)
    return lambda _: pd.DataFrame(matrix, names, names)


PEERS = {"Pooled CCS": [0], "Pooled cosine": [0, 30, 300, 3000], "Pooled EASE": [10, 100, 1e3, 1e4]}


def tuned(searches: pd.DataFrame, name: str, kind: str) -> tuple[int, float]:
    first, _, spans = PLANS[name]

    def score(setup: tuple[int, float]) -> float:
        starts = [(first - timedelta(back), days) for back, days in spans]
        hits = [
            accuracies(searches, *span, pooled(searches, span[0], kind, *setup)) for span in starts
        ]
        return np.concatenate(hits).mean()

    return max(product([4, 8, 26, 104] if name == "fukui" else [8], PEERS[kind]), key=score)


def of_tripmix(home: Workspace, as_of: date) -> dict[str, Rows]:
    settings = home.settings()
    options = settings.destinations
    with open_warehouse(home, settings) as db:
        searches = read_searches(db, as_of, weeks_to_read(db, as_of, options, False), [])
    tuning = evaluate_destinations(searches, options, settings.seed).tuning
    model = Borrowed(gather_evidence(searches, options), tuning.borrowing)
    window = Window.of(searches.interests, range(options.weeks), options.max_per_user)
    counts = dict(by_market(window, len(searches.destinations)))
    names, codes = (
        searches.destinations["destination"],
        {m: n for n, m in searches.markets["market"].items()},
    )
    each = sparse.eye_array(len(names), format="csr")

    def pccs(market: str) -> pd.DataFrame:
        if codes.get(market) not in counts:
            return pd.DataFrame()
        return pd.DataFrame(measures.pccs(counts[codes[market]], tuning.w).toarray(), names, names)

    return {
        "tripmix": lambda market: pd.DataFrame(
            model.scores(codes.get(market, ALL), each), names, names
        ),
        "PCCS": pccs,
    }


def compare(name: str, home: Workspace) -> pd.Series:
    if name == "generated":
        path = home.inbox / "searches.csv"
        make_sample(0.01, seed=2021, searches=2_000_000)["searches"].to_csv(path, index=False)
    else:
        path = Path(os.environ["TRIPMIX_REAL_DATA"]) / name / "searches.csv"
    with home.scratch() as scratch:
        plan = ingest.find_files.fn(home, home.settings(), [path], scratch)
        staged = [
            ingest.check_file.fn(file, home.settings(), home, scratch) for file in plan.pending
        ]
        ingest.load_warehouse.fn(home, home.settings(), plan, staged)
    searches = pd.read_csv(path, dtype=str, keep_default_na=False).replace(
        {"market": {"": NO_MARKET}}
    )
    searches["destination"] = searches["destination"].str.strip().str.normalize("NFC")

    setups, (first, weeks, _), hits = (
        {kind: tuned(searches, name, kind) for kind in PEERS},
        PLANS[name],
        [],
    )
    for as_of in (first + n * WEEK for n in range(weeks)):
        methods = of_tripmix(home, as_of)
        methods |= {kind: pooled(searches, as_of, kind, *setup) for kind, setup in setups.items()}
        hits.append(
            pd.DataFrame({m: accuracies(searches, as_of, 7, own) for m, own in methods.items()})
        )
    cases = pd.concat(hits)
    means = cases.mean()
    ratios = {"over PCCS": means["PCCS"], "over the best peer": means[list(PEERS)].max()}
    return pd.concat(
        [means, means["tripmix"] / pd.Series(ratios), pd.Series({"users": len(cases)})]
    )


def main(*names: str) -> None:
    logging.disable(logging.INFO)
    results = {}
    for name in names or PLANS:
        with tempfile.TemporaryDirectory() as folder:
            (home := Workspace(Path(folder))).create()
            results[name] = compare(name, home)
    print(pd.DataFrame(results).round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
