"""Calendar dates as text, under one order of day, month and year for a file."""

import re
import unicodedata
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from babel.dates import get_month_names

from tripmix.ingest.parsing.inference import FormatInference, Prior, get_conflicts

_LANGUAGES = "en de de_AT fr es it pt nl cs sk pl sv da nb fi hu ro tr ru uk el id"
# The formats apply to the output of _normalize_date, in which M marks a named month.
_FIXED_FORMATS = ["%Y %m %d", "%Y M%m %d", "%d M%m %Y", "M%m %d %Y", "M%m %d %y", "%y %m %d 日"]
_ORDER_FORMATS = {
    "dmy": ["%d %m %Y", "%d %m %y"],
    "mdy": ["%m %d %Y", "%m %d %y"],
    "ymd": ["%y %m %d"],
}
_FILLER = re.compile(
    r"\(\D+\)$|-feira|(?<=\d)(?:st|nd|rd|th|er)\b| (?:del?|of|[rгр])\b|[-/.,年月日년월일]"
)
# These are 1900-01-01 and 9999-12-31 with two-digit years.
_SHORT_PLACEHOLDERS = {"2000-01-01": "1900-01-01", "1999-12-31": "9999-12-31"}
_MIN_DISTINCT_DATES = 10
_MIN_SPAN_RATIO = 5
_WEEK = pd.Timedelta(days=7)
_YEAR = pd.Timedelta(days=365)


class DateParser:
    """Parses the dates of one file. `order` is the value of `setting`, or None to infer it."""

    def __init__(self, setting: str, order: str | None) -> None:
        self.inference = FormatInference(
            setting, [order] if order else [*_ORDER_FORMATS], _get_prior
        )
        self._formats = [*_FIXED_FORMATS, "%y M%m %d" if order == "ymd" else "%d M%m %y"]

    def parse(self, text: pd.Series) -> np.ndarray:
        """Return the midnight of each lower-case date in `text`, or NaT where it is no date."""
        return self.inference.parse(text, self._read_distinct)

    def _read_distinct(self, text: pd.Series) -> pd.DataFrame:
        fields = text.map(_normalize_date).astype("str")
        fixed = _parse_formats(fields, self._formats)
        readings = {
            order: fixed.fillna(_parse_formats(fields[fixed.isna()], _ORDER_FORMATS[order]))
            for order in self.inference.formats
        }
        return pd.DataFrame(readings).assign(key=fields)


def _parse_formats(fields: pd.Series, formats: list[str]) -> pd.Series:
    dates = pd.Series(pd.NaT, fields.index, "M8[us]")
    for date_format in formats:
        if len(unparsed := fields[dates.isna()].dropna()):
            parsed = pd.to_datetime(unparsed, format=date_format, errors="coerce")
            for short, placeholder in _SHORT_PLACEHOLDERS.items() if "%y" in date_format else ():
                parsed = parsed.mask(parsed == short, pd.Timestamp(placeholder))
            dates[parsed.index] = parsed
    return dates


def _normalize_date(text: str) -> str | None:
    """Return the three fields of a date, separated by spaces, or None if it has more or fewer."""
    spaced = re.sub(r"^((?:19|20|99)\d\d|0001)(\d\d)(\d\d)$", r"\1 \2 \3", text)
    fields = re.findall(r"\d+|[^\d\s]+", _FILLER.sub(" ", spaced))
    if len(fields) == 4 and fields[0].isalpha():  # a weekday
        del fields[0]
    if len(fields) != 3:
        return None
    if re.match(r"\d\d[年년]", text):
        return " ".join([*fields, "日"])
    return " ".join(
        field if field.isdigit() else f"M{_load_months().get(_fold_name(field))}"
        for field in fields
    )


@cache
def _load_months() -> dict[str, int]:
    """Return month numbers by name, without the names that differ in meaning between languages."""
    numbers = {"sept": {9}, "mrz": {3}}
    variants = product(("wide", "abbreviated"), ("format", "stand-alone"), _LANGUAGES.split())
    for width, context, language in variants:
        for number, name in get_month_names(width, context, language).items():  # type: ignore[arg-type]
            numbers.setdefault(_fold_name(name), set()).add(number)
    return {name: min(months) for name, months in numbers.items() if name and len(months) == 1}


def _fold_name(name: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFD", name.lower())))


def _get_prior(evidence: pd.DataFrame, order: str, rival: str) -> Prior:
    """Rate `order` beside `rival`. The right order tends to keep a file's dates close together."""
    conflicts = get_conflicts(evidence, order, rival)
    is_dotted = conflicts["text"].str.contains(r"\d\. ?\d").all()
    dates = evidence[order][evidence[order].dt.year.between(1971, 2098)]
    rival_dates = evidence[rival][evidence[rival].dt.year.between(1971, 2098)]
    if "ymd" not in (order, rival):
        if is_dotted and order == "dmy":
            return Prior.CONVENTIONAL
        if _get_span(dates) < max(_WEEK, _get_span(rival_dates) / _MIN_SPAN_RATIO):
            return Prior.LIKELY
        is_wider = _get_span(dates) > _MIN_SPAN_RATIO * _get_span(rival_dates) > pd.Timedelta(0)
        return Prior.UNLIKELY if is_wider else Prior.NEUTRAL
    if _is_scattered(dates, rival_dates):
        return Prior.UNLIKELY
    if _is_scattered(rival_dates, dates):  # year first is rare, so it needs more dates
        is_certain = order != "ymd" or len(dates) >= _MIN_DISTINCT_DATES
        return Prior.CONVENTIONAL if is_certain else Prior.LIKELY
    # Dotted and unpadded dates have the year last, unless year first is plausibly recent.
    if order != "ymd" and (is_dotted or conflicts["key"].str.contains(r"\b\d\b").any()):
        distances = (conflicts[[order, rival]] - pd.Timestamp.now()).abs().max()
        if distances[order] < distances[rival] + (2 if is_dotted else -4) * _YEAR:
            return Prior.CONVENTIONAL
    return Prior.NEUTRAL


def _get_span(dates: pd.Series) -> pd.Timedelta:
    return dates.max() - dates.min()


def _is_scattered(dates: pd.Series, rival_dates: pd.Series) -> bool:
    """Days of the month that are misread as years scatter a file's dates over decades."""
    if (span := _get_span(dates)) >= 10 * _YEAR:
        return span / (2 if len(dates) >= _MIN_DISTINCT_DATES else 5) >= _get_span(rival_dates)
    return len(dates) > 2 and span >= 2 * _YEAR and span / 20 >= _get_span(rival_dates)
