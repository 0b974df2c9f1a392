"""What `destinations.min_users` costs in held-out accuracy and in published rows.

TRIPMIX_REAL_DATA=DIR python benchmarks/minimum_support.py [fukui|flights ...]

Accuracy is that of `tripmix evaluate`, and rows are those of a release, both as of the Monday after
the last search.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from tripmix import weeks
from tripmix.evaluation.destination_study import study_destinations
from tripmix.evaluation.figures import pick
from tripmix.evaluation.masking import ACCURACY
from tripmix.operations.inputs import Inputs
from tripmix.release.format import row_count, start_release
from tripmix.settings.schema import Settings
from tripmix.tasks.destinations import build_borrowed, build_pccs
from tripmix.warehouse.connection import open_warehouse
from tripmix.warehouse.extent import get_last_event_date
from tripmix.workspace import Workspace


def measure_cost(workspace: Workspace, min_users: int) -> dict[str, float]:
    settings = Settings(destinations={"min_users": min_users, "method": "pccs"})
    with open_warehouse(workspace, settings) as db:
        as_of = weeks.monday_of(get_last_event_date(db)) + weeks.WEEK
        study_searches = Inputs.read(db, as_of, settings, in_full=True).searches
        searches = Inputs.read(db, as_of, settings).searches
    result = study_destinations(study_searches, as_of, settings.destinations, settings.seed)
    accuracy = pick(result.figures, metric=ACCURACY, split="time", subset="all").set_index("method")
    with workspace.scratch() as directory:
        searches.save(directory / "searches")
        start_release(build := directory / "build")
        build_pccs.fn(directory / "searches", settings, result.tuning.w, build)
        build_borrowed.fn(directory / "searches", settings, result.tuning.borrowing, build)
        return {
            "cases": accuracy["cases"].iloc[0],
            "borrowed accuracy": accuracy["value"]["Borrowed"],
            "PCCS accuracy": accuracy["value"][result.measured_method],
            "pccs rows": row_count(build, "pccs"),
            "borrowed rows": row_count(build, "similar_destinations"),
        }


def main(*names: str) -> None:
    results = {}
    for name in names or ("flights", "fukui"):
        path = Path(os.environ["TRIPMIX_REAL_DATA"]) / name / "searches.csv"
        with tempfile.TemporaryDirectory() as directory:
            command = [sys.executable, "-m", "tripmix", "ingest", path, "--workspace", directory]
            subprocess.run(command, check=True, capture_output=True)
            for min_users in (1, 2, 5):
                results[name, min_users] = measure_cost(Workspace(Path(directory)), min_users)
    print(pd.DataFrame(results).T.round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
