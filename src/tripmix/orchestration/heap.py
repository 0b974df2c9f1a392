"""Has glibc reuse freed memory, in the processes that are tripmix's own.

By default it returns each large array to the system, which must clear the pages of the next one.
"""

import ctypes
import os
import platform

from tripmix.parallel import cores

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """Here, and in the processes started from here. A variable that the user has set holds."""
    for variable, option, value in (  # as in mallopt(3) and malloc.h
        ("MALLOC_TRIM_THRESHOLD_", -1, 1 << 30),
        ("MALLOC_MMAP_MAX_", -4, 0),
        ("MALLOC_ARENA_MAX", -8, max(1, cores() // 4)),
    ):
        if _GLIBC and variable not in os.environ:
            _GLIBC.mallopt(option, value)
            os.environ[variable] = str(value)


def return_freed_memory() -> None:
    """DuckDB and Arrow have heaps of their own, and cannot use what this one keeps."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
