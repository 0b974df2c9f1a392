"""Turns the failures of a source into errors that name it and the cause, without credentials."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tripmix.errors import TripmixError, UsageError
from tripmix.ingest.limits import LimitExceededError
from tripmix.ingest.urls import is_ambiguous, is_url, redact_message, redact_url

# Their records hold whole URLs and Authorization headers.
_LIBRARY_LOGGERS = ("fsspec", "fsspec.http", "fsspec.cached", "fsspec.sftp", "s3fs")
_ARCHIVED_CODES = ("InvalidObjectState", "BlobArchived")


class ArchivedObjectError(TripmixError):
    """An object is in a storage class that must be restored before it can be read."""


class EmptyPrefixError(UsageError):
    """A bucket exists, and has no object below the prefix."""


@contextmanager
def translate_errors(source: str | Path, name: str | None = None) -> Iterator[None]:
    """Raise any failure as a `TripmixError`, and drop the log records of fsspec meanwhile.

    Args:
        source: The path, or the URL with its credentials.
        name: The file's name in messages, if it is below `source`.
    """

    def drop_record(_: logging.LogRecord) -> bool:
        return False

    with ExitStack() as stack:
        for logger in map(logging.getLogger, _LIBRARY_LOGGERS):
            logger.addFilter(drop_record)
            stack.callback(logger.removeFilter, drop_record)
        try:
            yield
        except Exception as error:  # each store's library has its own exception types
            if isinstance(error, TripmixError) and not isinstance(error, LimitExceededError):
                raise
            raise _build_error(error, str(source), name or redact_url(source)) from None


def _build_error(error: BaseException, source: str, name: str) -> TripmixError:
    if any(code in str(error.__cause__ or error) for code in _ARCHIVED_CODES):
        return ArchivedObjectError(
            f"{name} cannot be read: it is in an archive storage class. Restore it, or add it to "
            "feeds.ignore."
        )
    is_http = source.rpartition("::")[2].startswith("http")
    while is_http and isinstance(error, FileNotFoundError) and error.__cause__:
        error = error.__cause__  # fsspec reports every failed request as a missing file
    status = getattr(error, "status", None)
    if is_url(source) and is_ambiguous(source):  # the library may quote parts of the password
        return UsageError(
            f"{name} cannot be read: {f'HTTP {status}' if status else type(error).__name__}. "
            "In a password, write / as %2F, ? as %3F and # as %23."
        )
    if isinstance(error, FileNotFoundError) or status == 404:
        return UsageError(f"{name} does not exist.")
    if status:
        reason = f"HTTP {status} {getattr(error, 'message', '')}"
    elif isinstance(error, TimeoutError):
        reason = "the request timed out"
    elif isinstance(error, LimitExceededError):
        reason = str(error)
    else:
        reason = f"{type(error).__name__}: {error}"
    message = f"{name} cannot be read: {redact_message(reason, source).rstrip('.')}."
    if isinstance(error, ImportError) and "s3://" in source:
        message += " Install tripmix with the extra [s3]."
    is_usage_error = isinstance(error, ImportError | ValueError)
    return UsageError(message) if is_usage_error else TripmixError(message)
