"""The ingredients by name, and the weights that hold until bookings say otherwise."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Ingredient(NamedTuple):
    label: str
    default: float


INGREDIENTS = {
    # The same for every tourist: demand.py
    "month": Ingredient("Bookings in the last month", 0.1),
    "quarter": Ingredient("Bookings in the last few months", 0.3),
    "ever": Ingredient("Bookings ever", 0.1),
    "returning": Ingredient("Bookings by returning tourists", 0.1),
    "season": Ingredient("In season", 0.3),
    "sights_season": Ingredient("Sights in season", 0.3),
    "sights_last_season": Ingredient("Sights whose season has just passed", 0.0),
    "sights_fortnight": Ingredient("Demand for its sights in the last fortnight", 0.0),
    "sights_quarter": Ingredient("Demand for its sights in the last few months", 0.0),
    "weakest_sight": Ingredient("Demand for its least wanted sight", 0.0),
    "young": Ingredient("New in the catalogue", 1.0),
    "size": Ingredient("Number of sights", 0.0),
    # From other tourists' trips: together.py
    "regression": Ingredient("Booked together with the tourist's trips", 1.0),
    "walk": Ingredient("Booked together, at one remove", 0.3),
    "sights_together": Ingredient("Sights visited together with the tourist's", 0.3),
    # From the packages themselves: content.py
    "twin": Ingredient("Same sights and price as one of the trips", 0.1),
    "seen": Ingredient("Share of its sights already seen", 0.5),
    "area": Ingredient("Same areas", 0.3),
    "price_gap": Ingredient("Distance from the usual price", -0.5),
    "size_gap": Ingredient("Distance from the usual number of sights", 0.0),
    "regulars": Ingredient("Sights of frequent travellers, for one who is", 0.0),
    "taken": Ingredient("Taken before", -2.0),
    # From the cocktail: ingredients.py
    "band": Ingredient("Collaborative pricing", 0.1),
    "vote": Ingredient("TAST neighbour vote", 0.1),
}


@dataclass(frozen=True)
class Weights:
    values: dict[str, float] = field(
        default_factory=lambda: {name: own.default for name, own in INGREDIENTS.items()}
    )
    spreads: dict[str, float] = field(default_factory=dict)
    """How far each ingredient varied among a case's candidates. Empty if there were no cases."""
    cases: int = 0
