"""Removes the passwords and signed queries of URLs from what is printed or sent to Prefect."""

import logging
import re
import traceback

from tripmix.errors import DataError, TripmixError, UsageError, describe
from tripmix.ingest.urls import redact_url

# Trailing punctuation belongs to the sentence.
_URL = re.compile(r"\b[A-Za-z][\w+]+://\S*[^\s.,:;'\")\]]")


def redact_text(text: str) -> str:
    return _URL.sub(lambda match: redact_url(match[0]), text)


def redact_error(error: Exception) -> Exception:
    """Return `error`, or a replacement if it or its causes quote a URL with credentials."""
    if error.__suppress_context__:
        error.__context__ = None  # it is not printed, but with Dask imported it is pickled
    if not _has_credentials(error):
        return error
    error_type = next((t for t in (UsageError, DataError) if isinstance(error, t)), TripmixError)
    return error_type(redact_text(describe(error)))


def redact_record(record: logging.LogRecord) -> bool:
    """A logging filter. It also drops the traceback of an error whose message is sufficient."""
    message, error = record.getMessage(), record.exc_info and record.exc_info[1]
    if error and (isinstance(error, TripmixError) or _has_credentials(error)):
        message = describe(error)
        record.exc_info = None
    record.msg = redact_text(message)
    record.args = None
    return True


def _has_credentials(error: BaseException) -> bool:
    text = " ".join([*traceback.format_exception(error), repr(error)])
    return redact_text(text) != text
