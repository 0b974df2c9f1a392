"""What a company is willing to list, beyond what is on sale."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from tripmix.arrays import Bools
from tripmix.settings.schema import ListSettings


@dataclass(frozen=True)
class Rules:
    allow: Collection[str] | None = None
    deny: Collection[str] = ()
    max_price: float | None = None
    repeats: bool = False
    also: Rules | None = None
    """Further limits on the packages."""

    @classmethod
    def of(cls, settings: dict[str, Any]) -> Self:
        """From the [lists] settings, as a manifest has them."""
        return cls(**{f.name: settings[f.name] for f in fields(cls) if f.name in settings})

    def permits(self, packages: pd.DataFrame) -> Bools:
        """For each row of a snapshot's packages. One with no price is above any ceiling."""
        permitted = packages["on_sale"].to_numpy() & ~named(packages, self.deny)
        if self.allow is not None:
            permitted &= named(packages, self.allow)
        if self.max_price is not None:
            permitted &= packages["price"].to_numpy() <= self.max_price
        return permitted & self.also.permits(packages) if self.also else permitted

    def unknown(self, packages: pd.DataFrame) -> list[str]:
        known = {*packages["package_id"], *packages["product_id"].dropna()}
        return [name for name in [*(self.allow or ()), *self.deny] if name not in known]


def list_rules(settings: ListSettings) -> dict[str, Rules]:
    """For each table of lists. The paper's cocktail never repeats a trip."""
    rules = Rules.of(settings.model_dump())
    return {"recommendations": rules, "cocktail": replace(rules, repeats=False)}


def named(packages: pd.DataFrame, ids: Collection[str]) -> Bools:
    return np.asarray(packages["package_id"].isin(ids) | packages["product_id"].isin(ids))
