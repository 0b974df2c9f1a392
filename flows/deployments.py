"""The three deployments of a workspace, and a runner for them in this process."""

import os
from datetime import datetime
from typing import Any

from prefect import serve
from prefect.deployments.runner import EntrypointType
from prefect.exceptions import InvalidNameError
from prefect.schedules import Cron
from prefect.settings import get_current_settings
from pydantic import ValidationError

from tripmix.errors import UsageError
from tripmix.flows import backfill, evaluate, weekly
from tripmix.orchestration.prefect_internals import get_next_run_time
from tripmix.settings.schema import Settings
from tripmix.workspace import Workspace


def create_deployments(workspace: Workspace, settings: Settings, name: str) -> list[Any]:
    schedule = Cron(settings.schedule.cron, timezone=settings.timezone, slug="weekly")
    flows: list[Any] = [weekly, backfill, evaluate]
    try:
        return [
            flow.to_deployment(
                name,
                schedule=schedule if flow is weekly else None,
                parameters={"workspace": str(workspace.root)},
                entrypoint_type=EntrypointType.MODULE_PATH,  # an installed package has no script
            )
            for flow in flows
        ]
    except InvalidNameError, ValidationError:
        raise UsageError(f"--name {name!r} must not contain any of / % & > <.") from None


def get_next_run(settings: Settings) -> datetime:
    try:
        return get_next_run_time(settings.schedule.cron, settings.timezone)
    except ValueError, IndexError:
        raise UsageError(
            f"Wrong setting schedule.cron: {settings.schedule.cron!r} is not five cron fields "
            "that match a date, such as '0 6 * * 1'."
        ) from None


def serve_deployments(deployments: list[Any]) -> None:
    """The schedule stays on when this stops, so a week that falls due meanwhile runs late."""
    # In a child run, the environment takes precedence over this process's settings.
    os.environ.update(get_current_settings().api.to_environment_variables(exclude_unset=True))
    serve(*deployments, pause_on_shutdown=False, print_starting_message=False)
