"""Prices as text, such as 1234.5, 1.234,50 € or (12.00), under one decimal mark for a file."""

import re
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
from babel.numbers import NumberFormatError, get_currency_precision, parse_decimal

from tripmix.ingest.parsing.currencies import SHARED_SIGNS, SIGN, get_currency_code, is_currency
from tripmix.ingest.parsing.inference import FormatInference, Prior, get_conflicts
from tripmix.ingest.parsing.text import extract_groups, map_distinct, to_arrow, to_value_text

_LOCALES = {".": ("en_US", "en_IN"), ",": ("de_DE",)}
_NUMBER = r"(?P<number>(?:^[.,]|\B[.,])?\d(?:[\d.,'’ ]*\d)?(?:e[-+]?\d+)?)"
_AMOUNT = re.compile(
    rf"(?P<minus>[-−–(])?\+? *(?:(?P<before>{SIGN})(?:\b\.)?)? *(?P<inner>[-−(])?{_NUMBER}"
    rf"(?:[.,][-–—]{{0,2}})? *(?P<trailing>-)? *\)? *(?:(?P<after>{SIGN})\.?)?\)?"
)
_WORD = re.compile(r"[^\W\d_]{2,}[$¥]?|^\D*[^\W\d]\D*$|^$")
# These words leave a list price the price for one person.
_QUALIFIERS = (
    r"^(?:(?:starting )?from|ab|dès|à partir de|a partir de|desde|da|vanaf|od|från|fra):? +"
    r"| *(?:p[./]? ?p\.?|(?:per|pro|par|por|/) ?pers(?:on|onne|ona|oon|\.)?)\*?$|\*$"
)


class AmountParser:
    """Parses the prices of one file. `decimal` is the value of `setting`, or None to infer it."""

    def __init__(self, setting: str, decimal: str | None) -> None:
        self.inference = FormatInference(setting, decimal or ".,", self._get_prior)
        self._has_three_decimals = False

    def parse(self, column: pd.Series, currency: pd.Series, allow_words: bool) -> pd.DataFrame:
        """Return the `price`, `currency` and `is_given` of each cell of `column`.

        A sign beside a price overrides the raw column `currency`, unless it is a shared sign. If
        `allow_words` is true, a cell with words is either a qualified price or is not given.
        """
        values = to_arrow(column)
        codes = map_distinct(to_value_text(currency), lambda text: text.map(get_currency_code))
        codes = codes.astype("str")
        if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
            # By way of text, 100.07 is the same float in every type.
            prices = values.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
            is_given = ~np.isnan(prices)
        else:
            text = to_value_text(column).str.lower()
            if allow_words:
                text = map_distinct(text, _remove_words)
            signs = map_distinct(text, lambda distinct: _describe(distinct)["sign"]).astype("str")
            codes = signs.mask(signs.isin(SHARED_SIGNS) & codes.notna()).fillna(codes)
            self._has_three_decimals |= 3 in map(get_currency_precision, codes.dropna().unique())
            prices = self.inference.parse(text, _read_distinct)
            is_given = text.notna().to_numpy()
        result = {"price": prices, "currency": codes.mask(np.isnan(prices)), "is_given": is_given}
        return pd.DataFrame(result, column.index)

    def _get_prior(self, evidence: pd.DataFrame, mark: str, rival: str) -> Prior:
        """Few currencies have three decimals, so 1.234 is more likely a thousand."""
        conflicts = get_conflicts(evidence, mark, rival)
        if self._has_three_decimals:
            return Prior.NEUTRAL
        if (conflicts[mark].abs() < conflicts[rival].abs()).any():
            return Prior.UNLIKELY
        return Prior.CONVENTIONAL if conflicts["sign"].notna().any() else Prior.LIKELY


def _remove_words(text: pd.Series) -> pd.Series:
    """Return `text` without qualifiers, and missing where it has other words."""
    text = text.str.replace(_QUALIFIERS, "", regex=True)
    has_words = (not all(map(is_currency, _WORD.findall(value))) for value in text.tolist())
    return text.mask(np.fromiter(has_words, bool))


def _read_distinct(text: pd.Series) -> pd.DataFrame:
    readings = _describe(text)
    numbers = extract_groups(text, _NUMBER)["number"]
    has_exponent = numbers.str.contains("e")
    for mark in _LOCALES:
        plain = numbers.mask(~has_exponent, numbers.str.replace(rf"[^\d{mark}]", "", regex=True))
        plain = plain.where(readings[mark].notna()).str.replace(",", ".")
        readings[mark] *= to_arrow(plain).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return readings


def _describe(text: pd.Series) -> pd.DataFrame:
    """Return the shape of each value as `key`, with the result of `_describe_shape`.

    A shape has 1 for every digit but a leading zero, so a million prices have a few dozen shapes.
    """
    shapes = text.str.replace(r"[2-9]|\B0", "1", regex=True)
    columns = ["sign", *_LOCALES]
    described = map_distinct(
        shapes, lambda distinct: pd.DataFrame(map(_describe_shape, distinct), columns=columns)
    )
    return described.astype({"sign": "str", ".": float, ",": float}).assign(key=shapes)


@lru_cache(maxsize=10_000)
def _describe_shape(shape: str) -> tuple[str | None, float, float]:
    """Return the currency, and for each mark 1 or -1 if the amount is valid under it, else NaN."""
    match = _AMOUNT.fullmatch(shape) if len(shape) < 100 else None
    signs = [sign for sign in match.group("before", "after") if sign] if match else []
    if not match or not all(map(is_currency, signs)):
        return None, np.nan, np.nan
    # In "$5 CAD", the code is more specific than the shared sign.
    code = min(map(get_currency_code, signs), key=SHARED_SIGNS.__contains__, default=None)
    factor = -1.0 if any(match.group("minus", "inner", "trailing")) else 1.0
    point, comma = (factor if _is_valid(match["number"], mark) else np.nan for mark in _LOCALES)
    return code, point, comma


def _is_valid(number: str, mark: str) -> bool:
    if "e" in number:  # with an exponent, either mark is decimal
        return bool(re.fullmatch(r"\d+[.,]?\d*e[-+]?\d+", number, re.ASCII))
    group_symbol = "," if mark == "." else "."
    grouped = re.sub("['’ ]", group_symbol, number)
    if not grouped.isascii() or (grouped != number and group_symbol in number):
        return False
    whole, _, fraction = grouped.partition(mark)
    for locale in _LOCALES[mark] if not fraction or fraction.isdigit() else ():
        with suppress(NumberFormatError, ArithmeticError):
            parse_decimal(whole or "0", locale, strict=True)
            return True
    return False
