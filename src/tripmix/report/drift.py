"""The drift report: each metric in the baseline and in the new build."""

from tripmix.data_contracts.drift import METRICS
from tripmix.operations.drift import DriftResult, describe_change, format_value
from tripmix.report.markdown import Section, bullets, table


def build_drift_section(drift: DriftResult, acceptance_command: str | None = None) -> Section:
    violations = [change for change in drift.changes if change.violation]
    summary = (
        f"Compared with the build {drift.baseline}, {len(violations) or 'none'} of "
        f"{len(drift.changes)} metrics changed beyond their limits."
    )
    blocks = [bullets(map(describe_change, violations))] if violations else []
    if acceptance_command:
        summary += " The week was not published."
        blocks += [
            "If a feed is wrong, correct or unload it, and run again. `tripmix status` lists the "
            "recent loads. If the changes are real, accept them:",
            f"``` {acceptance_command} ```",
        ]
    rows = [
        (
            METRICS[change.metric].label,
            drift.describe_outcome(change).upper() if change.violation else "passed",
            format_value(change.metric, change.before),
            format_value(change.metric, change.after),
        )
        for change in sorted(drift.changes, key=lambda change: not change.violation)
    ]
    blocks.append(table(["Metric", "Outcome", "Baseline", "This build"], rows, left=2))
    blocks.append("A change of any size passes if it has too few rows to rule out chance.")
    return Section("drift", "Drift", summary, blocks)
