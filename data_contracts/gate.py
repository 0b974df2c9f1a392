"""Applies suites to pandas batches, and says which rows fail and why."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from threading import Lock, RLock
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types import base
from great_expectations.execution_engine import pandas_execution_engine
from tqdm import tqdm

Rule = dict[str, Any]
"""An expectation, as in a suite's JSON."""

_BATCH_ROWS = 2_500_000
_EVERY_FAILING_ROW = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
_one_at_a_time = Lock()
# Below this size it fingerprints each batch, which takes longer than all the rules.
pandas_execution_engine.HASH_THRESHOLD = 0
# Its hidden progress bars would make a semaphore, and with it a process that reports it as leaked.
tqdm.set_lock(RLock())


class RuleCrashed(RuntimeError):
    """An expectation could not be checked."""


def failures(rows: pd.DataFrame, *suites: str) -> pd.Series:
    """For each failing row, by its index, the description of the first rule that it breaks.

    Rows are checked in batches, which is as far as a rule on uniqueness sees.
    """
    rules = [rule for suite in suites for rule in _list_rules(suite) if _applies(rule, rows)]
    found = []
    for start in range(0, len(rows), _BATCH_ROWS):
        results = validate(rules, rows.iloc[start : start + _BATCH_ROWS])
        found += [failing_rows(*pair) for pair in zip(rules, results, strict=True)]
    return first_reasons(found)


def failing_rows(rule: Rule, result: Any) -> pd.Series:
    lines = result.result.get("unexpected_index_list") or []
    return pd.Series(rule["description"], pd.Index(lines, "int64"), "str")


def first_reasons(found: Sequence[pd.Series]) -> pd.Series:
    reasons = pd.concat([pd.Series([], pd.Index([], "int64"), "str"), *found])
    return reasons[~reasons.index.duplicated()].sort_index()


def validate(rules: Sequence[Rule], rows: pd.DataFrame) -> list[Any]:
    """The result of each rule, in the rules' order."""
    numbered = [rule | {"meta": {"number": number}} for number, rule in enumerate(rules)]
    with _one_at_a_time:
        batch = _batch_definition().get_batch({"dataframe": _vectorisable(rows)})
        suite = gx.ExpectationSuite(name="rules", expectations=numbered)
        outcome = batch.validate(suite, result_format=_EVERY_FAILING_ROW)
        batch.data.execution_engine.batch_manager.batch_data_cache.clear()  # or it keeps the rows
    results = {result.expectation_config.meta["number"]: result for result in outcome.results}
    for number, rule in enumerate(rules):
        # An expectation that crashes raises nothing and finds no failing row.
        if crash := _crash(results[number].exception_info):
            raise RuleCrashed(f"The rule {rule['description']!r} could not be checked: {crash}")
    return [results[number] for number in range(len(rules))]


@cache
def read_suite(suite: str) -> dict[str, Any]:
    return json.loads(files("tripmix.data_contracts").joinpath(f"{suite}.json").read_bytes())


def _list_rules(suite: str) -> list[Rule]:
    return read_suite(suite)["expectations"]


def _applies(rule: Rule, rows: pd.DataFrame) -> bool:
    """A rule costs 50 ms however few the rows, so those on what a file lacks are left out."""
    given = f"{rule['kwargs'].get('column')}_given"
    is_required = rule["type"].endswith("not_be_null") and given not in json.dumps(rule)
    return given not in rows or is_required or rows[given].any()


@cache
def _batch_definition() -> Any:
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_pandas("rows")
    return source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("rows")


def _vectorisable(rows: pd.DataFrame) -> pd.DataFrame:
    """Great Expectations loops over the rows of a datetime column unless it has a zone."""
    times = rows.select_dtypes("datetime")
    return rows.assign(**{name: times[name].dt.tz_localize("UTC") for name in times})


def _crash(info: dict[str, Any]) -> str | None:
    """It is one account, or one for each metric."""
    accounts = [info] if "raised_exception" in info else info.values()
    return next((own["exception_message"] for own in accounts if own["raised_exception"]), None)
