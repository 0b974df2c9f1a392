"""Raw columns as normalised text, and the text types: ids, statuses and counts."""

import re
import unicodedata
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tripmix.columns import INVISIBLE
from tripmix.errors import DataError
from tripmix.ingest import limits

NULLS = ["NULL", "\\N"]  # NA is Namibia
NULLS += ["#N/A", "#NV", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#SPILL!", "#WERT!"]
# In a column that holds no free text, these also mean that there is no value.
_VALUE_NULLS = ["null", "\\n", "none", "nan", "nat", "na", "n/a", "#n/a", "#nv", "-", "infinity"]
_VALUE_NULLS += [
    "-infinity",
    "0000-00-00",
    "0000-00-00 00:00:00",
    "00000000",
    "00.00.0000",
    "00/00/0000",
]
# Three zeros may be a group of thousands.
_WHOLE_FLOAT = r"^(-?(?:0|[1-9]\d*))(?:\.|[.,](?:00?|0{4,}))$"
_ROUNDED_NUMBER = r"\d[.,]\d+[eE]\+(?:1[1-9]|[2-9]\d)"
_EXACT_BELOW = 2.0**53


def to_arrow(column: pd.Series) -> pa.Array:
    """Return `column` as one plain Arrow array. Python objects of mixed types become text."""
    try:
        values = pa.array(column, from_pandas=True)
    except pa.ArrowInvalid, pa.ArrowTypeError, OverflowError:
        values = pa.array(column.astype("str"), from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def to_text(column: pd.Series, form: str = "NFC") -> pd.Series:
    """Return `column` as trimmed text in the Unicode `form`, missing where it is empty.

    The typed numbers 7 and 7.0 are both "7".

    Raises:
        DataError: The column's type has no text form, or its floats have lost digits.
    """
    values = to_arrow(column)
    try:
        if pa.types.is_floating(values.type):
            values = _format_floats(values, column.name)
        if pa.types.is_decimal(values.type):
            values = pc.replace_substring_regex(values.cast("string"), r"\.0+$|^(0)E-\d+$", r"\1")
        if isinstance(values.type, pa.UuidType):
            values = pa.array([value and str(value) for value in values.to_pylist()], pa.string())
        text = values.cast(pa.large_string())
    except pa.ArrowException:
        raise DataError(f"{column.name} holds {values.type}, which is not text.") from None
    characters = np.frombuffer(text.buffers()[2] or b"", np.uint8)  # quicker to scan than the cells
    if characters.max(initial=0) < 128:
        has_spaces = characters.min(initial=127) <= ord(" ")
        text = pc.ascii_trim_whitespace(text) if has_spaces else text
    else:
        encoded = text.dictionary_encode()
        distinct = pc.replace_substring_regex(encoded.dictionary, INVISIBLE, "")
        distinct = pc.replace_substring(distinct, "\xa0", " ")
        text = pc.utf8_trim_whitespace(pc.utf8_normalize(distinct, form)).take(encoded.indices)
    if pc.any(pc.starts_with(text, "=")).as_py():  # ="007" keeps a spreadsheet from dropping zeros
        text = pc.replace_substring_regex(text, '^="(.*)"$', r"\1")
    if pc.any(is_empty := pc.equal(text, "")).as_py():
        text = pc.if_else(is_empty, None, text)
    return pd.Series(pd.array(text, dtype="str"), index=column.index, name=column.name)


def _format_floats(values: pa.Array, name: object) -> pa.Array:
    values = pc.if_else(pc.is_nan(values), None, values)
    exact_below = _EXACT_BELOW if pa.types.is_float64(values.type) else 2.0**24
    if pc.any(pc.greater_equal(pc.abs(values), exact_below)).as_py():
        raise DataError(f"{name} holds numbers so large that digits are lost. Export it as text.")
    whole = pc.floor(values)
    as_integers = whole.cast(pa.int64()).cast(pa.string())
    return pc.if_else(pc.equal(values, whole), as_integers, values.cast(pa.string()))


def to_value_text(column: pd.Series, form: str = "NFKC") -> pd.Series:
    """Return `to_text(column, form)`, also missing where it is a word such as N/A or None."""
    text = to_text(column, form)
    return mask_values(text, text.str.lower().isin(_VALUE_NULLS))


def mask_values(text: pd.Series, mask: pd.Series) -> pd.Series:
    """Return `text`, missing where `mask` is true. It is not copied if no value changes."""
    return text.mask(mask) if mask.any() else text


class IdParser:
    """Parses one id or text column of a file, in which `placeholders` are no values."""

    def __init__(self, column_type: str, placeholders: list[str]) -> None:
        self._column_type = column_type
        self._placeholders = placeholders
        self._are_all_floats = column_type != "text"
        self._has_stripped = False

    def parse(self, column: pd.Series) -> tuple[pd.Series, pd.Series]:
        """Return the text of `column`, and whether each cell had a placeholder.

        While every id so far is written as a whole float, such as 5001.0, the fraction is removed.

        Raises:
            DataError: An id is too long or has lost digits.
        """
        is_optional = self._column_type == "optional id"
        text = to_value_text(column, "NFC") if is_optional else to_text(column)
        is_missing = text.isin([*NULLS, *self._placeholders])
        is_placeholder = is_missing & ~text.isin(NULLS) if is_missing.any() else is_missing
        text = mask_values(text, is_missing)
        if self._are_all_floats and len(ids := text.dropna()):
            samples = (ids.head(1), ids)  # the first id rules out most columns
            self._are_all_floats = all(sample.str.match(_WHOLE_FLOAT).all() for sample in samples)
            if self._are_all_floats:
                self._has_stripped = True
                text = text.str.replace(_WHOLE_FLOAT, r"\1", regex=True)
                is_placeholder |= text.isin(self._placeholders)
                text = text.mask(is_placeholder)
        if self._column_type != "text":
            _validate_ids(text)
        return text, is_placeholder

    def resolve(self) -> bool:
        """Return false if earlier chunks lost their fractions, which later ids have ruled out."""
        is_consistent = self._are_all_floats or not self._has_stripped
        self._has_stripped = False
        return is_consistent


def _validate_ids(ids: pd.Series) -> None:
    values = to_arrow(ids)
    max_length = pc.max(pc.binary_length(values)).as_py() or 0
    limits.require_at_most(max_length, limits.MAX_ID_BYTES, f"a value of {ids.name} has {{}} bytes")
    has_plus = b"+" in bytes(values.buffers()[2] or b"")
    if has_plus and len(rounded := ids[ids.str.fullmatch(_ROUNDED_NUMBER)]):
        raise DataError(
            f"{ids.name} on line {rounded.index[0]} is a number so large that digits are lost "
            "(such as 1.23457E+18). Export the column as text."
        )


def parse_statuses(
    text: pd.Series, built_in: Mapping[str, tuple[str, ...]], configured: Mapping[str, str]
) -> pd.Series:
    """Return the status that each spelling in `text` means, or the text if it is unknown.

    `built_in` has the spellings of each status, and its first status is that of an empty cell.
    `configured` maps further spellings, or "" for an empty cell, to built-in ones.
    """
    statuses = {_fold_status(name): status for status, names in built_in.items() for name in names}
    overrides = {name: statuses.get(_fold_status(value)) for name, value in configured.items()}
    default = overrides.pop("", None) or next(iter(built_in))
    known = statuses | {_fold_status(name): status for name, status in overrides.items()}
    spellings = {name: known.get(_fold_status(name), name) for name in text.dropna().unique()}
    return map_distinct(text, lambda names: names.map(spellings).astype("str")).fillna(default)


def _fold_status(spelling: str) -> str:
    folded = unicodedata.normalize("NFKC", spelling).casefold()
    return re.sub(r"[-_\s]+", " ", folded).strip().rstrip(".")


def parse_counts(text: pd.Series) -> pd.Series:
    """Return the non-negative whole numbers in `text`, missing where it has anything else."""
    digits = text.str.replace(_WHOLE_FLOAT, r"\1", regex=True)
    return digits.where(digits.str.fullmatch(r"[0-9]{1,18}")).astype("Int64")


def extract_groups(text: pd.Series, pattern: str) -> pd.DataFrame:
    """Return the named groups of the RE2 `pattern` in `text`, missing where they are empty."""
    matches = pc.extract_regex(to_arrow(text).cast(pa.large_string()), pattern)
    groups = {
        field.name: pd.array(pc.if_else(pc.equal(group, ""), None, group), "str")
        for field, group in zip(matches.type, matches.flatten(), strict=True)
    }
    return pd.DataFrame(groups, text.index)


def map_distinct[Result: (pd.Series, pd.DataFrame)](
    text: pd.Series, function: Callable[[pd.Series], Result]
) -> Result:
    """Apply `function` to the distinct values of `text`, and return its result for every row."""
    codes, distinct = pd.factorize(text)
    return function(pd.Series(distinct, dtype="str")).reindex(codes).set_axis(text.index)
