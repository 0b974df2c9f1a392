from collections import Counter
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from helpers import make_trips
from tripmix.packages.cocktail import Cocktail, Recipe
from tripmix.packages.neighbours import FittedVote, Likeness, Vote
from tripmix.packages.newcomers import Newcomers
from tripmix.packages.pricing import Pricing
from tripmix.packages.scorer import Scene, coming_season, usual_lead_days
from tripmix.prices import PriceBands
from tripmix.seasons import Seasons
from tripmix.topics.corpus import corpus_of
from tripmix.topics.estimates import TopicCounts

K, ALPHA, THRESHOLD = 7, 0.5, 0.31
SEASONS, BANDS = Seasons((1, 7)), PriceBands((100, 200))


def test_the_vote_of_a_worked_example():
    # Tourist 0 correlates with the others by 1, 0.5 and -1.
    profiles = np.array([[2, 1, 0], [4, 2, 0], [1, 2, 0], [0, 1, 2]], float)
    taken = sparse.csr_array(np.array([[0, 0, 1], [1, 0, 0], [1, 1, 0], [0, 1, 1]]))
    assert Vote(profiles, taken).shares(np.array([0]))[0] == pytest.approx([1, 1 / 3, 0])


def test_a_new_package_of_a_worked_example():
    topics = np.array([[9, 1, 0], [8, 2, 0], [0, 1, 9]], float)
    newcomers = Newcomers(topics, np.array([[5, 1, 0], [0, 9, 0]], float), threshold=0.7)
    assert newcomers.scores(np.array([[0.4, 0.2, 0.9]]))[0] == pytest.approx([0.3, 0])


def test_only_the_top_ten_candidates_bring_a_new_package_in():
    topics = np.array([[1, 0]] * 10 + [[0, 1]], float)
    candidates = np.linspace(1, 0.5, 11)[None]
    assert Newcomers(topics, np.array([[0.0, 1]]), 0.7).scores(candidates).item() == 0


def test_the_pricing_of_a_worked_example():
    # Cheap is followed by cheap twice and by dear once; with one added, by 3 to 2.
    trips = make_trips(
        [(0, 0, 1, p) for p in (5, 5, 5, 50)] + [(1, 0, 1, 5)], [[0], [0]], prices=[5, 50]
    )
    weights = Pricing(trips, PriceBands((10,))).weights(np.arange(2))
    assert weights == pytest.approx(np.array([[0.5, 0.5], [0.6, 0.4]]))


def test_with_no_prices_the_step_is_neutral():
    trips = make_trips([(0, 0, 1, None), (0, 1, 2, None)], [[0], [0]])
    assert Pricing(trips, PriceBands()).weights(np.arange(1)).tolist() == [[1, 1]]


def test_lists_are_for_the_season_of_a_booking_made_now():
    lead = usual_lead_days(pd.DataFrame({"lead_days": [20, 40, 300, np.nan]}))
    assert [coming_season(SEASONS, date(2025, 6, 2), days) for days in (0, lead)] == [0, 1]


def random_trips(rng):
    """Packages 16 to 19 are new, and 19 has only new landscapes. Package 15 has no itinerary."""
    itineraries = [rng.choice(12, rng.integers(2, 6), replace=False).tolist() for _ in range(19)]
    itineraries[15], itineraries[18] = [], [*itineraries[18], 13]
    bookings = [
        (tourist, rng.integers(16), rng.integers(1, 13), rng.choice([50, 150, 250, np.nan]))
        for tourist in range(40)
        for _ in range(rng.integers(1, 8))
    ] + [(39, package, 1, 50) for package in range(16)]
    prices = rng.choice([50, 150, 250, np.nan], 20)
    return make_trips(bookings, [*itineraries, [12, 13]], list("ABCABCABCABCBB"), prices)


def pearson(a, b):
    return np.corrcoef(a, b)[0, 1] if np.ptp(a) and np.ptp(b) else 0


def by_the_paper(trips, corpus, topics, season, tourist):
    """One tourist's scores, in loops, from the smoothed distributions."""
    tokens = pd.DataFrame(
        {
            "tourist": corpus.document_tourists[corpus.documents],
            "season": corpus.document_seasons[corpus.documents],
            "package": corpus.packages,
            "landscape": corpus.vocabulary[corpus.words],
            "topic": topics,
        }
    ).join(trips.landscapes["area"], on="landscape")

    def distribution(*choices):
        rows = next((rows for rows in choices if len(rows)), tokens[:0])
        return (np.bincount(rows["topic"], minlength=K) + ALPHA) / (len(rows) + K * ALPHA)

    def theta(who):
        own = tokens[tokens["tourist"] == who]
        return distribution(own[own["season"] == season], own)

    bookings = trips.bookings.assign(season=(trips.bookings["travel_date"].dt.month > 6) * 1)
    took = set(
        bookings[bookings["season"] == season][["tourist", "package"]].itertuples(index=False)
    )
    similarity = {
        other: pearson(theta(tourist), theta(other)) for other in range(40) if other != tourist
    }
    neighbours = {other: value for other, value in similarity.items() if value > 1e-9}
    total = sum(neighbours.values()) or 1
    scores = np.array(
        [sum(v for n, v in neighbours.items() if (n, p) in took) / total for p in range(20)]
    )
    scores[bookings[bookings["tourist"] == tourist]["package"]] = 0

    top = {p: scores[p] for p in np.argsort(-scores.round(9), kind="stable")[:10] if scores[p] > 0}
    for new in range(16, 20):
        sights = trips.itineraries[trips.itineraries["package"] == new]["landscape"]
        in_areas = tokens["area"].isin(trips.landscapes["area"][sights]) & (
            tokens["season"] == season
        )
        own = distribution(tokens[tokens["landscape"].isin(sights)], tokens[in_areas])
        alike = [
            s
            for p, s in top.items()
            if pearson(own, distribution(tokens[tokens["package"] == p])) > THRESHOLD
        ]
        scores[new] = np.mean(alike) if alike else 0
    return scores * price_weights(trips, tourist)


def price_weights(trips, tourist):
    priced = trips.bookings.dropna(subset="price")
    paths = {
        who: (rows["price"] // 100).astype(int).tolist() for who, rows in priced.groupby("tourist")
    }
    moves = Counter(move for path in paths.values() for move in pairwise(path))
    overall = np.bincount(np.concatenate(list(paths.values())), minlength=3) + 1.0
    chances = (
        np.array([moves[paths[tourist][-1], b] + 1.0 for b in range(3)])
        if tourist in paths
        else overall
    )
    chances, overall = chances / chances.sum(), overall / overall.sum()
    return [
        chances @ overall if np.isnan(p) else chances[int(p // 100)]
        for p in trips.packages["price"]
    ]


@pytest.mark.parametrize("seed", range(3))
def test_the_whole_cocktail_matches_the_paper_done_in_loops(seed):
    rng = np.random.default_rng(seed)
    trips, season, tourists = random_trips(rng), seed % 2, np.arange(0, 40, 4)
    corpus = corpus_of(trips, SEASONS)
    chains = [(corpus.words + rng.integers(0, 3, len(corpus.words))) % K for _ in range(2)]
    counts = [TopicCounts.of(corpus, topics[None], K) for topics in chains]
    scores = Cocktail(
        Scene(trips, SEASONS, BANDS, season), corpus, counts, Recipe(THRESHOLD)
    ).scores(tourists)
    expected = np.mean(
        [[by_the_paper(trips, corpus, z, season, t) for t in tourists] for z in chains], axis=0
    )
    assert scores == pytest.approx(expected, abs=1e-6)
    assert (expected[:, 16:].max(axis=0) > 0).all()


def cocktail_with(**changes):
    trips = random_trips(np.random.default_rng(0))
    corpus = corpus_of(trips, SEASONS)
    counts = [TopicCounts.of(corpus, corpus.words[None] % K, K)]
    scene = Scene(trips, SEASONS, BANDS, 0)
    return scene, Cocktail(scene, corpus, counts, Recipe(THRESHOLD, **changes))


def test_removing_a_step_removes_that_step_alone():
    (scene, cocktail), tourists = cocktail_with(), np.arange(39)
    whole, weights = cocktail.scores(tourists), Pricing(scene.trips, BANDS).weights(tourists)
    assert cocktail.without_pricing().scores(tourists) * weights == pytest.approx(whole)
    old_only = whole * (np.arange(20) < 16)
    assert cocktail.without_newcomers().scores(tourists) == pytest.approx(old_only)
    assert cocktail.scores(tourists) == pytest.approx(whole)
    untaken = scene.trips.taken[:39].toarray() == 0
    for seasons, taken in ((True, scene.taken_in_season), (False, scene.trips.taken)):
        _, equal = cocktail_with(neighbours=False, seasons=seasons)
        flat = equal.without_pricing().without_newcomers().scores(tourists)
        assert flat == pytest.approx(untaken * taken.sum(axis=0) / 39, abs=1e-6)


def test_tastcontent_scores_by_correlation():
    tourist, products = np.array([[2.0, 1, 0]]), np.array([[1.0, 2, 0], [0, 1, 2]])
    assert Likeness(tourist, products).shares(np.array([0]))[0] == pytest.approx([0.5, 0])


def test_the_fitted_vote_agrees_with_the_exact_one_on_tourists_it_was_not_fitted_to():
    rng = np.random.default_rng(0)
    tastes, products = (
        rng.dirichlet(np.full(20, 0.1), 12_000),
        rng.dirichlet(np.full(300, 0.05), 20),
    )
    picks = (np.log(tastes @ products + 1e-9) + rng.gumbel(size=(12_000, 300))).argsort()[:, -3:]
    taken = sparse.csr_array((np.ones(36_000), picks.ravel(), np.arange(12_001) * 3), (12_000, 300))
    exact, tourists = Vote(rng.multinomial(30, tastes) * 1.0, taken), np.arange(300)
    tops = [vote.shares(tourists).argsort()[:, -10:] for vote in (exact, FittedVote(exact))]
    assert np.mean([len({*a} & {*b}) for a, b in zip(*tops, strict=True)]) >= 9
