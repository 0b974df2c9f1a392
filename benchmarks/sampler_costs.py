"""What TAST costs beside TT, and what memory a fit takes, through `fit_topics`.

python benchmarks/sampler_costs.py variants|memory [DATA ...]
"""

import multiprocessing
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import pandas as pd
from corpora import FEEDS, read_feeds

REPEATS = 3


def _fit(folder: Path, variant: str, sweeps: int) -> tuple[float, float]:
    """Seconds for four chains, and the process's peak memory in GB."""
    import tripmix

    frames, start = [pd.read_parquet(folder / feed) for feed in FEEDS], time.perf_counter()
    model = tripmix.fit_topics(*frames, variant=variant, sweeps=sweeps)
    assert len(model.tourist_topics) + len(model.landscape_topics)
    peak = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
    return time.perf_counter() - start, int(peak) * 1024 / 1e9


def fit_in_new_process(folder: Path, variant: str, sweeps: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_fit, folder, variant, sweeps).result()


def variants(folder: Path) -> None:
    runs = [
        [fit_in_new_process(folder, name, 1001)[0] for name in ("tt", "tast")]
        for _ in range(REPEATS)
    ]
    tt, tast = map(median, zip(*runs, strict=True))
    print(f"  TT {tt:.1f} s, TAST {tast:.1f} s: {tast / tt - 1:+.0%}")


def memory(folder: Path) -> None:
    seconds, peak = fit_in_new_process(folder, "tast", 26)
    print(f"  4 chains of 26 sweeps: {peak:.2f} GB at the peak, {seconds:.0f} s")


def main(measure: str, *names: str) -> None:
    for name in names or ["sample-1"]:
        feeds = read_feeds(name)
        feeds["bookings"] = feeds["bookings"][["tourist_id", "package_id", "travel_date"]]
        sizes = feeds["itineraries"]["package_id"].value_counts()
        print(
            f"{measure}: {name}, {feeds['bookings']['package_id'].map(sizes).sum():,} tokens",
            flush=True,
        )
        with tempfile.TemporaryDirectory() as folder:
            for feed in FEEDS:
                feeds[feed].to_parquet(Path(folder) / feed, index=False)
            {"variants": variants, "memory": memory}[measure](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
