import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

from helpers import make_searches
from tripmix.destinations import cooccurrence, measures, tables

# Four users, and who searched what. Destination 0 has four searches, 1 and 2 two, and 3 one.
EXAMPLE = [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2), (2, 0), (2, 0), (2, 2), (3, 3)]


def market(pairs, destinations):
    searches = make_searches([(0, user, place, 0) for user, place in pairs], destinations)
    return cooccurrence.count(searches.interests, destinations)


def test_a_worked_example():
    counts = market(EXAMPLE, 5)  # the fifth destination was searched in another market only
    assert measures.ccs(counts).toarray()[:3, :4].tolist() == [
        [0, 0.5, 0.5, 0],
        [0.5, 0, 0.25, 0],
        [0.5, 0.25, 0, 0],
    ]
    assert measures.ccs_norm(counts).toarray()[1, :4].tolist() == [1, 0, 0.5, 0]
    assert measures.popularity(counts, 0.6)[:4] == pytest.approx([1, 0.7, 0.7, 0.4])
    assert measures.pccs(counts, 0.6).toarray()[1, :4] == pytest.approx([0.7, 0, 0.35, 0])


@pytest.mark.parametrize("seed", range(5))
def test_all_three_measures_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    pairs = list(zip(rng.integers(0, 40, 120), rng.zipf(1.4, 120) % 15, strict=True))
    places, w = sorted({place for _, place in pairs}), rng.random()
    baskets = [{p for u, p in pairs if u == user} for user in {user for user, _ in pairs}]
    ccs = np.array(
        [[np.mean([i != j and {i, j} <= b for b in baskets]) for j in places] for i in places]
    )
    norm = np.array([row / row.max() if row.any() else row for row in ccs])
    ranks = rankdata([-sum(p == place for _, p in pairs) for place in places])
    pccs = norm * (1 - w * (ranks - 1) / (len(places) - 1))[:, None]

    counts, own = market(pairs, 15), np.ix_(places, places)
    assert measures.ccs(counts).toarray()[own] == pytest.approx(ccs)
    assert measures.ccs_norm(counts).toarray()[own] == pytest.approx(norm)
    assert measures.pccs(counts, w).toarray()[own] == pytest.approx(pccs)


def test_one_destination_has_no_pairs():
    assert measures.pccs(market([(0, 0), (1, 0)], 1), 0.5).nnz == 0


def test_the_tables_hold_the_non_zero_pairs_best_first():
    names = pd.Series(list("ABCDE"))
    (pairs,) = tables.pair_table("DE", market(EXAMPLE, 5), names, 0.6)
    assert (pairs["destination"].str.cat(pairs["other"])).tolist() == [
        "AB",
        "AC",
        "BA",
        "BC",
        "CA",
        "CB",
    ]
    assert pairs["users"].tolist() == [2, 2, 2, 1, 2, 1]
    assert tables.nearest(pairs, 1)["similar_destination"].tolist() == ["B", "A", "A"]


def test_a_crawler_leaves_no_trace_even_if_it_hops_between_markets():
    people = [(0, user, place, 0) for user, place in EXAMPLE]
    crawl = [(place % 60, 9, place, place % 8) for place in range(5000)]
    window = cooccurrence.Window.of(make_searches(people + crawl, 5000).interests, range(8), 100)
    assert (window.crawlers, window.markets) == (1, [0])
    assert window.rows(0).equals(make_searches(people, 5000).interests.drop(columns="market"))


def test_searching_a_few_places_every_week_is_no_crawling():
    rows = [(0, 0, place, week) for place in range(3) for week in range(8)]
    assert cooccurrence.Window.of(make_searches(rows, 3).interests, range(8), 3).crawlers == 0
