import io
import os
import subprocess
import sys
import threading
import time
from contextvars import ContextVar

import pytest

from tripmix.orchestration.pools import get_worker_count
from tripmix.parallel import both, cores
from tripmix.settings.schema import BackfillSettings


def test_both_run_at_once_and_see_the_callers_context():
    meeting, variable = threading.Barrier(2, timeout=30), ContextVar("variable")
    variable.set("ours")

    def work(name):
        meeting.wait()
        return name, variable.get()

    assert both(lambda: work("a"), lambda: work("b"), True) == (("a", "ours"), ("b", "ours"))


def test_in_turn_they_share_one_thread():
    assert set(both(threading.get_ident, threading.get_ident, False)) == {threading.get_ident()}


@pytest.mark.parametrize("order", [1, -1])
def test_an_error_in_either_is_raised_once_the_other_has_ended(order):
    ended = []
    with pytest.raises(ZeroDivisionError):
        both(*[lambda: 1 / 0, lambda: ended.append(time.sleep(0.1))][::order], True)
    assert ended


@pytest.fixture
def host_with_64_cpus(monkeypatch):
    """Return the contents of the files below /sys/fs/cgroup, by relative path."""
    files = {}
    root = "/sys/fs/cgroup/"
    exists = os.path.exists
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(
        os.path,
        "exists",
        lambda path: path.removeprefix(root) in files if root in str(path) else exists(path),
    )
    monkeypatch.setattr(
        "loky.backend.context.open",
        lambda path: io.StringIO(files[path.removeprefix(root)]),
        raising=False,
    )
    return files


@pytest.mark.parametrize(
    ("files", "expected_count"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_cgroup_quota_limits_threads_and_workers(host_with_64_cpus, files, expected_count):
    """O26."""
    host_with_64_cpus.update(files)
    assert cores() == expected_count
    assert get_worker_count(BackfillSettings()) == min(expected_count, 4)


PROGRAM = """
import os, jax, pyarrow, threadpoolctl
import tripmix.topics.model
from jax._src import xla_bridge
from tripmix.parallel import configure_native_libraries

assert not xla_bridge.backends_are_initialized()
os.process_cpu_count = lambda: 64
pyarrow.set_cpu_count(64)
configure_native_libraries()
print(pyarrow.cpu_count(), max(pool["num_threads"] for pool in threadpoolctl.threadpool_info()))
print(os.environ["PJRT_NPROC"], os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"])
"""


def test_native_libraries_follow_cpu_limit_and_do_not_preallocate_gpu():
    """O26, and O29: JAX has not read its variables by the time they are set."""
    environment = {"PATH": os.environ["PATH"], "LOKY_MAX_CPU_COUNT": "1"}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True)
    assert output.split() == ["1", "1", "1", "false"]
