from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from helpers import make_trips
from tripmix.evaluation.choice import choose_method
from tripmix.evaluation.figures import pick
from tripmix.evaluation.lists import NDCG, measure, no_outcomes
from tripmix.evaluation.perplexity import information_rates
from tripmix.evaluation.profile import profile
from tripmix.evaluation.splits import PaperSplit, choose_cutoff, paper_split
from tripmix.evaluation.topics import describe_topics
from tripmix.packages.popularity import Popularity
from tripmix.packages.purchases import Purchases, next_purchases
from tripmix.packages.scorer import Scene
from tripmix.prices import PriceBands
from tripmix.seasons import Seasons
from tripmix.topics.corpus import corpus_of
from tripmix.topics.estimates import TopicCounts

JUNE, AS_OF = date(2024, 6, 1), date(2025, 9, 1)


def booked_on(days):
    trips = make_trips([(0, 0, 1, 1)] * len(days), [[0]])
    return replace(trips, bookings=trips.bookings.assign(booked_on=list(days)))


def test_the_holdout_is_at_most_13_weeks_and_a_fifth_of_the_bookings():
    days = pd.date_range(end="2025-08-31", periods=1000)
    assert (AS_OF - choose_cutoff(booked_on(days), AS_OF)).days == 91
    assert (AS_OF - choose_cutoff(booked_on(days[-150:]), AS_OF)).days == 28
    assert choose_cutoff(booked_on(days[-3:]), AS_OF) is None
    assert choose_cutoff(booked_on(days[:100]), AS_OF) is None


def test_the_holdout_leaves_half_of_the_dated_bookings_after_a_migration():
    days = pd.date_range(end="2025-08-31", periods=43)
    assert (AS_OF - choose_cutoff(booked_on([days[0]] * 900 + list(days[1:])), AS_OF)).days == 21


def test_a_case_is_a_returning_tourists_first_new_package_that_was_on_sale():
    before = [(0, 0, 1, 1), (1, 0, 1, 1), (2, 1, 1, 1)]
    since = [
        (0, 0, 7, 1),
        (0, 3, 8, 1),
        (0, 2, 9, 1),
        (0, 1, 10, 1),
        (1, 4, 7, 1),
        (2, 1, 7, 1),
        (3, 0, 7, 1),
    ]
    earlier, later = (
        make_trips(before, [[0]] * 4, off_sale=[3]),
        make_trips(before + since, [[0]] * 5),
    )
    cases = next_purchases(earlier, later, JUNE)
    assert (cases.tourists.tolist(), cases.products.tolist(), cases.not_on_sale) == ([0], [2], 1)
    assert next_purchases(earlier, later, JUNE, repeats=True).products.tolist() == [0, 1]


def test_the_papers_split_holds_out_the_last_new_package_of_the_final_year():
    trips = make_trips(
        [
            (0, 0, 1, 10),
            (0, 1, 10, 30),
            (0, 0, 11, 50),
            (1, 0, 10, 20),
            (2, 0, 1, 30),
            (2, 2, 2, 40),
        ],
        [[0]] * 3,
    )
    split = paper_split(trips, AS_OF)
    assert split.test[["tourist", "package"]].to_numpy().tolist() == [[0, 1]]
    assert split.training.bookings["tourist"].tolist() == [0, 1, 2, 2]
    assert split.training.packages["price"].tolist() == pytest.approx([20, np.nan, 40], nan_ok=True)


def test_the_figures_of_a_worked_example():
    # Tourist 0 takes p2, which ranks below p1 and above p3. Tourist 1 takes p3, which has no score.
    trips = make_trips(
        [(0, 0, 1, 1), (1, 1, 1, 1), (2, 1, 1, 1), (2, 2, 1, 1)], [[0], [0, 1], [1, 2], [3]]
    )
    scene = Scene(trips, Seasons(), PriceBands(), 0)
    cases = Purchases(np.array([0, 1]), np.array([2, 3]))
    figures = measure(scene, {"Popularity": Popularity(scene)}, cases, True).full_figures("time")
    found = pick(figures, subset="all", at=None).set_index("metric")["value"].to_dict()
    assert found == pytest.approx(
        {
            "DOA": 0.25,
            "hit_rate@10": 0.5,
            NDCG: 0.5 / np.log2(3),
            "popularity_bias": (0.6875 + 0.5) / 2,
            "coverage": 0.75,
        }
    )
    assert pick(figures, subset="all", metric="graded_NDCG", at=1)["value"].item() == 0.25
    assert pick(figures, subset="new packages", metric="DOA")[
        ["value", "cases"]
    ].to_numpy().tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("cases", "lead", "expected"),
    [(400, 0.2, "Popularity"), (400, 0.005, "Blend"), (50, 0.5, "Blend")],
)
def test_a_simpler_method_is_published_only_if_it_wins_clearly(cases, lead, expected):
    empty = no_outcomes(["Blend", "Cocktail", "Popularity"])
    values = pd.DataFrame(0.3, range(cases), empty.values.columns)
    values["Popularity"] += lead + np.resize([-0.2, 0.2], cases)[:, None]
    assert choose_method("auto", replace(empty, values=values)) == expected
    assert choose_method("cocktail", replace(empty, values=values)) == "Cocktail"


@pytest.mark.parametrize("variant", ["tast", "tt"])
def test_perplexity_matches_the_definition_in_loops(variant):
    # Landscape 4 is new, and tourist 1 has not travelled in the second season.
    areas, seasons, alpha, beta = list("AABBB"), Seasons((1, 7)), 0.5, 0.1
    trips = make_trips(
        [(0, 0, 1, 1), (0, 1, 8, 1), (1, 1, 2, 1)], [[0, 2], [0, 1, 3], [1, 4]], areas
    )
    corpus, topics = corpus_of(trips, seasons, variant), np.array([0, 1, 1, 1, 0, 0, 0, 1])
    tokens = list(
        zip(
            [0] * 5 + [1] * 3,
            [0, 0, 1, 1, 1, 0, 0, 0],
            [0, 2, 0, 1, 3, 0, 1, 3],
            topics,
            strict=True,
        )
    )

    def chance(tourist, sight):
        own = [t for t in tokens if t[0] == tourist]
        own = [t for t in own if t[1] == 1 or variant == "tt"] or own
        rivals = [n for n in range(5) if areas[n] == areas[sight] or variant == "tt"]
        return sum(
            (sum(t[3] == k for t in own) + alpha)
            / (len(own) + 2 * alpha)
            * (sum(t[2:] == (sight, k) for t in tokens) + beta)
            / (sum(t[2] in rivals and t[3] == k for t in tokens) + beta * len(rivals))
            for k in range(2)
        )

    def given_area(tourist, sight):
        return chance(tourist, sight) / sum(
            chance(tourist, n) for n in range(5) if areas[n] == areas[sight]
        )

    test = pd.DataFrame({"tourist": [0, 1], "package": 2, "season": corpus.season_count - 1})
    counts = TopicCounts.of(corpus, topics[None], 2)
    expected = [[-np.log([f(t, 1), f(t, 4)]).mean() for f in (chance, given_area)] for t in (0, 1)]
    found = information_rates(PaperSplit(trips, test), test, corpus, counts, alpha, beta)
    assert found == pytest.approx(np.array(expected))


def test_topics_are_described_by_their_sights_areas_and_seasons():
    trips = make_trips(
        [(0, 0, 1, 1), (1, 0, 2, 1), (1, 1, 8, 1)], [[0, 1], [2]], ["Alps", "Alps", "Coast"]
    )
    scene = Scene(trips, Seasons((1, 7)), PriceBands(), 0)
    corpus = corpus_of(trips, scene.seasons)
    figures = describe_topics(scene, corpus, TopicCounts.of(corpus, np.array([[1, 1, 1, 0, 0]]), 3))
    largest = pick(figures, at=1).groupby("metric")[["subset", "value"]].first()
    assert largest.loc["landscape_share"].tolist() == ["0", pytest.approx(2 / 3)]
    assert largest.loc["season_share"].tolist() == ["Jan-Jun", 1]
    between = pick(figures, metric="area_correlation", subset="Alps", at=2)["value"].item()
    assert between == pytest.approx(np.corrcoef([1, 3, 0], [1, 0, 0])[0, 1])


def test_the_profile_of_a_worked_example():
    # Package 0 lasts two years. Package 1 is booked once, but its landscape lives on in package 2.
    trips = make_trips([(0, 0, 1, 1), (0, 1, 1, 1), (1, 0, 1, 1), (1, 2, 8, 1)], [[0], [1], [1]])
    days = pd.to_datetime(["2020-01-01", "2020-01-01", "2022-02-01", "2021-08-01"])
    trips = replace(trips, bookings=trips.bookings.assign(booked_on=days))
    figures = profile(Scene(trips, Seasons((1, 7)), PriceBands(), 0), date(2023, 3, 1))
    assert pick(figures, metric="density")["value"].item() == pytest.approx(4 / 6)
    survival = pick(figures, metric="survival").groupby("subset")["value"].agg(list).to_dict()
    assert survival == {"packages": [1, 0.5, 0.5], "landscapes": [1, 1, 0.5]}
