"""The report of `tripmix evaluate`. It opens with the verdict, and each section with its own."""

from datetime import date

import pandas as pd

from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.packages.scorer import Scene
from tripmix.report import destinations, lists
from tripmix.report.experiments.data import data_section
from tripmix.report.experiments.measures import measures_section
from tripmix.report.experiments.methods import methods_section
from tripmix.report.experiments.topics import topics_section
from tripmix.report.markdown import Section, bullets, under


def experiment_sections(
    as_of: date,
    figures: pd.DataFrame,
    of_lists: ListEvaluation | None,
    of_places: DestinationEvaluation | None,
    scene: Scene | None,
    notes: list[str],
) -> list[Section]:
    verdicts, sections = [], []
    if of_lists and scene:
        sections.append(methods_section(figures, of_lists))
        verdicts.append(f"{lists.verdict(of_lists)} {sections[-1].summary}")
    if of_places:
        sections.append(measures_section(of_places, as_of))
        verdicts.append(f"{destinations.verdict(of_places)} {sections[-1].summary}")
    if scene:
        sections += [topics_section(figures), data_section(figures, scene)]
    blocks = under("Worth knowing", [bullets(notes)] if notes else [])
    return [Section("experiments-verdict", "Verdict", "\n".join(verdicts), blocks), *sections]
