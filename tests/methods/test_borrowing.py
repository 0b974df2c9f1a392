from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial import distance

from helpers import make_searches
from tripmix.destinations import cooccurrence, measures
from tripmix.destinations.borrowing import Borrowed, Borrowing
from tripmix.destinations.evidence import ALL
from tripmix.destinations.gathering import gather_evidence
from tripmix.destinations.tables import borrowed_table
from tripmix.evaluation.tuning import tune
from tripmix.settings.schema import DestinationSettings

SETTINGS, COUNT = DestinationSettings(), 25
EACH = sparse.eye_array(COUNT, format="csr")


def random_rows(seed=0):
    rng = np.random.default_rng(seed)
    sprees = [(rng.integers(3), rng.integers(90), rng.integers(14)) for _ in range(120)]
    return [(m, u, d, w) for m, u, w in sprees for d in rng.zipf(1.3, rng.integers(1, 5)) % COUNT]


@pytest.mark.parametrize("name", ["Cosine", "Pearson", "Jaccard", "Kulsinski"])
def test_a_baseline_measure_matches_scipy(name):
    rows = make_searches([(0, *row[1:]) for row in random_rows()], COUNT).interests
    columns = cooccurrence.interest_matrix(rows, COUNT).toarray().T > 0
    oracle = {
        "Cosine": lambda a, b: 1 - distance.cosine(a * 1.0, b * 1.0),
        "Pearson": lambda a, b: 1 - distance.correlation(a * 1.0, b * 1.0),
        "Jaccard": lambda a, b: 1 - distance.jaccard(a, b),
        "Kulsinski": lambda a, b: (a & b).sum() / (len(a) + (a ^ b).sum()),
    }[name]
    found = measures.ranker(name, cooccurrence.count(rows, COUNT), 0.5)(EACH)
    found = sparse.csr_array(found).toarray()
    for i, j in permutations(np.flatnonzero(columns.any(axis=1)), 2):
        assert found[i, j] == pytest.approx(oracle(columns[i], columns[j]), abs=1e-12)


def by_the_formula(rows, market, amounts, min_users):
    rows, sprees = set(rows), {}
    for m, user, place, week in rows:
        sprees.setdefault((m, user, week), []).append(place)
    people = [{row[1] for row in rows if row[2] == place} for place in range(COUNT)]
    own, shared, compared = np.zeros((COUNT, COUNT)), np.zeros((COUNT, COUNT)), np.zeros(COUNT)
    for (m, _, week), places in sprees.items():
        for i, j in permutations(places, 2):
            compared[j] += 1 / (len(places) - 1)
            weight = (len(people[i] & people[j]) >= max(min_users, 2)) / (len(places) - 1)
            shared[i, j] += weight * (1 if week < 8 else amounts.shared_older)
            own[i, j] += weight * (1 if week < 8 else amounts.own_older) * (m == market)

    def total(weigh):
        return np.array([sum(weigh(row) for row in rows if row[2] == d) for d in range(COUNT)])

    is_published = np.array([len(users) >= min_users for users in people])
    frequencies = total(lambda _: 1)
    usual = frequencies * is_published / frequencies[is_published].sum()
    tilt = 1
    for observed in (total(lambda row: 0.5 ** (row[3] / 3)), total(lambda row: row[0] == market)):
        observed = observed * is_published
        tilt *= np.sqrt((observed + 5) / (observed.sum() * usual + 5))
    popular = (
        (frequencies / len(rows) + compared / compared.sum())
        / 2
        * [len(own) >= max(min_users, 2) for own in people]
    )
    tilt *= (np.count_nonzero(usual) * popular + 0.1) ** -0.15
    shared = (shared + amounts.popular * popular) * tilt * (1 - np.eye(COUNT))
    mixed = own + amounts.markets * shared / shared.sum(axis=1, keepdims=True)
    return mixed / mixed.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("market", [0, 2, ALL])
@pytest.mark.parametrize("min_users", [1, 2, 4])
def test_the_rows_match_the_formula_in_loops(market, min_users):
    rows, amounts = random_rows(), Borrowing(3, 0.7, 0.2, 4)
    settings = DestinationSettings(min_users=min_users)
    model = Borrowed(gather_evidence(make_searches(rows, COUNT), settings), amounts)
    found = model.scores(market, EACH) * (1 - np.eye(COUNT))
    assert found == pytest.approx(by_the_formula(rows, market, amounts, min_users), abs=1e-6)


def test_the_table_holds_each_rows_best():
    model = Borrowed(gather_evidence(make_searches(random_rows(), COUNT), SETTINGS), Borrowing())
    _, _, others, scores, _ = model.nearest(1, np.arange(COUNT), 6)
    rows = model.scores(1, EACH) * (1 - np.eye(COUNT))
    assert others.tolist() == np.argsort(-rows, kind="stable")[:, :6].ravel().tolist()
    assert scores == pytest.approx(-np.sort(-rows)[:, :6].ravel())


def test_evidence_for_some_destinations_gives_them_the_rows_that_all_of_it_does():
    searches, some = make_searches(random_rows(), COUNT), np.array([1, 4, 5])
    whole, part = (gather_evidence(searches, SETTINGS, 0, only) for only in (None, some))
    assert part.recent.nnz < whole.recent.nnz
    found, expected = (Borrowed(own, Borrowing()).scores(1, EACH[some]) for own in (part, whole))
    assert found.tolist() == expected.tolist()


def table_of(rows):
    searches = make_searches(rows, COUNT)
    model = Borrowed(gather_evidence(searches, SETTINGS), Borrowing())
    return pd.concat(borrowed_table(model, searches, 50)).set_index(
        ["market", "destination", "similar_destination"]
    )


def pair(market, users, places, week=0):
    return [(market, user, place, week) for user in users for place in places]


def test_each_neighbour_is_labelled_with_its_nearest_evidence():
    rows = pair(0, [0, 1], [0, 1]) + pair(1, [2, 3], [0, 2]) + pair(1, [4, 5], [0, 3], week=30)
    sources = table_of(rows + pair(1, [6, 7], [4]))["source"]["m0", "d0"].to_dict()
    assert sources == {"d1": "market", "d2": "all markets", "d3": "older weeks", "d4": "popular"}


def test_no_neighbour_rests_on_one_person_however_often_and_wherever_they_search():
    crowd = pair(0, [0, 1], [0, 1]) + pair(0, [2, 3], [2])
    loner = [
        row for market in (0, 1) for week in range(20) for row in pair(market, [9], [0, 2, 7], week)
    ]
    table = table_of(crowd + loner)
    assert "d7" not in table.index.get_level_values("similar_destination")
    assert table["source"]["m0", "d0", "d2"] == "popular"
    assert "d7" not in table.index.get_level_values("destination")


@pytest.mark.parametrize(("differ", "least", "most"), [(False, 100, np.inf), (True, 0, 3)])
def test_markets_borrow_as_far_as_held_out_searches_justify(differ, least, most):
    rng = np.random.default_rng(0)
    rows = [
        (market, user, place % COUNT, week)
        for user, (market, week, first, step) in enumerate(
            rng.integers([8, 9, COUNT, 3], size=(2500, 4))
        )
        for place in (first, first + 1 + step + 3 * market * differ)
    ]
    assert least < tune(make_searches(rows, COUNT), 0, SETTINGS, 0).borrowing.markets < most
