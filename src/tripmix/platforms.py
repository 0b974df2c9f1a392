"""The platforms that tripmix runs on. The marker on JAX in pyproject.toml names the same ones."""

import platform
import sys

from tripmix.errors import TripmixError

_SUPPORTED = {("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64")}


def require_supported_platform() -> None:
    if (sys.platform, platform.machine()) not in _SUPPORTED:
        raise TripmixError(
            f"tripmix does not run on {sys.platform} ({platform.machine()}). Use Linux on x86-64 "
            "or ARM64, also in WSL 2 or a container, or macOS on Apple silicon."
        )
