"""The data quality report. It names files, lines and rules, and never a person."""

from collections.abc import Sequence
from dataclasses import asdict, astuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from tripmix.ingest.pipeline import IngestResult
from tripmix.report import charts
from tripmix.report.markdown import Section, bullets, table

_MOST_REMARKS = 50
_COUNTS = ["Read", "Loaded", "Duplicate", "Skipped", "Quarantined"]
_EFFECTS = ["Added", "Changed", "Removed"]
_FATES = {
    "loaded": charts.COLOURS[0],
    "duplicate": charts.GREY,
    "skipped": charts.COLOURS[1],
    "quarantined": charts.COLOURS[4],
}


def quality_section(ingest: IngestResult, notes: Sequence[str] = ()) -> Section:
    blocks = []
    if ingest.refusals:
        blocks += ["### Refused files", bullets(ingest.refusals)]
    if notes:
        blocks += ["### Worth knowing", bullets(notes)]
    if new := [o for o in ingest.files if o.status != "already loaded" and not o.refusal]:
        rows = [
            (o.file, o.status, o.encoding or "", *astuple(o.counts)[: len(_COUNTS)]) for o in new
        ]
        blocks += [
            "### Files of this run",
            "Rows read = loaded + duplicate + skipped + quarantined.",
            table(["File", "Outcome", "Encoding", *_COUNTS], rows, left=3),
        ]
        effects = [
            (o.file, *astuple(o.counts)[len(_COUNTS) :]) for o in new if o.status == "loaded"
        ]
        if effects:
            blocks += [
                "What each load did to the stored rows:",
                table(["File", *_EFFECTS], effects),
            ]
        if remarks := [f"{o.file}: {note}" for o in new for note in o.notes]:
            blocks.append(bullets(remarks[:_MOST_REMARKS]))
    if ingest.totals:
        totals = pd.DataFrame(
            {"feed": feed, "files": files} | asdict(counts)
            for feed, (files, counts) in ingest.totals.items()
        )
        blocks += [
            "### All loads so far",
            table(
                ["Feed", "Files", *_COUNTS],
                totals.iloc[:, : 2 + len(_COUNTS)].itertuples(index=False),
            ),
            charts.chart("What became of the rows", lambda axes: _fates(axes, totals), 2.4),
        ]
    if ingest.quarantine:
        rows = [
            (file, p.reason, ", ".join(map(str, p.lines)), p.rows) for file, p in ingest.quarantine
        ]
        blocks += ["### Quarantine", table(["File", "Reason", "First lines", "Rows"], rows, left=3)]
    return Section("data-quality", "Data quality", _summary(ingest), blocks)


def _summary(ingest: IngestResult) -> str:
    loaded = [outcome for outcome in ingest.files if outcome.status == "loaded"]
    refused = len(ingest.refusals)
    known = sum(outcome.status == "already loaded" for outcome in ingest.files)
    return (
        f"Files: {len(loaded):,} loaded, {known:,} already loaded, {refused:,} refused. "
        f"Rows: {sum(o.counts.loaded for o in loaded):,} loaded, "
        f"{sum(o.counts.quarantined for o in loaded):,} quarantined."
    )


def _fates(axes: Axes, totals: pd.DataFrame) -> None:
    shares = totals[list(_FATES)].div(totals["read"].clip(lower=1), axis=0)
    starts = shares.cumsum(axis=1) - shares
    for fate, colour in _FATES.items():
        axes.barh(totals["feed"], shares[fate], 0.6, starts[fate], color=colour, label=fate)
    axes.invert_yaxis()
    axes.set(xlabel="Share of the rows read", xlim=(0, 1))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
