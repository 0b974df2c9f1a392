"""The reports: into the release as a page, and into the dashboard as artifacts."""

import logging

import pandas as pd
from prefect.artifacts import create_markdown_artifact

from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.evaluation.figures import join
from tripmix.ingest.pipeline import IngestResult
from tripmix.operations.drift import DriftResult
from tripmix.orchestration.declare import step
from tripmix.release.format import write_table
from tripmix.report.drift import build_drift_section
from tripmix.report.evaluation import evaluation_section
from tripmix.report.markdown import Section, text
from tripmix.report.page import render_page
from tripmix.report.quality import quality_section
from tripmix.report.record import record_section
from tripmix.report.segments import segments_section
from tripmix.report.topics import topics_section
from tripmix.tasks.snapshot import Snapshot
from tripmix.topics.trace import Trace

log = logging.getLogger(__name__)


@step("Write the reports")
def write_reports(
    snapshot: Snapshot,
    ingest: IngestResult,
    notes: list[str],
    traces: list[Trace],
    lists: ListEvaluation | None,
    destinations: DestinationEvaluation | None,
    record: pd.DataFrame,
    drift: DriftResult,
) -> list[Section]:
    figures = [result.figures for result in (lists, destinations) if result]
    write_table(snapshot.build, "metrics", join([*figures, record]))
    model = snapshot.week.model if snapshot.week else None
    sections = [
        evaluation_section(snapshot.as_of, lists, destinations),
        *([record_section(record)] if len(record) else []),
        segments_section(model.scene(), model.lead_days()) if model else segments_section(None),
        *([topics_section(traces)] if traces else []),
        *([build_drift_section(drift)] if drift.changes else []),
        quality_section(ingest, notes),
    ]
    page = render_page(f"tripmix report as of {snapshot.as_of}", sections)
    (snapshot.build / "report.html").write_text(page, "utf-8")
    for verdict in sections[0].summary.split("\n"):
        log.info("%s", verdict)
    return sections


@step("Attach the reports")
def attach_reports(sections: list[Section]) -> None:
    for section in sections:
        attach(section)


def attach(section: Section) -> None:
    artifact = create_markdown_artifact(section.markdown(), section.key, text(section.summary))
    log.info("Report %s, in the dashboard: /artifacts/artifact/%s", section.key, artifact)
