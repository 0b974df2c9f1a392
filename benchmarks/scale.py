"""Wall time and peak memory of every stage and command, on generated feeds of a given size.

python benchmarks/scale.py FOLDER [--scale 10] [--packages 900] [--searches 2e7] [--slow]

The feeds are generated once into FOLDER. The workspace first loads all but their last week.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import threading
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from itertools import count
from pathlib import Path

import pandas as pd
import psutil
from search_logs import END, write_weeks

import tripmix
from tripmix.sample import make_sample

_SEED = 8
_WEEKS = 8


def write_feeds(folder: Path, options: argparse.Namespace) -> None:
    """The last week's files go to new/, and the others to old/."""
    old, new = folder / "old", folder / "new"
    old.mkdir(parents=True)
    new.mkdir()
    if options.scale:
        feeds = make_sample(options.scale, _SEED, options.packages, searches=1, end=END)
        bookings = feeds["bookings"]
        is_new = bookings["updated_at"] >= pd.Timestamp(END) - pd.Timedelta(weeks=1)
        bookings[is_new].to_csv(new / "bookings-new.csv", index=False)
        feeds["bookings"] = bookings[~is_new]
        for name in ("bookings", "itineraries", "landscapes", "packages"):
            feeds[name].to_csv(old / f"{name}.csv", index=False)
    if options.searches:
        last = write_weeks(old, int(options.searches), options.destinations, _WEEKS)[-1]
        last.rename(new / last.name)


def watch(*arguments: object) -> tuple[float, dict[str, float]]:
    """A command's seconds, and the peak GB of it and its children after each line that it logs."""
    peaks, label, start = defaultdict(float), "start", time.perf_counter()
    command = [sys.executable, "-m", "tripmix", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def sample() -> None:
        while process.poll() is None:
            with suppress(psutil.Error):
                used = sum(own.memory_info().rss for own in [process, *process.children()]) / 1e9
                peaks[label] = max(peaks[label], used)
            time.sleep(0.1)

    threading.Thread(target=sample, daemon=True).start()
    lines = []
    for line in process.stderr:
        lines.append(line)
        text = line.strip().partition(" ")[2]
        label = label if text.endswith("%") or text.startswith("Warning") else text
    if process.wait():
        sys.exit("".join(lines[-30:]))
    return time.perf_counter() - start, peaks


def report(name: str, seconds: float, gigabytes: float | None) -> None:
    print(f"{name:<52}{seconds:9.3f} s" + (f"{gigabytes:7.2f} GB" if gigabytes else ""), flush=True)


def command(name: str, *arguments: object) -> tuple[float, dict[str, float]]:
    seconds, peaks = watch(*arguments)
    report(name, seconds, max(peaks.values(), default=None))
    return seconds, peaks


def look_ups(workspace: Path) -> None:
    release, numbers = tripmix.open_release(workspace), count()

    def tourist() -> str:
        return f"tourist-{1 + 47 * next(numbers)}"

    def places() -> list[str]:
        return [searched[next(numbers)], searched[next(numbers)]]

    def quick(*words: object) -> None:
        report(str(words[0]), statistics.median(watch(*words)[0] for _ in range(5)), None)

    quick("--help")
    quick("status", "--workspace", workspace)
    if "packages" in release.manifest["inputs"]:
        quick("recommend", "tourist-7", "--workspace", workspace)
        call("release.recommend", lambda: release.recommend(tourist()), 51)
        call("release.history", lambda: release.history(tourist()), 51)
        call("release.recommendations", release.recommendations)
    if "destinations" in release.manifest["inputs"]:
        known = pd.read_parquet(workspace / "releases/latest/model/destinations.parquet")
        searched = known["destination"].tolist()
        quick("similar", searched[7], "--market", "DE", "--workspace", workspace)
        call("release.similar", lambda: release.similar(places(), "DE"), 51)
        call("release.competitors", lambda: release.competitors(places()), 11)


def call(name: str, work: Callable[[], object], times: int = 1) -> None:
    report(name, statistics.median(timeit.repeat(work, number=1, repeat=times)), None)


def slow_ones(folder: Path, has_bookings: bool, where: tuple[object, ...]) -> None:
    command("evaluate", "evaluate", *where)
    span = "--from", END - timedelta(weeks=2), "--to", END - timedelta(weeks=1)
    command("backfill, two weeks", "backfill", *span, "--force", *where)
    if has_bookings:
        names = "bookings", "itineraries", "landscapes"
        frames = [pd.read_csv(folder / "old" / f"{name}.csv", dtype=str) for name in names]
        call("fit_topics, as in a run", lambda: tripmix.fit_topics(*frames, stop_early=True))


def upkeep(folder: Path, where: tuple[object, ...]) -> None:
    """Last, since these change the workspace."""
    command("validate, the last week", "validate", folder / "new", *where)
    for words in (["quarantine"], ["rollback", "--lift"], ["prune"], ["forget", "tourist-7"]):
        command(words[0], *words, *where)
    command("unload, the last file", "unload", max((folder / "new").iterdir()), *where)


def beside_handmade(folder: Path, run: float, stages: dict[str, float]) -> None:
    """Without bookings, the stages from the new file to the lists are compared, start-up aside."""
    start, script = time.perf_counter(), Path(__file__).with_name("handmade.py")
    output = subprocess.check_output([sys.executable, script, folder, folder], text=True)
    theirs = time.perf_counter() - start
    if "Fit TAST" not in stages:
        needed = ("Check searches", "Load", "Take the snapshot", "Build similar")
        run = sum(seconds for stage, seconds in stages.items() if stage.startswith(needed))
        theirs = float(output.split()[1])
    report(f"handmade.py: {theirs / run:.2f}x our {run:.1f} s", theirs, None)


def main(options: argparse.Namespace) -> None:
    folder, workspace = options.folder, options.folder / "workspace"
    if not (folder / "old").exists():
        write_feeds(folder, options)
    shutil.rmtree(workspace, ignore_errors=True)
    where = ("--workspace", workspace)
    command("ingest, all but the last week", "ingest", folder / "old", *where)
    if options.again:
        command("run, the week before", "run", "--as-of", END - timedelta(weeks=1), *where)
    seconds, peaks = command(
        "run, with the last week", "run", "--input", folder / "new", "--as-of", END, *where
    )
    manifest = json.loads((workspace / "releases/latest/manifest.json").read_bytes())
    for stage, taken in manifest["timings"].items():
        report(f"  {stage}", taken, peaks.get(stage))
    if options.handmade:
        beside_handmade(folder, seconds, manifest["timings"])
    look_ups(workspace)
    table = "recommendations" if options.scale else "similar_destinations"
    command(f"export {table}", "export", table, folder / "export.csv", *where)
    if options.slow:
        slow_ones(folder, bool(options.scale), where)
    upkeep(folder, where)


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=0, help="times the first paper's bookings")
    parser.add_argument("--packages", type=int, default=900)
    parser.add_argument("--searches", type=float, default=0)
    parser.add_argument("--destinations", type=int, default=5_000)
    parser.add_argument("--slow", action="store_true", help="also evaluate, backfill, fit_topics")
    parser.add_argument("--again", action="store_true", help="first publish the week before")
    parser.add_argument("--handmade", action="store_true", help="also time handmade.py")
    return parser


if __name__ == "__main__":
    main(parser().parse_args())
