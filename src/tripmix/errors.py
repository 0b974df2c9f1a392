"""Errors whose message is all that a user needs: the command line shows no traceback for them."""

from collections.abc import Iterable
from difflib import get_close_matches


class TripmixError(Exception):
    """A run could not be done."""

    exit_status = 1


class DataError(TripmixError):
    """Data were refused, or are too few for what was asked."""


class DamagedFileError(TripmixError):
    """A stored file is missing, or differs from what tripmix wrote."""


class ServerUnavailableError(TripmixError):
    """The Prefect server did not start, or stopped answering during a run."""


class ClusterError(TripmixError):
    """The Dask cluster is unreachable, or lacks this version of tripmix."""


class UsageError(TripmixError, ValueError):
    """An argument or a setting is wrong."""

    exit_status = 2


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, TripmixError) else f"{type(error).__name__}: {error}"


def is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C caused `error`. DuckDB replaces `KeyboardInterrupt` with a `RuntimeError`."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt)
        or (isinstance(error, RuntimeError) and str(error) == "Query interrupted")
        or is_interrupt(error.__context__)
    )


def did_you_mean(word: str, known: Iterable[str], count: int = 1, cutoff: float = 0.6) -> str:
    """A sentence, with a leading space, that names the nearest known words; or nothing."""
    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, n=count, cutoff=cutoff)
    return f" Did you mean {' or '.join(spellings[name] for name in nearest)}?" if nearest else ""
