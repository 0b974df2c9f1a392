"""One process that fits plain LDA to a split, with tripmix or tomotopy, and prints JSON.

Both read the same two tables and end with fitted chains. Only tripmix also builds its best chain's
tables on the clock.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import perplexity

Tables = Callable[[], list[tuple[pd.DataFrame, pd.DataFrame]]]


def fit_tripmix(bookings: pd.DataFrame, stops: pd.DataFrame, job: dict) -> Tables:
    from tripmix import fit_topics

    model = fit_topics(
        bookings,
        stops,
        variant="tt",
        topics=job["topics"],
        sweeps=job["sweeps"],
        chains=job["chains"],
        seed=job["seed"],
    )
    assert len(model.tourist_topics) + len(model.landscape_topics)
    return lambda: [(chain.tourist_topics, chain.landscape_topics) for chain in model.chains]


def fit_tomotopy(bookings: pd.DataFrame, stops: pd.DataFrame, job: dict) -> Tables:
    import tomotopy

    tokens = bookings[["tourist_id", "package_id"]].merge(stops)
    codes, tourists = pd.factorize(tokens["tourist_id"])
    words = tokens["landscape_id"].to_numpy()[np.argsort(codes, kind="stable")]
    documents = [part.tolist() for part in np.split(words, np.bincount(codes).cumsum()[:-1])]
    models = []
    for chain in range(job["chains"]):
        k = job["topics"]
        model = tomotopy.LDAModel(k=k, alpha=50 / k, eta=0.1, seed=1 + 100 * job["seed"] + chain)
        model.optim_interval = 0
        for document in documents:
            model.add_doc(document)
        model.train(job["sweeps"], workers=job["workers"])
        models.append(model)

    def tables(model: tomotopy.LDAModel) -> tuple[pd.DataFrame, pd.DataFrame]:
        theta = np.array([document.get_topic_dist() for document in model.docs])
        phi = np.array([model.get_topic_word_dist(topic) for topic in range(model.k)])
        return pd.DataFrame(theta, tourists), pd.DataFrame(phi.T, list(model.used_vocabs))

    return lambda: [tables(model) for model in models]


def main(job: dict) -> None:
    folder = Path(job["folder"])
    __import__({"tripmix": "tripmix.topics.model", "tomotopy": "tomotopy"}[job["library"]])
    frames = [pd.read_parquet(folder / f"{feed}.parquet") for feed in ("bookings", "itineraries")]
    imported = time.time()
    tables = {"tripmix": fit_tripmix, "tomotopy": fit_tomotopy}[job["library"]](*frames, job)
    times = {"imported": imported, "fitted": time.time()}
    print(json.dumps(times | {"perplexities": [perplexity(folder, *pair) for pair in tables()]}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
