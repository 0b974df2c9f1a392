"""Every use of a Prefect API that is not documented as public.

pyproject.toml caps Prefect's minor version for this module, and ruff bans these imports elsewhere.
"""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any

from prefect.context import SettingsContext, TagsContext, get_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from pydantic import SecretStr


def create_server_app(with_dashboard: bool) -> Any:
    from prefect.server.api.server import create_app

    return create_app(ephemeral=not with_dashboard, final=True)


def flush_logs_and_events() -> None:
    APILogWorker.drain_all()
    EventsWorker.drain_all()


def override_client_settings(
    api_url: str, auth_string: str, storage_directory: Path
) -> AbstractContextManager[object]:
    """Unlike `temporary_settings`, this does not read files in the current directory again."""
    context = get_settings_context()
    api = {"url": api_url, "key": None, "auth_string": SecretStr(auth_string)}
    results = {"local_storage_path": storage_directory}
    update = {
        "api": context.settings.api.model_copy(update=api),
        "results": context.settings.results.model_copy(update=results),
    }
    return SettingsContext(
        profile=context.profile, settings=context.settings.model_copy(update=update)
    )


def remove_tag(tag: str) -> AbstractContextManager[object]:
    """`prefect.tags` can only add tags."""
    return TagsContext(current_tags=TagsContext.get().current_tags - {tag})


def create_message_processor_factory() -> Callable[[], Any]:
    """Give the current settings to the thread that forwards a process pool's events and logs.

    That thread starts with the global settings, and would start a second, temporary server.
    """
    context = get_settings_context()

    def create_processor() -> Any:
        context.model_copy().__enter__()
        return lambda kind, message: (kind, message)

    return create_processor


def get_next_run_time(cron: str, timezone: str) -> datetime:
    """Raise `ValueError` if `cron` is malformed or matches no date."""
    from prefect.server.schemas.schedules import CronSchedule

    return asyncio.run(CronSchedule(cron=cron, timezone=timezone).get_dates(1))[0]
