"""The weekly evaluation: the published methods beside the papers' and popularity."""

from datetime import date

from tripmix.evaluation.choice import ListEvaluation
from tripmix.evaluation.destinations import DestinationEvaluation
from tripmix.report import destinations, lists
from tripmix.report.markdown import Section, under


def evaluation_section(
    as_of: date, of_lists: ListEvaluation | None, of_places: DestinationEvaluation | None
) -> Section:
    verdicts, blocks = [], []
    if of_lists:
        verdicts.append(lists.verdict(of_lists))
        blocks += under("Package lists", lists.time_split(of_lists))
        blocks += under("The blend's weights", lists.blend_weights(of_lists.figures))
    if of_places:
        verdicts.append(destinations.verdict(of_places))
        tested = destinations.masked_searches(of_places, as_of)
        blocks += under("Destinations", tested + destinations.tuned(of_places.tuning))
    return Section("evaluation", "Evaluation", "\n".join(verdicts), blocks)
