"""Currency signs, codes and rates. Babel is imported on demand, since most commands need none."""

import json
import re
from collections.abc import Collection, Mapping
from functools import cache

from tripmix.errors import DataError

SHARED_SIGNS = {
    "$": "dollar|(?<!philippine )peso",
    "£": "pound",
    "¥": "yen|yuan",
    "KR": "kr[oó]n[ae]",
    "FR": "franc",
    "RS": "rupee",
}
"""The signs that several currencies use, as stored, with a pattern of their English names."""
# These are the spellings that Babel's international English lacks.
_LOCAL_SPELLINGS = (
    "euro=EUR euros=EUR 円=JPY 元=CNY rmb=CNY au$=AUD c$=CAD s$=SGD лв=BGN sfr=CHF kč=CZK kc=CZK "
    "ft=HUF rp=IDR 원=KRW rm=MYR zł=PLN zl=PLN lei=RON ₽=RUB руб=RUB р=RUB ฿=THB ₺=TRY tl=TRY "
    "₴=UAH грн=UAH"
)
_LOCAL_CODES = dict(pair.split("=") for pair in _LOCAL_SPELLINGS.split())
_LOCAL_SIGNS = "|".join(map(re.escape, sorted(_LOCAL_CODES, key=len, reverse=True)))
SIGN = f"{_LOCAL_SIGNS}|[a-z]{{0,2}}[$¥]|[£₠-₿]|[a-z]{{3}}|kr|fr|rs"
"""A pattern that matches every currency sign and code, in lower case."""


@cache
def _load_codes() -> dict[str, str]:
    from babel.numbers import get_currency_symbol, list_currencies

    codes = {code.lower(): code for code in list_currencies()}
    symbols = {get_currency_symbol(code, "en_001").lower(): code for code in codes.values()}
    return codes | symbols | _LOCAL_CODES | {sign.lower(): sign for sign in SHARED_SIGNS}


def get_currency_code(text: str) -> str:
    """Return the ISO code for a sign or code. A shared sign or unknown text is upper-cased."""
    return _load_codes().get(text.lower().rstrip("."), text.upper())


def is_currency(text: str) -> bool:
    """Return whether `text` is a currency's sign or ISO code, in any letter case."""
    return text.lower() in _load_codes()


def _find_users(sign: str, codes: Collection[str]) -> list[str]:
    from babel.numbers import get_currency_name

    names = {code: get_currency_name(code, locale="en").lower() for code in codes}
    return [code for code, name in names.items() if re.search(SHARED_SIGNS[sign], name)]


def resolve_rates(rates: Mapping[str, float]) -> dict[str, float]:
    """Return `rates` with an entry for each shared sign whose currency they determine.

    A sign means the home currency (rate 1) if that uses it, or else the only currency in `rates`
    that does. An entry for the sign itself takes precedence.
    """
    resolved = dict(rates)
    for sign in SHARED_SIGNS if rates else ():
        candidates = [rates[code] for code in _find_users(sign, rates)]
        if 1 in candidates or len(candidates) == 1:
            resolved.setdefault(sign, 1.0 if 1 in candidates else candidates[0])
    return resolved


def require_rates(currencies: Collection[str], rates: Mapping[str, float], subject: str) -> None:
    """Raise `DataError` unless `currencies` are one currency, or `rates` converts them all.

    `subject`, such as "its", starts the message.
    """
    missing = sorted(set(currencies) - set(resolve_rates(rates)))
    signs = [sign for sign in missing if sign in SHARED_SIGNS]
    aliases = [sign for sign in signs if _find_users(sign, currencies)]
    if not missing or (not rates and len(missing) - len(aliases) == 1):
        return
    entries = {code: f"{rate:g}" for code, rate in rates.items()} | dict.fromkeys(missing[:8], "…")
    line = ", ".join(f"{_quote_key(code)} = {rate}" for code, rate in entries.items())
    advice = "".join(
        f"\n  Several currencies use the sign {sign}: add a currency column, or give the sign "
        "the rate of the one it means."
        for sign in signs
    )
    raise DataError(
        f"{subject} prices are in several currencies "
        f"({', '.join(sorted({*currencies, *rates})[:8])}). Convert them to one, or say under "
        f"[feeds] in tripmix.toml what each is worth in yours: rates = {{ {line} }}{advice}"
    )


def _quote_key(key: str) -> str:
    return key if key.isascii() and key.isalnum() else json.dumps(key, ensure_ascii=False)
