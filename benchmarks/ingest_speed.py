"""From a file to a validated warehouse, beside DuckDB's bare read_csv; and an unchanged inbox.

python benchmarks/ingest_speed.py [MILLIONS_OF_SEARCHES]
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 3
COLUMNS = {"user_id": "text", "destination": "text", "market": "text", "searched_at": "timestamp"}


def bare(path: Path, folder: Path | None) -> float:
    import duckdb

    start = time.perf_counter()
    with duckdb.connect(folder / "bare.duckdb" if folder else ":memory:") as db:
        db.execute(
            "create table t as from read_csv(?, columns = ?, header = true)", [str(path), COLUMNS]
        )
    return time.perf_counter() - start


def in_memory(path: Path, _: Path) -> float:
    return bare(path, None)


def ours(path: Path, folder: Path) -> float:
    import tripmix.ingest.staging  # noqa: F401 (start-up is not timed)
    from tripmix.cli.feeds import ingest

    start = time.perf_counter()
    ingest([str(path)], folder)
    return time.perf_counter() - start


def in_a_new_process(name: str, path: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output([sys.executable, __file__, name, path, folder], text=True)
    return json.loads(output.splitlines()[-1])


def one_file(searches: int, folder: Path) -> None:
    from search_logs import write_weeks

    path = folder / "searches.csv"
    with path.open("wb") as whole:
        for number, week in enumerate(write_weeks(folder / "weeks", searches, 5_000)):
            with week.open("rb") as rows:
                rows.seek(len(rows.readline()) if number else 0)
                shutil.copyfileobj(rows, whole)
            week.unlink()
    runs = [
        [in_a_new_process(name, path) for name in ("bare", "in_memory", "ours")]
        for _ in range(REPEATS)
    ]
    seconds = [statistics.median(run[side]["seconds"] for run in runs) for side in range(3)]
    print(
        f"{searches:,} searches, {path.stat().st_size / 1e6:,.0f} MB: tripmix {seconds[2]:.1f} s, "
        f"{seconds[2] / seconds[0]:.1f}x read_csv into a file ({seconds[0]:.1f} s) and "
        f"{seconds[2] / seconds[1]:.1f}x into memory ({seconds[1]:.1f} s), "
        f"at most {max(run[2]['gb'] for run in runs):.2f} GB"
    )


def unchanged_inbox(folder: Path) -> None:
    from search_logs import write_weeks

    write_weeks(folder / "inbox", 5_000_000, 5_000, weeks=500)
    command, seconds = [sys.executable, "-m", "tripmix", "ingest", "--workspace", folder], []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        seconds.append(time.perf_counter() - start)
    print(
        f"500 files of 10,000 searches: loaded in {seconds[0]:.0f} s, and then passed over in "
        f"{statistics.median(seconds[1:]):.2f} s, start-up included"
    )


if __name__ == "__main__":
    if sys.argv[2:]:
        taken = globals()[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
        status = Path("/proc/self/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
        print(json.dumps({"seconds": taken, "gb": peak}))
    else:
        with tempfile.TemporaryDirectory() as name:
            one_file(int(float(sys.argv[1]) * 1e6) if sys.argv[1:] else 20_000_000, Path(name))
            unchanged_inbox(Path(name, "workspace"))
