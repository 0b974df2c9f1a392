"""How the processes that are tripmix's own import Prefect and the other large libraries."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Run imports with the garbage collector off, and outside the current directory.

    Prefect, Great Expectations and JAX allocate half a million objects on import, which are frozen.
    Prefect reads its settings on import, also from .env, prefect.toml and pyproject.toml.
    """
    directory = Path.cwd()
    os.chdir(Path(__file__).parent)
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        with suppress(PermissionError):  # as after `sudo -u` in another user's home directory
            os.chdir(directory)
