"""From a week's trips to its package lists, and their evaluation."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from tripmix.evaluation.choice import ListEvaluation, weight_figures
from tripmix.evaluation.figures import join
from tripmix.evaluation.lists import MOST_CASES, NDCG, measure, no_outcomes
from tripmix.orchestration.declare import step
from tripmix.packages.blend.scorer import Blend
from tripmix.packages.blend.training import Replay, learn_weights
from tripmix.packages.fitted import Methods
from tripmix.packages.lists import Lister, list_blocks
from tripmix.packages.neighbours import LEAST_SAMPLE
from tripmix.packages.popularity import Popularity, RecentPopularity
from tripmix.packages.purchases import next_purchases
from tripmix.packages.rules import list_rules
from tripmix.packages.scorer import Scorer, coming_season, seasons_of, usual_lead_days
from tripmix.prices import find_price_bands
from tripmix.release.format import table_writer, write_table
from tripmix.settings.schema import Settings
from tripmix.tasks.snapshot import Week
from tripmix.topics.chains import count_topics
from tripmix.topics.corpus import corpus_of
from tripmix.topics.trace import Trace
from tripmix.topics.walk import keep_compiled_programs
from tripmix.workspace import Workspace

_COMPARED = ("Blend", "Cocktail", "Recent popularity", "Popularity")


@step("Segment seasons", "Segment seasons{week.label}")
def segment_seasons(week: Week, settings: Settings) -> None:
    trips = week.model.trips()
    seasons, lead_days = seasons_of(trips, settings.seasons), usual_lead_days(trips.bookings)
    week.model.save_seasons(seasons, coming_season(seasons, week.as_of, lead_days), lead_days)


@step("Segment prices", "Segment prices{week.label}")
def segment_prices(week: Week, settings: Settings) -> None:
    week.model.save_bands(find_price_bands(week.model.trips().bookings["price"], settings.prices))


@step("Fit TAST", "Fit TAST{week.label}")
def fit_tast(week: Week, settings: Settings, workspace: Workspace) -> list[Trace]:
    keep_compiled_programs(workspace.compiled)
    scene = week.model.scene()
    counts, traces = count_topics(
        corpus_of(scene.trips, scene.seasons), settings.topics, settings.seed
    )
    week.model.save_topics(counts)
    return traces


@step("Evaluate package lists and learn the blend")
def evaluate_and_learn(holdout: Week | None, week: Week, settings: Settings) -> ListEvaluation:
    """The held-out weeks first test a blend that has not seen them, and then teach the week's."""
    trips, outcomes, replay, not_on_sale = week.model.trips(), no_outcomes(_COMPARED), None, 0
    if holdout:
        options, earlier = settings.lists, holdout.model.trips()
        cases = next_purchases(earlier, trips, holdout.as_of)
        cases = cases.sample(MOST_CASES, np.random.default_rng(settings.seed))
        # A fitted vote begins with a sample's exact one, which for few cases would cost more.
        exact_up_to = options.exact_vote_up_to if len(cases) > LEAST_SAMPLE else float("inf")
        then = Methods(holdout.model, holdout.as_of, options.new_package_correlation, exact_up_to)
        replay = Replay(holdout.as_of, then.ingredients)
        scorers: list[Scorer] = [
            Blend(then.ingredients, learn_weights(earlier, holdout.as_of, settings)),
            then.cocktail,
            RecentPopularity(earlier, holdout.as_of),
            Popularity(then.scene),
        ]
        outcomes = measure(then.scene, dict(zip(_COMPARED, scorers, strict=True)), cases)
        not_on_sale = cases.not_on_sale
    weights = learn_weights(trips, week.as_of, settings, replay)
    week.model.save_weights(weights)
    found = [
        outcomes.figures("time"),
        outcomes.leads("Blend", NDCG, "time"),
        weight_figures(weights),
    ]
    cutoff = holdout.as_of if holdout else None
    return ListEvaluation.of(settings.lists.method, outcomes, join(found), cutoff, not_on_sale)


@step("Build the lists")
def write_lists(week: Week, settings: Settings, method: str, build: Path) -> None:
    options, rules = settings.lists, list_rules(settings.lists)
    methods = Methods(
        week.model, week.as_of, options.new_package_correlation, options.exact_vote_up_to
    )
    scene, names = methods.scene, {"cocktail": "Cocktail", "recommendations": method}
    listers = [
        Lister(scene, methods.named(names[table], rules[table].repeats), rules[table])
        for table in names
    ]
    with ExitStack() as stack:
        writers = [stack.enter_context(table_writer(build, table)) for table in names]
        for parts in list_blocks(listers, len(scene.trips.tourists), options.length):
            for write, rows in zip(writers, parts, strict=True):
                write(rows)
    popular = Lister(scene, Popularity(scene), rules["recommendations"])
    write_table(build, "model/popular", popular.of_stranger(len(scene.trips.packages)))
