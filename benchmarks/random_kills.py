"""Kills five operations at random moments, and verifies the workspace after each kill.

python benchmarks/random_kills.py [KILL_COUNT [SEED]]

The kills are divided evenly among a load, a publication, `unload`, `prune` and `forget`. Each hits
a fresh copy of a workspace with generated data and real builds. Its moment is random within the
duration of the undisturbed operation, after imports. For a load and a publication, which prepare
first and write last, later moments are more likely. A kill that comes too late is not counted.

After a kill, each table and each build must equal their state before or after the undisturbed
operation, and every build must match its checksums. Repeating the operation must then give exactly
the undisturbed result.
"""

import hashlib
import io
import logging
import multiprocessing
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from datetime import date
from multiprocessing.connection import Connection
from pathlib import Path

import duckdb

from tripmix import open_release
from tripmix.cli import app
from tripmix.operations.access import lock_workspace
from tripmix.release import store
from tripmix.release.checksums import find_damaged_files
from tripmix.release.manifest import read_manifest, save_manifest
from tripmix.sample import make_sample
from tripmix.workspace import Workspace

NEW_WEEK = date(2025, 9, 8)
SETTINGS = """
topics = { count = 8, sweeps = 30, chains = 1 }
feeds.bookings.mode = "merge"
"""
SEARCH_WEEKS = (date.today() - date(2025, 8, 1)).days // 7  # expires a part of the searches
RETENTION = (
    f"[retention]\nweeks = 1\nrebuilt_weeks = 0\nunload_weeks = 0\nsearch_weeks = {SEARCH_WEEKS}"
)
COMMANDS = {
    "load": ["ingest"],
    "publish": [],
    "unload": ["unload", "bookings-2.csv"],
    "prune": ["prune"],
    "forget": ["forget", "tourist-7"],
}
WRITE_LAST = ("load", "publish")
HASHED_COLUMNS = {
    **dict.fromkeys(("bookings", "received_bookings", "searches", "packages", "quarantine"), "row"),
    "loads": "load_id, file, rows_loaded, unloaded_at is null",
}
PRELOADED_MODULES = ["__main__", "tripmix.flows", "tripmix.operations.forget"]
PROCESSES = multiprocessing.get_context("forkserver")

type State = dict[str, str]


def invoke_cli(workspace: Workspace, *arguments: str) -> None:
    with redirect_stdout(io.StringIO()):
        status = app([*arguments, "--workspace", str(workspace.root)], standalone_mode=False)
    assert not status, arguments


def create_template(root: Path) -> Workspace:
    """Return a workspace with three builds, a rollback pin and two files that are not loaded."""
    workspace = Workspace(root)
    workspace.create()
    workspace.settings_file.write_text(SETTINGS)
    feeds = make_sample(scale=0.06, packages=120)
    bookings = feeds.pop("bookings")
    searches = feeds.pop("searches")
    part_numbers = bookings["booking_id"].factorize()[0] % 3
    feeds |= {f"bookings-{number + 1}": bookings[part_numbers == number] for number in (0, 1)}
    for name, rows in (feeds | {"searches-1": searches[::2]}).items():
        rows.to_csv(workspace.inbox / f"{name}.csv", index=False)
    for as_of in ("2025-08-25", "2025-08-25", "2025-09-01"):
        command = [sys.executable, "-m", "tripmix", "run", "--as-of", as_of, "--workspace", root]
        subprocess.run(command, check=True, capture_output=True)
    build = shutil.copytree(store.find_build(workspace, None), root / "new-build")
    save_manifest(build, read_manifest(build) | {"as_of": str(NEW_WEEK)})
    invoke_cli(workspace, "rollback")
    bookings[part_numbers == 2].to_csv(workspace.inbox / "bookings-3.csv", index=False)
    searches[1::2].to_csv(workspace.inbox / "searches-2.csv", index=False)
    shutil.rmtree(workspace.prefect)
    shutil.rmtree(workspace.compiled, ignore_errors=True)
    return workspace


def copy_template(template: Workspace, operation: str) -> Workspace:
    root = template.root.with_name("workspace")
    shutil.rmtree(root, ignore_errors=True)
    workspace = Workspace(shutil.copytree(template.root, root, symlinks=True))
    if operation == "prune":
        workspace.settings_file.write_text(SETTINGS + RETENTION)
    return workspace


def run_operation(workspace: Workspace, operation: str, pipe: Connection | None = None) -> None:
    logging.disable(logging.WARNING)
    if operation == "publish":
        with lock_workspace(workspace, workspace.settings()), workspace.scratch() as scratch:
            build = shutil.copytree(workspace.root / "new-build", scratch / "release")
            notify_parent(pipe)
            store.publish_build(workspace, build, NEW_WEEK, NEW_WEEK)
            notify_parent(pipe)
    else:
        notify_parent(pipe)
        invoke_cli(workspace, *COMMANDS[operation])
        notify_parent(pipe)


def notify_parent(pipe: Connection | None) -> None:
    if pipe:
        pipe.send(None)


def run_in_process(workspace: Workspace, operation: str, timeout: float | None) -> float | None:
    """Return the operation's duration in seconds, or None if it was killed at `timeout`."""
    receiver, sender = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=run_operation, args=(workspace, operation, sender))
    process.start()
    sender.close()
    receiver.recv()
    start = time.monotonic()
    if not receiver.poll(timeout):
        process.kill()
    seconds = time.monotonic() - start
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL), operation
    try:
        receiver.recv()
    except EOFError:
        return None
    return seconds


def read_state(workspace: Workspace) -> State:
    """Return digests of the warehouse's rows and of each build, and the build of `latest`."""
    state = {"latest": open_release(workspace.root).path.name.removesuffix(".ready")}
    for build in store.list_builds(workspace):
        assert not find_damaged_files(build), build
        tables = sorted(build.rglob("*.parquet"))
        digest = hashlib.sha256(b"".join(map(Path.read_bytes, tables))).hexdigest()
        state[build.name.removesuffix(".ready")] = digest
    with duckdb.connect(workspace.warehouse, read_only=True) as db:
        for table, row in HASHED_COLUMNS.items():
            query = f"select count(*), sum(hash({row})) from {table} as row"
            state[table] = repr(db.sql(query).fetchall())
    return state


def verify_recovery(workspace: Workspace, operation: str, before: State, after: State) -> str:
    """Assert that nothing was lost, and return how far the killed operation had come."""
    state = read_state(workspace)
    for key in {*before, *after, *state}:
        assert state.get(key) in (before.get(key), after.get(key)), (operation, key)
    is_committed = all(state[table] == after[table] for table in HASHED_COLUMNS)
    if operation != "prune":  # whose two retention rules are separate transactions
        assert is_committed or all(state[table] == before[table] for table in HASHED_COLUMNS)
    if (operation == "unload" and is_committed) or f"{NEW_WEEK}.1" in state:
        # a repetition would be refused, or would add a revision
        invoke_cli(workspace, "repair")
    else:
        run_operation(workspace, operation)
    assert read_state(workspace) == after, operation
    assert (workspace.releases / "latest").resolve().name == after["latest"]
    assert not [*workspace.releases.rglob("*.tmp"), *workspace.internal.glob("runs/*")]
    return "unchanged" if state == before else "complete" if state == after else "partial"


def main(kill_count: str = "300", seed: str = "0") -> None:
    PROCESSES.set_forkserver_preload(PRELOADED_MODULES)
    generator = random.Random(seed)
    kills_per_operation = int(kill_count) // len(COMMANDS)
    with tempfile.TemporaryDirectory() as directory:
        template = create_template(Path(directory).resolve() / "template")
        for operation in COMMANDS:
            workspace = copy_template(template, operation)
            before = read_state(workspace)
            seconds = run_in_process(workspace, operation, None) or 0
            after = read_state(workspace)
            assert before != after, operation
            outcomes = Counter[str]()
            locked_count = 0
            while outcomes.total() < kills_per_operation:
                workspace = copy_template(template, operation)
                timeout = seconds * generator.betavariate(3 if operation in WRITE_LAST else 1, 1)
                if duration := run_in_process(workspace, operation, timeout):
                    seconds = duration
                    continue
                holders = {path.stem for path in workspace.internal.glob("*.holder")}
                locked_count += bool(holders & {"warehouse", "releases"})
                outcomes[verify_recovery(workspace, operation, before, after)] += 1
            print(
                f"{operation}: {outcomes.total()} kills, {locked_count} with the warehouse or the "
                f"releases locked. State after the kill: {dict(sorted(outcomes.items()))}",
                flush=True,
            )
    print(f"{kills_per_operation * len(COMMANDS)} kills, and nothing was lost.")


if __name__ == "__main__":
    main(*sys.argv[1:])
