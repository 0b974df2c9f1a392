"""The Prefect flows. Call them like functions, alone or from flows of your own."""

from tripmix.flows.backfill_flow import backfill
from tripmix.flows.evaluate_flow import evaluate
from tripmix.flows.weekly_flow import weekly

__all__ = ["backfill", "evaluate", "weekly"]
