"""`tripmix evaluate` names the package method that the weekly flow publishes."""

from datetime import date

import pandas as pd
import pytest

from tripmix.evaluation.figures import pick
from tripmix.evaluation.lists import NDCG, Outcomes
from tripmix.packages.fitted import ModelFolder
from tripmix.report.lists import verdict
from tripmix.settings.schema import Settings
from tripmix.tasks import experiments, packages
from tripmix.tasks.snapshot import Week
from tripmix.topics.chains import count_topics
from tripmix.topics.corpus import corpus_of

TOPICS = {"count": 8, "sweeps": 30, "chains": 1}


@pytest.fixture(scope="module")
def weeks(sample, tmp_path_factory):
    """The holdout, fitted as the weekly flow fits it, and the week."""
    holdout, week = (
        Week(day, ModelFolder(tmp_path_factory.mktemp("model")))
        for day in (date(2025, 6, 2), date(2025, 9, 1))
    )
    for own, trips in zip((holdout, week), sample, strict=True):
        trips.save(own.model.path)
    settings = Settings(topics=TOPICS)
    packages.segment_seasons.fn(holdout, settings)
    packages.segment_prices.fn(holdout, settings)
    corpus = corpus_of(sample[0], holdout.model.seasons()[0])
    holdout.model.save_topics(count_topics(corpus, settings.topics, settings.seed)[0])
    return holdout, week


@pytest.mark.integration
def test_both_flows_choose_from_the_same_figures(weeks, monkeypatch):
    monkeypatch.setattr(Outcomes, "clearly_beats", lambda _, method, __: method == "Cocktail")
    weekly, full = (
        task.fn(*weeks, Settings(topics=TOPICS))
        for task in (packages.evaluate_and_learn, experiments.compare_by_time)
    )
    ours, theirs = (
        pick(own.figures, metric=NDCG, subset="all").set_index("method") for own in (weekly, full)
    )
    pd.testing.assert_frame_equal(ours, theirs.loc[ours.index])
    assert weekly.method == full.method == "Cocktail"
    assert verdict(full).endswith("the paper's cocktail, which clearly beat the blend.")


@pytest.mark.parametrize("has_holdout", [True, False])
@pytest.mark.integration
def test_the_setting_overrides_the_choice(weeks, has_holdout):
    settings = Settings(topics=TOPICS, lists={"method": "popularity"})
    result = experiments.compare_by_time.fn(weeks[0] if has_holdout else None, weeks[1], settings)
    assert verdict(result).endswith("those of popularity, as lists.method says.")


def test_with_no_holdout_the_default_is_the_blend(weeks):
    assert experiments.compare_by_time.fn(None, weeks[1], Settings()).method == "Blend"
