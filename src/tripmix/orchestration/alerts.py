"""Messages through the Prefect notification block that the settings name."""

import logging
from typing import Any

import prefect.blocks.notifications  # noqa: F401 (registers the block types)
from prefect.blocks.core import Block

from tripmix.settings.schema import Settings

log = logging.getLogger(__name__)


def notify(settings: Settings, subject: str, body: str) -> None:
    """A block that fails is warned of, and changes nothing about the run."""
    if not (name := settings.checks.notify):
        return
    try:
        block: Any = Block.load(name)
        with block.raise_on_failure():
            block.notify(body, subject)
    except Exception as error:  # each kind of block raises its own, which may quote a secret URL
        log.warning("The block %s (checks.notify) could not notify: %s", name, type(error).__name__)
