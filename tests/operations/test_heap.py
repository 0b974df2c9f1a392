import os
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")

PROGRAM = """
import numpy, psutil
from tripmix.orchestration import heap

def megabytes():
    return psutil.Process().memory_info().rss >> 20

heap.reuse_freed_memory()
before = megabytes()
numpy.ones(200 << 20, "uint8")
print(megabytes() - before)
heap.return_freed_memory()
print(megabytes() - before)
"""


def megabytes_held(**variables):
    """After an array of 200 is freed, and after freed memory is returned."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=others | variables)
    return map(int, output.split())


def test_freed_memory_is_kept_until_it_is_returned():
    kept, left = megabytes_held()
    assert kept > 190
    assert left < 10


def test_a_users_own_setting_holds():
    kept, _ = megabytes_held(MALLOC_MMAP_MAX_="65536")
    assert kept < 10
