"""Kills an ingest or a publication before each of its steps in turn, and prints how many there are.

python kill_everywhere.py ingest|publish WORKSPACE COPIES

Each kill is of a forked process, in a copy of the workspace named by the step's number.
"""

import os
import shutil
import signal
import sys
from datetime import date
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from helpers import Desk
from tripmix import sql
from tripmix.release import store
from tripmix.warehouse import connection

STEPS = {
    "ingest": [(sql, "run"), (os, "replace"), (connection, "_migrate"), (shutil, "rmtree")],
    "publish": [(os, "rename"), (os, "replace"), (os, "symlink"), (os, "unlink")],
}
QUIET = ("session", "booking_versions", "has_schema", "schema_version")


def die_before(work, number):
    steps = count()

    def watch(real):
        def step(*arguments, **options):
            if (
                not any(own in QUIET for own in arguments if isinstance(own, str))
                and next(steps) == number
            ):
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments, **options)

        return step

    for module, name in STEPS[work]:
        setattr(module, name, watch(getattr(module, name)))


def main(work, workspace, copies):
    for number in count():
        desk = Desk(shutil.copytree(workspace, Path(copies) / str(number), symlinks=True))
        if os.fork() == 0:
            die_before(work, number)
            if work == "ingest":
                desk.ingest()
            else:
                store.publish_build(
                    desk.workspace, desk.workspace.root / "build", date(2025, 9, 8), date.max
                )
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.wait()[1])) != -signal.SIGKILL:
            print(number)
            sys.exit(status)


main(*sys.argv[1:])
