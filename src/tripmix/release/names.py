"""Checks what a caller passes to a look-up, and finds the release's spelling of a name."""

import logging
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral

from tripmix.columns import INVISIBLE
from tripmix.errors import DataError, UsageError, did_you_mean

Name = str | int
Names = Name | Iterable[Name]

log = logging.getLogger(__name__)


def clean(name: Name) -> str:
    if not isinstance(name, str | Integral):
        raise UsageError(f"Expected one id or name, not {name!r}.")
    visible = re.sub(INVISIBLE, "", str(name)).replace("\xa0", " ")
    return unicodedata.normalize("NFC", visible.strip())


def listed(names: Names) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [clean(names)]
    return [clean(name) for name in names]


def positive(k: int) -> int:
    if not isinstance(k, Integral) or k < 1:
        raise UsageError(f"k must be a whole number from 1, not {k!r}.")
    return k


class Spellings:
    """The known names of one kind. An exact match comes before one in another letter case."""

    def __init__(self, known: Iterable[str], kind: str) -> None:
        self._names, self._kind = list(dict.fromkeys(known)), kind
        self._exact = set(self._names)

    @cached_property
    def _folded(self) -> dict[str, str]:
        return {_fold_case(name): name for name in self._names}

    def get(self, name: str) -> str | None:
        return name if name in self._exact else self._folded.get(_fold_case(name))

    def select(self, names: Names) -> list[str]:
        """Return the known spellings of `names`, and skip unknown names without a warning."""
        return [spelling for name in listed(names) if (spelling := self.get(name)) is not None]

    def find(self, name: str) -> str:
        if (found := self.get(name)) is None:
            raise DataError(self.complaint(name))
        return found

    def among(self, names: Names) -> list[str]:
        """Those that are known. A filter may well name others, which are only warned of."""
        found = {name: self.get(name) for name in listed(names)}
        if unknown := [name for name, own in found.items() if own is None]:
            more = f" Nor are {len(unknown) - 1:,} more of the filter's." if unknown[1:] else ""
            log.warning("%s%s", self.complaint(unknown[0]), more)
        return [own for own in found.values() if own is not None]

    def complaint(self, name: str) -> str:
        hint = did_you_mean(name, self._names, count=3)
        some = f" Some that are: {', '.join(self._names[:8])}."
        return f"The {self._kind} {name} is not in this release.{hint or some}"


def _fold_case(name: str) -> str:
    """Convert to lower case as the warehouse does. `str.lower` differs for two letters."""
    return name.replace("İ", "i").replace("Σ", "σ").lower()
