"""Infers, once for a file, a format that single values leave open."""

from collections.abc import Callable, Sequence
from enum import Enum

import numpy as np
import pandas as pd

from tripmix.errors import DataError

_MAX_STRAY_RATIO = 0.02
_MANY_WITNESSES = 5
_MIN_SHARE_OF_MANY = 0.05


class Prior(Enum):
    """How plausible a format is beside a rival. The value is the share of witnesses it needs.

    A witness is a value that the format reads and the rival does not. Its share is taken among
    the witnesses and the values that the two formats read differently.
    """

    CONVENTIONAL = 0.0
    LIKELY = 1e-12
    NEUTRAL = 0.1
    UNLIKELY = 0.4


class FormatInference:
    """Parses the chunks of a file in the format that fits its values so far.

    Args:
        setting: The full name of the setting that overrides the inference.
        formats: The candidates. A single one is used without inference.
        get_prior: Takes the evidence, a format and a rival, and rates the format. The evidence
            has one value of each key, with its `text` and its reading in each format.
    """

    def __init__(
        self,
        setting: str,
        formats: Sequence[str],
        get_prior: Callable[[pd.DataFrame, str, str], Prior],
    ) -> None:
        self.formats = list(formats)
        self._setting = setting
        self._get_prior = get_prior
        self._evidence: pd.DataFrame | None = None
        self._used_formats = set[str]()

    def parse(self, text: pd.Series, read: Callable[[pd.Series], pd.DataFrame]) -> np.ndarray:
        """Return the value of each element of `text`, which is indexed by line.

        `read` takes distinct values. It returns a column for each format, missing where that
        cannot read the value, and a `key` with a bounded number of values that groups the evidence.
        """
        codes, distinct = pd.factorize(text)
        readings = read(pd.Series(distinct, dtype="str"))
        selected = self.formats[0]
        candidates = readings[self.formats]
        is_uniform = candidates.eq(readings[selected], axis=0).all(axis=1)
        is_evidence = candidates.notna().any(axis=1) & ~is_uniform
        if is_evidence.any():
            lines = text.index[(codes >= 0) & ~pd.Index(codes).duplicated()]
            row_counts = np.bincount(codes[codes >= 0])
            new = readings.assign(text=distinct, line=lines, row_count=row_counts)[is_evidence]
            evidence = pd.concat([self._evidence, new], ignore_index=True)
            evidence["row_count"] = evidence.groupby("key")["row_count"].transform("sum")
            self._evidence = evidence.drop_duplicates("key")
            selected, _ = self._select_format(self._evidence)
            self._used_formats.add(selected)
        return np.asarray(readings[selected].array.take(codes, allow_fill=True))

    def resolve(self) -> bool:
        """Fix the format after the last chunk, and return whether every chunk was parsed in it.

        Raises:
            DataError: The values do not determine the format.
        """
        if (evidence := self._evidence) is None:
            return True
        selected, rivals = self._select_format(evidence)
        for rival in rivals:
            for _, row in get_conflicts(evidence, selected, rival).iterrows():
                raise DataError(
                    f"{row['text']!r} on line {row['line']} can be read in two ways, and the rest "
                    f"of the file does not settle which. Set {self._setting} to "
                    f"{_describe_choice(row, selected)} or {_describe_choice(row, rival)}."
                )
        self.formats = [selected]
        self._evidence = None
        return self._used_formats == {selected}

    def _select_format(self, evidence: pd.DataFrame) -> tuple[str, list[str]]:
        """Return the best format, and the rivals that the evidence does not rule out."""
        ranked = sorted(self.formats, key=lambda name: -_count_rows(evidence, name))
        results = []
        for name in ranked:
            rivals = [rival for rival in ranked if not self._rules_out(evidence, name, rival)]
            if not rivals:
                return name, rivals
            results.append((name, rivals))
        return results[0]

    def _rules_out(self, evidence: pd.DataFrame, name: str, rival: str) -> bool:
        shared_count = _count_rows(evidence, name, rival)
        witness_count = _count_rows(evidence, name) - shared_count
        stray_count = _count_rows(evidence, rival) - shared_count
        if name == rival or (conflicts := get_conflicts(evidence, name, rival)).empty:
            return witness_count >= stray_count
        if stray_count > _MAX_STRAY_RATIO * witness_count:
            return False
        share = witness_count / (witness_count + conflicts["row_count"].sum())
        if witness_count >= _MANY_WITNESSES and share >= _MIN_SHARE_OF_MANY:
            return True
        return share >= self._get_prior(evidence, name, rival).value


def get_conflicts(evidence: pd.DataFrame, name: str, rival: str) -> pd.DataFrame:
    """Return the rows of `evidence` that the formats `name` and `rival` read differently."""
    return evidence[(evidence[name] < evidence[rival]) | (evidence[name] > evidence[rival])]


def _count_rows(evidence: pd.DataFrame, *names: str) -> int:
    """Return the number of rows that all the formats `names` can read."""
    is_readable = np.all([pd.notna(evidence[name].array) for name in names], axis=0)
    return int(evidence["row_count"].to_numpy()[is_readable].sum())


def _describe_choice(row: pd.Series, name: str) -> str:
    value_format = "%d %B %Y" if isinstance(row[name], pd.Timestamp) else ".10g"
    return f'"{name}" (for {row[name]:{value_format}})'
