"""Package lists for every tourist and destination similarities for every market."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tripmix import telemetry
from tripmix.errors import DataError, TripmixError, UsageError
from tripmix.platforms import require_supported_platform

if TYPE_CHECKING:
    from tripmix.release.reader import Release, open_release
    from tripmix.topics.model import TopicModel, fit_topics

__all__ = [
    "DataError",
    "Release",
    "TopicModel",
    "TripmixError",
    "UsageError",
    "fit_topics",
    "open_release",
]

telemetry.opt_out()

# Imported on first use, so that reading a release never loads JAX.
_HOMES = {
    "Release": "tripmix.release.reader",
    "open_release": "tripmix.release.reader",
    "TopicModel": "tripmix.topics.model",
    "fit_topics": "tripmix.topics.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tripmix' has no attribute {name!r}")
    if _HOMES[name].startswith("tripmix.topics"):
        require_supported_platform()
    return getattr(import_module(_HOMES[name]), name)
