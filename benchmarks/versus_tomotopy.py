"""tripmix's sampler beside tomotopy's, on plain LDA. Run it on an idle machine.

python benchmarks/versus_tomotopy.py sweep|convergence|protocol [DATA:TOPICS ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

from corpora import write_split

PROTOCOL_SWEEPS = 1001
SWEEP_GRID = (75, 100, 125, 150, 200, 250, 300, 350, 400, 450, 500, 600, 800, 1001)
REPEATS = 5
CHAINS_AVERAGED = 12
"""Near the goal the curves are flat, and one chain's perplexity varies by half a per cent."""


@dataclass(frozen=True)
class Result:
    seconds: float
    """From the start of the process."""
    after_imports: float
    perplexity: float
    """The mean over the chains."""


@dataclass(frozen=True)
class Case:
    name: str
    topics: int
    folder: Path

    def fit(
        self,
        library: str,
        sweeps: int,
        chains: int,
        processes: int = 1,
        workers: int = 1,
        cache: bool = False,
    ) -> Result:
        """The chains are shared out over new processes."""
        job = {"library": library, "folder": str(self.folder), "topics": self.topics}
        job |= {"sweeps": sweeps, "chains": chains // processes, "workers": workers}
        warm = {
            "JAX_COMPILATION_CACHE_DIR": str(self.folder / "compiled"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        script, start = Path(__file__).with_name("contender.py"), time.time()
        children = [
            subprocess.Popen(
                [sys.executable, "-W", "ignore", script, json.dumps(job | {"seed": seed})],
                stdout=subprocess.PIPE,
                env=os.environ | (warm if cache else {}),
            )
            for seed in range(processes)
        ]
        answers = [json.loads(child.communicate()[0]) for child in children]
        return Result(
            max(answer["fitted"] for answer in answers) - start,
            max(answer["fitted"] - answer["imported"] for answer in answers),
            mean(value for answer in answers for value in answer["perplexities"]),
        )


def sweep(case: Case) -> None:
    """Milliseconds a sweep on one core: what sweeps 101 to 300 add to a fit."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    costs = {
        library: (case.fit(library, 300, 1).after_imports - case.fit(library, 100, 1).after_imports)
        / 0.2
        for library in ("tripmix", "tomotopy")
    }
    os.sched_setaffinity(0, cores)
    ours, theirs = costs.values()
    print(f"  tripmix {ours:.1f} ms, tomotopy {theirs:.1f} ms: {theirs / ours:.1f}x")


def protocol(case: Case) -> None:
    """Four chains of 1,001 sweeps in new processes, with imports and compilation."""
    ours = case.fit("tripmix", PROTOCOL_SWEEPS, 4)
    print(f"  tripmix: {ours.seconds:.1f} s, perplexity {ours.perplexity:.2f}")
    for setup in ({"workers": 2}, {"processes": 2}):
        theirs = case.fit("tomotopy", PROTOCOL_SWEEPS, 4, **setup)
        print(
            f"  tomotopy {setup}: {theirs.seconds:.1f} s, perplexity {theirs.perplexity:.2f}: "
            f"{theirs.seconds / ours.seconds:.2f}x, "
            f"perplexity {ours.perplexity / theirs.perplexity - 1:+.2%}"
        )


def convergence(case: Case) -> None:
    """Seconds after imports, with a warm cache, until the mean perplexity is within 1%."""
    goal = 1.01 * case.fit("tomotopy", PROTOCOL_SWEEPS, CHAINS_AVERAGED, processes=2).perplexity
    print(f"  within 1% is a perplexity of {goal:.2f}")
    setups: list[tuple[str, dict, list[int]]] = [
        ("tripmix", {"cache": True}, [1, 4]),
        ("tomotopy", {"workers": 2}, [1, 4]),
        ("tomotopy", {"processes": 2}, [4]),
    ]
    for library, setup, chain_counts in setups:
        reached = (
            n
            for n in SWEEP_GRID
            if case.fit(library, n, CHAINS_AVERAGED, **setup).perplexity <= goal
        )
        if (sweeps := next(reached, None)) is None:
            print(f"  {library} {setup}: not reached")
            continue
        for chains in chain_counts:
            runs = [case.fit(library, sweeps, chains, **setup) for _ in range(REPEATS)]
            print(
                f"  {library} {setup}, {chains} of {sweeps} sweeps: "
                f"{median(run.after_imports for run in runs):.2f} s "
                f"({median(run.seconds for run in runs):.2f} s with start-up)"
            )


def main(measure: str, *cases: str) -> None:
    for case in cases or ["sample-1:100"]:
        name, topics = case.split(":")
        with tempfile.TemporaryDirectory() as folder:
            print(
                f"{measure}: {name}, {write_split(name, Path(folder)):,} tokens, K = {topics}",
                flush=True,
            )
            measures = {"sweep": sweep, "convergence": convergence, "protocol": protocol}
            measures[measure](Case(name, int(topics), Path(folder)))


if __name__ == "__main__":
    main(*sys.argv[1:])
