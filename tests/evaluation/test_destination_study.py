from datetime import date

import numpy as np
import pytest

from helpers import make_searches
from tripmix.evaluation.destination_study import OTHER_MARKETS, study_destinations
from tripmix.evaluation.destinations import evaluate_destinations
from tripmix.evaluation.figures import pick
from tripmix.evaluation.tuning import DEFAULT_W
from tripmix.report.destinations import verdict
from tripmix.settings.schema import DestinationSettings


def accuracy(rows, **settings):
    result = evaluate_destinations(make_searches(rows, 20), DestinationSettings(**settings), 0)
    found = pick(result.figures, task="destinations", subset="all")
    return result.tuning, {f.method: (f.value, f.cases) for f in found.itertuples()}


def twins(week, shift=1, market=0):
    """Ten users, each of whom searches a pair of their own among twenty destinations."""
    users = 100 * week + 10 * market + np.arange(10)
    return [(market, user, (2 * user + step) % 20, week) for user in users for step in (0, shift)]


def test_pairs_seen_before_are_found_and_popularity_gets_chance():
    _, found = accuracy(twins(0) + twins(1))
    assert found["PCCS"] == (1, 10)
    assert found["Popularity"] == (pytest.approx(5 / 19), 10)


def test_the_test_week_does_not_reach_the_matrices():
    _, found = accuracy(twins(0, shift=3) + twins(1))
    assert found["PCCS"] == (0, 10)


def test_a_new_markets_cases_are_misses_for_pccs_and_not_dropped():
    _, found = accuracy(twins(0, market=2) + twins(1) + twins(1, market=1))
    assert (found["PCCS"], found["Borrowed"]) == ((0, 10), (1, 10))


def test_o4_published_accuracy_is_filtered_and_the_papers_is_not():
    rows = twins(0) + twins(1)  # one user for each pair of the training week
    result = evaluate_destinations(make_searches(rows, 20), DestinationSettings(method="pccs"), 0)
    rates = pick(result.figures, task="destinations", subset="all").set_index("method")["value"]
    assert (result.method, rates["PCCS"], rates[result.measured_method]) == ("PCCS", 1, 0)
    assert "min_users, it has 0.0%" in verdict(result)
    assert "Filtered PCCS" not in accuracy(rows, method="pccs", min_users=1)[1]


def test_o4_borrowed_accuracy_has_no_hit_from_an_unpublished_destination():
    training = [(0, user, 0, 1) for user in (0, 1)] + [(0, 2, 1, 1)]
    rows = training + [(0, user, code, 0) for user in range(10, 30) for code in (0, 1)]
    assert accuracy(rows)[1]["Borrowed"] == (0, 20)
    assert accuracy(rows, min_users=1)[1]["Borrowed"][0] > 0


def test_few_cases_keep_the_default_w_and_a_setting_overrides_it():
    rows = twins(0) + twins(5) + twins(6)
    assert (accuracy(rows)[0].w, accuracy(rows, w=0.2)[0].w) == (DEFAULT_W, 0.2)


def study(rows):
    return study_destinations(
        make_searches(rows, 20), date(2025, 9, 1), DestinationSettings(), 0
    ).figures


def test_each_window_is_made_from_its_own_weeks():
    # The test week's pairs were last seen six weeks before it, and other pairs a year before.
    last_year = [row for week in range(53, 61) for row in twins(week, shift=3)]
    figures = pick(
        study(twins(0) + twins(6) + last_year), method="CCS", metric="top5_accuracy", subset="all"
    )
    assert figures.set_index("split")["value"].to_dict() == {
        "time": 1,
        "8 weeks": 1,
        "4 weeks": 0,
        "this year": 1,
        "a year before": 0,
    }


def test_a_market_has_a_mean_and_spread_over_weeks_and_thin_ones_are_pooled():
    thin = [row for week in range(3) for market in (1, 2) for row in twins(week, market=market)[:2]]
    figures = study(twins(0) + twins(1) + twins(2, shift=3) + thin)
    found = pick(figures, method="CCS", week=None).dropna(subset="market")
    assert found.set_index(["market", "metric"])["value"].to_dict() == pytest.approx(
        {
            ("m0", "weekly_mean"): 0.5,
            ("m0", "weekly_sd"): np.std([0, 1], ddof=1),
            (OTHER_MARKETS, "weekly_mean"): 1,
            (OTHER_MARKETS, "weekly_sd"): 0,
        }
    )
