"""Reads tripmix.toml, and writes the commented one of a new workspace."""

import json
import os
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails
from pydantic_settings import PydanticBaseSettingsSource, SettingsError

from tripmix.errors import UsageError, did_you_mean
from tripmix.settings.feeds import FeedSettings
from tripmix.settings.schema import ENV_PREFIX, Settings

_HEADER = """\
# Settings of this tripmix workspace. Each is shown with its default, or with an example where
# it is unset or empty by default. Remove the # to change one.
# The environment wins over this file: TRIPMIX_TOPICS__SWEEPS=200 sets sweeps in [topics].
"""


class _EnvironmentFirst(Settings):
    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls,
        settings_cls: type[Settings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        **_: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(path: Path) -> Settings:
    """The defaults, overridden by the file if there is one, overridden by the environment."""
    _check_variables()
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        # pydantic-settings would take a key that starts with _ as an option of its own.
        return _EnvironmentFirst(**{key.lstrip("_"): value for key, value in written.items()})
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not in UTF-8: {error}.") from None
    except tomllib.TOMLDecodeError as error:
        is_twice = str(error).startswith("Cannot")
        hint = (
            " A table or key is set twice: move the new lines to the first section of that name."
            * is_twice
        )
        raise UsageError(f"{path} is not TOML: {error}.{hint}") from None
    except SettingsError as error:
        prefix = ENV_PREFIX + str(error).split('"')[1].upper()
        names = " or ".join(name for name in os.environ if name.upper().startswith(prefix))
        raise UsageError(f'{names} must be JSON, such as ["a", "b"].') from None
    except ValidationError as error:
        raise UsageError("\n".join(_explain(found, path) for found in error.errors())) from None


def template() -> str:
    lines, section = [_HEADER], ""
    for key, field in _fields(Settings):
        parent, _, name = key.rpartition(".")
        if parent != section:
            lines.append(f"\n[{(section := parent)}]")
        shown = field.examples[0] if field.examples else field.default
        lines += [f"## {field.description}", f"# {name} = {_toml(shown)}"]
    return "\n".join(lines) + "\n"


def _fields(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from _fields(type(field.default), f"{prefix}{name}.")
        elif not issubclass(model, FeedSettings) or model.is_applicable(name):
            yield prefix + name, field


def _toml(value: Any) -> str:
    return json.dumps(value, separators=(", ", " = "))


def _variable(key: str) -> str:
    return ENV_PREFIX + key.upper().replace(".", "__")


def _check_variables() -> None:
    """pydantic-settings passes over a variable whose section is misspelt."""
    known = [_variable(key) for key, _ in _fields(Settings)]
    for name in os.environ:
        section = name.removeprefix(ENV_PREFIX).partition("__")[0].lower()
        if not name.startswith(ENV_PREFIX) or section in Settings.model_fields:
            continue
        if "__" in name or get_close_matches(name, known, cutoff=0.9):
            raise UsageError(f"{name} is not a setting.{did_you_mean(name, known)}")


def _explain(error: ErrorDetails, path: Path) -> str:
    key = ".".join(str(part) for part in error["loc"] if isinstance(part, str))
    where = f"(from {_variable(key)})" if _variable(key) in os.environ else f"in {path}"
    if error["type"] != "extra_forbidden":
        return f"Wrong setting {key} {where}: {error['msg'].removeprefix('Value error, ')}."
    if isinstance(error["input"], dict) and error["input"]:
        key += "." + next(iter(error["input"]))
    known = [name for name, _ in _fields(Settings)]
    misplaced = [name for name in known if name.split(".")[-1] == key.split(".")[-1]]
    return f"Unknown setting {key} {where}.{did_you_mean(key, misplaced or known, cutoff=0)}"
