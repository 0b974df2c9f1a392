"""The user's suites, from the workspace's directory expectations/."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import great_expectations as gx
import pandas as pd

from tripmix.data_contracts import gate
from tripmix.data_contracts.gate import Rule
from tripmix.errors import UsageError
from tripmix.ingest.feeds import Feed

_ROW_BY_ROW = re.compile(r"expect_(column_(pair_)?values?_|multicolumn_sum|select_column_values)")
_ACROSS_ROWS = re.compile(r"to_be_unique$|creasing|z_scores")


@dataclass(frozen=True)
class SuiteResult:
    reasons: pd.Series
    """Of the rows to quarantine, by index."""
    warnings: list[str]
    refusals: list[str]


@dataclass(frozen=True)
class CustomExpectations:
    feed: Feed
    rules: list[Rule]

    @classmethod
    def from_files(cls, paths: list[Path], feed: Feed) -> Self:
        return cls(
            feed, [_prepare_rule(rule, path, feed) for path in paths for rule in _load_rules(path)]
        )

    @property
    def need_whole_file(self) -> bool:
        return any(
            not _ROW_BY_ROW.match(rule["type"])
            or _ACROSS_ROWS.search(rule["type"])
            or rule["kwargs"].get("mostly", 1) < 1
            for rule in self.rules
        )

    def validate_rows(self, rows: pd.DataFrame) -> SuiteResult:
        """A failed critical rule quarantines its rows or, if it is about none, refuses the file."""
        failures, warnings, refusals = [], [], []
        try:
            results = gate.validate(self.rules, rows[list(self.feed.columns)])
        except gate.RuleCrashed as error:
            columns = ", ".join(self.feed.columns)
            raise UsageError(f"{error} The columns of {self.feed.name} are {columns}.") from None
        for rule, result in zip(self.rules, results, strict=True):
            if result.success:
                continue
            if rule.get("severity", "critical") != "critical":
                warnings.append(f"warning: {rule['description']}")
            elif len(reasons := gate.failing_rows(rule, result)):
                failures.append(reasons)
            else:
                observed = result.result.get("observed_value")
                shown = f" (observed: {observed:g})" if pd.api.types.is_number(observed) else ""
                refusals.append(rule["description"] + shown)
        return SuiteResult(gate.first_reasons(failures), warnings, refusals)


def _load_rules(path: Path) -> list[Rule]:
    try:
        document = json.loads(path.read_bytes())
        suite = gx.ExpectationSuite(**document)
    except Exception as error:  # Great Expectations raises many kinds
        reason = " ".join(str(error).split())[:300]
        raise UsageError(f"{path} is not a Great Expectations suite: {reason}") from None
    rules = suite.to_json_dict()["expectations"]
    # Great Expectations only logs an expectation that it cannot construct, and drops it.
    dropped = Counter(rule.get("type") for rule in document.get("expectations") or [])
    dropped.subtract(rule["type"] for rule in rules)
    if names := [str(name) for name in +dropped]:
        raise UsageError(
            f"{path} has an expectation that cannot be applied: {', '.join(names)}. Check its name "
            "and its arguments. Custom expectation classes are not supported."
        )
    return rules


def _prepare_rule(rule: Rule, path: Path, feed: Feed) -> Rule:
    """With a description, and with times that compare with the gate's zoned columns."""
    options = dict(rule["kwargs"])
    column = options.get("column", "")
    if feed.columns.get(column) in ("date", "date bound", "time"):
        for name in ("min_value", "max_value"):
            if isinstance(options.get(name), str):
                options[name] = pd.to_datetime(options[name], utc=True).isoformat()
        if "value_set" in options:
            options["value_set"] = [
                pd.to_datetime(value, utc=True) for value in options["value_set"]
            ]
    what = rule.get("description") or f"{column} fails {rule['type']}".strip()
    return rule | {"id": None, "kwargs": options, "description": f"{what} ({path.name})"}
