import json
import platform
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tripmix import TripmixError
from tripmix.platforms import require_supported_platform

WINDOWS_PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pwd", "resource", "jax", "prefect"]))
from tripmix.cli import main
from types import SimpleNamespace
from tripmix import platforms
platforms.sys = SimpleNamespace(platform="win32")
main()
"""


@pytest.mark.parametrize(
    ("system", "machine", "is_supported"),
    [
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
        ("darwin", "arm64", True),
        ("darwin", "x86_64", False),
        ("win32", "AMD64", False),
        ("linux", "armv7l", False),
    ],
)
def test_jax_is_required_on_supported_platforms_only(monkeypatch, system, machine, is_supported):
    """O28."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    (jax,) = [Requirement(line) for line in project["dependencies"] if line.startswith("jax")]
    environment = {"sys_platform": system, "platform_machine": machine}
    assert jax.marker.evaluate(environment) == is_supported
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        patch.setattr(platform, "machine", lambda: machine)
        with nullcontext() if is_supported else pytest.raises(TripmixError, match=machine):
            require_supported_platform()


def test_windows_is_refused_in_one_line_before_any_failing_import():
    """O28."""
    arguments = [sys.executable, "-c", WINDOWS_PROGRAM, "run", "--json"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    message = json.loads(result.stdout)["error"]
    assert message.startswith("tripmix does not run on win32")
    assert (result.returncode, result.stderr) == (1, f"Error: {message}\n")
