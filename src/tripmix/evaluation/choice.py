"""Which package lists to publish, and what the blend has learned."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import pandas as pd

from tripmix.evaluation.figures import figures, join
from tripmix.evaluation.lists import NDCG, Outcomes
from tripmix.packages.blend.weights import INGREDIENTS, Weights

SIMPLER = ("Cocktail", "Popularity")


@dataclass(frozen=True)
class ListEvaluation:
    cutoff: date | None
    """The as-of date that was replayed; None if the history is too short to hold any out."""
    not_on_sale: int
    method: str
    """The one to publish."""
    is_set: bool
    """Whether that is the user's choice."""
    figures: pd.DataFrame

    @classmethod
    def of(
        cls,
        setting: str,
        outcomes: Outcomes,
        figures: pd.DataFrame,
        cutoff: date | None = None,
        not_on_sale: int = 0,
    ) -> Self:
        """`setting` is lists.method."""
        method = choose_method(setting, outcomes)
        return cls(cutoff, not_on_sale, method, setting != "auto", figures)


def choose_method(setting: str, outcomes: Outcomes) -> str:
    """The blend, unless a simpler method clearly beat it on the held-out weeks."""
    if setting != "auto":
        return setting.title()
    winners = [method for method in SIMPLER if outcomes.clearly_beats(method, "Blend")]
    return max(winners, key=lambda method: outcomes.of(NDCG)[method].mean(), default="Blend")


def weight_figures(weights: Weights) -> pd.DataFrame:
    """An ingredient's pull is its weight times its spread: what it typically adds to a log-odds."""
    values = pd.Series(weights.values).rename(
        {name: own.label for name, own in INGREDIENTS.items()}
    )
    pulls = values * [weights.spreads.get(name, float("nan")) for name in weights.values]
    parts = [
        figures({"subset": own.index, "value": own.to_numpy()}, metric=metric)
        for metric, own in {"weight": values, "pull": pulls}.items()
    ]
    return join(parts).assign(task="tuning", method="Blend", cases=weights.cases)
