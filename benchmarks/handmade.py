"""The script that a user would write in tripmix's place. It validates and evaluates nothing.

python benchmarks/handmade.py FEEDS OUTPUT
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import similaripy
import tomotopy
from scipy import sparse

TOPICS, SWEEPS, LIST_LENGTH, NEIGHBOURS = 100, 1001, 10, 50


def read(feeds: Path, name: str, **options: object) -> pd.DataFrame:
    paths = sorted(feeds.glob(f"[on]*/{name}*.csv"))
    return pd.concat(
        [pd.read_csv(p, engine="pyarrow", **options) for p in paths], ignore_index=True
    )


def incidence(rows: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_matrix:
    ones = np.ones(len(rows), np.float32)
    matrix = sparse.csr_matrix((ones, (rows, columns)), shape=(rows.max() + 1, width))
    matrix.data[:] = 1
    return matrix


def similar_destinations(feeds: Path) -> pd.DataFrame:
    searches = read(feeds, "searches", usecols=["user_id", "destination", "market"])
    searches["place"], names = pd.factorize(searches["destination"])
    tables = []
    for market, own in searches.groupby("market"):
        interest = incidence(pd.factorize(own["user_id"])[0], own["place"].to_numpy(), len(names))
        top = similaripy.cosine(interest.T, k=NEIGHBOURS + 1, verbose=False, format_output="coo")
        columns = {"destination": names[top.row], "other": names[top.col], "score": top.data}
        tables.append(pd.DataFrame(columns)[top.row != top.col].assign(market=market))
    return pd.concat(tables)


def package_lists(feeds: Path) -> pd.DataFrame:
    bookings = read(feeds, "bookings").query("status == 'confirmed'")
    packages, stops = read(feeds, "packages"), read(feeds, "itineraries")
    bookings["tourist"], tourists = pd.factorize(bookings["tourist_id"])
    tokens = bookings[["tourist", "package_id"]].merge(stops).sort_values("tourist")
    model = tomotopy.LDAModel(k=TOPICS, alpha=50 / TOPICS, eta=0.1, seed=1)
    model.optim_interval = 0
    ends = np.bincount(tokens["tourist"]).cumsum()
    for document in np.split(tokens["landscape_id"].to_numpy(), ends[:-1]):
        model.add_doc(document.tolist())
    model.train(SWEEPS, workers=0)

    topics = np.array([document.get_topic_dist() for document in model.docs], np.float32)
    topics -= topics.mean(axis=1, keepdims=True)
    topics /= np.linalg.norm(topics, axis=1, keepdims=True)
    on_sale = packages["package_id"][
        ~(pd.to_datetime(packages["available_to"]) < bookings["booked_at"].max())
    ]
    codes = pd.Index(on_sale).get_indexer(bookings["package_id"]) + 1
    taken = incidence(bookings["tourist"].to_numpy(), codes, len(on_sale) + 1)[:, 1:]
    best = []
    for start in range(0, len(topics), 256):
        votes = (taken.T @ (topics @ topics[start : start + 256].T).clip(0)).T
        votes[taken[start : start + 256].nonzero()] = -1
        best.append(np.argsort(-votes, axis=1)[:, :LIST_LENGTH])
    listed = on_sale.to_numpy()[np.vstack(best).ravel()]
    return pd.DataFrame({"tourist_id": tourists.repeat(LIST_LENGTH), "package_id": listed})


if __name__ == "__main__":
    has_bookings = Path(sys.argv[1], "old", "bookings.csv").exists()
    for work in (similar_destinations, package_lists)[: 1 + has_bookings]:
        start = time.perf_counter()
        work(Path(sys.argv[1])).to_parquet(Path(sys.argv[2], f"{work.__name__}.parquet"))
        print(work.__name__, time.perf_counter() - start, flush=True)
