"""Both papers' experiments, and their report."""

import shutil
from datetime import date
from pathlib import Path

import pandas as pd
from prefect import runtime

from tripmix.evaluation.choice import SIMPLER, ListEvaluation, weight_figures
from tripmix.evaluation.destination_study import study_destinations
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.evaluation.figures import join
from tripmix.evaluation.lists import NDCG, no_outcomes
from tripmix.evaluation.package_study import Fitted, paper_study, time_study
from tripmix.evaluation.perplexity import perplexities
from tripmix.evaluation.profile import profile
from tripmix.evaluation.splits import paper_split
from tripmix.evaluation.topics import describe_topics
from tripmix.files import copy_permissions, list_tree
from tripmix.history import Searches
from tripmix.orchestration.declare import step
from tripmix.packages.purchases import next_purchases
from tripmix.packages.scorer import seasons_of, segment
from tripmix.release.format import write_table
from tripmix.release.manifest import write_manifest
from tripmix.report.experiments import experiment_sections
from tripmix.report.markdown import Section
from tripmix.report.page import render_page
from tripmix.settings.schema import Settings
from tripmix.tasks.snapshot import Snapshot, Week
from tripmix.workspace import Workspace


@step("Profile the data")
def profile_data(week: Week, settings: Settings) -> pd.DataFrame:
    return profile(segment(week.model.trips(), week.as_of, settings), week.as_of)


@step("Compare package methods, split by time")
def compare_by_time(holdout: Week | None, week: Week, settings: Settings) -> ListEvaluation:
    """The weekly flow's cases and scorers are among these, so its choice is the one made here."""
    setting = settings.lists.method
    if holdout is None:
        return ListEvaluation.of(setting, no_outcomes(["Blend", *SIMPLER]), join([]))
    earlier = holdout.model.trips()
    cases = next_purchases(earlier, week.model.trips(), holdout.as_of)
    outcomes, weights = time_study(Fitted.of(earlier, holdout.as_of, settings), cases, settings)
    found = [
        outcomes.full_figures("time"),
        outcomes.leads("Blend", NDCG, "time"),
        outcomes.leads("Cocktail", "DOA", "time"),
        weight_figures(weights),
    ]
    return ListEvaluation.of(setting, outcomes, join(found), holdout.as_of, cases.not_on_sale)


@step("Compare package methods, split as in the paper")
def compare_as_in_paper(week: Week, settings: Settings) -> pd.DataFrame:
    """Also describes the topics of this fit's first chain."""
    split = paper_split(week.model.trips(), week.as_of)
    if not split.training.can_be_modelled:
        return join([])
    fitted = Fitted.of(split.training, week.as_of, settings)
    corpus, chains = fitted.topics["tast"]
    found = [describe_topics(fitted.scene, corpus, chains[0])]
    if len(split.test):
        outcomes = paper_study(fitted, split, settings)
        found += [outcomes.full_figures("paper"), outcomes.leads("Cocktail", "DOA", "paper")]
    return join(found)


@step("Measure perplexity", "Measure the perplexity of {variant}")
def measure_perplexity(week: Week, settings: Settings, variant: str) -> pd.DataFrame:
    split = paper_split(week.model.trips(), week.as_of)
    if not split.training.can_be_modelled:
        return join([])
    seasons, counts = seasons_of(split.training, settings.seasons), settings.evaluation.topic_counts
    return join(
        perplexities(split, seasons, variant.lower(), k, settings) for k in sorted(set(counts))
    )


@step("Compare destination measures")
def compare_measures(folder: Path, as_of: date, settings: Settings) -> DestinationEvaluation:
    return study_destinations(Searches.load(folder), as_of, settings.destinations, settings.seed)


@step("Write the report")
def write_report(
    snapshot: Snapshot,
    settings: Settings,
    figures: list[pd.DataFrame],
    lists: ListEvaluation | None,
    destinations: DestinationEvaluation | None,
    folder: Path,
) -> list[Section]:
    rows = join([*(result.figures for result in (lists, destinations) if result), *figures])
    scene = (
        segment(snapshot.week.model.trips(), snapshot.as_of, settings) if snapshot.week else None
    )
    sections = experiment_sections(snapshot.as_of, rows, lists, destinations, scene, snapshot.notes)
    folder.mkdir()
    write_table(folder, "metrics", rows)
    page = render_page(f"tripmix evaluation as of {snapshot.as_of}", sections)
    (folder / "report.html").write_text(page, "utf-8")
    return sections


@step("Store the evaluation")
def store_evaluation(
    workspace: Workspace, settings: Settings, snapshot: Snapshot, folder: Path, verdict: str
) -> Path:
    """It replaces an earlier evaluation of the same date."""
    facts = {"inputs": snapshot.provenance["inputs"], "verdict": verdict, "notes": snapshot.notes}
    write_manifest(folder, snapshot.as_of, settings, flow_run=runtime.flow_run.id, **facts)
    target = workspace.evaluations / str(snapshot.as_of)
    with workspace.lock("evaluations"):
        workspace.create_directory(target.parent)
        for path in list_tree(folder):
            copy_permissions(target.parent, path)
        if target.exists():
            shutil.move(target, folder.with_name("replaced"))
        shutil.move(folder, target)
    return target
