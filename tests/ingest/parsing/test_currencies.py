import tomllib

import pytest

from helpers import check
from tripmix import DataError
from tripmix.ingest.parsing.currencies import require_rates, resolve_rates

HEADER = "tourist_id,package_id,travel_date,price,currency\n"


@pytest.mark.parametrize("prices", [("$5,", "€5,"), ("5,usd", "5,EUR"), ("$5,USD", "$5,CAD")])
def test_file_with_two_currencies_is_refused(prices):
    with pytest.raises(DataError, match=r"several currencies.*rates = \{"):
        check("bookings", HEADER + "".join(f"t,p,2025-01-01,{price}\n" for price in prices))


def test_sign_and_its_code_are_one_currency():
    rows = "a,p,2025-01-01,€5,\nb,p,2025-01-01,5 EUR,\nc,p,2025-01-01,5,eur\nd,p,2025-01-01,,USD\n"
    assert check("bookings", HEADER + rows).reading.currencies == ["EUR"]


def test_second_currency_needs_rates_that_apply_to_stored_rows(desk):
    desk.ingest(packages="package_id,price\nA,€100\n")
    refused = desk.ingest(bookings=HEADER + "ann,A,2025-01-01,100,GBP\n")["bookings.csv"]
    assert "EUR = …, GBP = …" in refused.refusal
    for rate in (1.25, 1.5):
        desk.configure(f"[feeds]\nrates = {{ eur = 1, GBP = {rate} }}")
        desk.ingest()
        trips = desk.snapshot("2025-09-01")
        assert (trips.packages["price"].item(), trips.bookings["price"].item()) == (100, 100 * rate)


def test_corrected_currency_changes_package(desk):
    desk.configure("[feeds]\nrates = { EUR = 1, JPY = 0.01 }")
    for code in ("JPY", "EUR"):
        desk.ingest(packages=f"package_id,price,currency\nA,100,{code}\n")
    assert desk.snapshot("2025-09-08").packages["price"].item() == 100


@pytest.mark.parametrize(
    ("rates", "added"),
    [
        ({}, {}),
        ({"CAD": 1, "USD": 1.35}, {"$": 1}),
        ({"EUR": 1, "USD": 0.9, "GBP": 1.2, "PHP": 0.02}, {"$": 0.9, "£": 1.2}),
        ({"EUR": 1, "USD": 0.9, "MXN": 0.05}, {}),
        ({"CAD": 1, "USD": 1.35, "$": 1.35}, {}),
        ({"EUR": 1, "KR": 0.09, "DKK": 0.13}, {}),
        ({"NOK": 1, "SEK": 1.1, "CHF": 12, "INR": 0.1}, {"KR": 1, "FR": 12, "RS": 0.1}),
        ({"CNY": 1, "JPY": 0.05}, {"¥": 1}),
    ],
)
def test_resolve_rates_adds_only_determined_signs(rates, added):
    assert resolve_rates(rates) == rates | added


@pytest.mark.parametrize("currencies", [["$"], ["$", "CAD"], ["£", "GBP"], ["KR", "SEK"]])
def test_require_rates_counts_sign_and_its_code_as_one(currencies):
    require_rates(currencies, {}, "its")
    with pytest.raises(DataError, match="several currencies"):
        require_rates([*currencies, "EUR"], {}, "its")


def test_require_rates_refuses_undetermined_sign_with_valid_toml():
    with pytest.raises(DataError, match=r"Several currencies use the sign \$") as error:
        require_rates(["$"], {"EUR": 1, "USD": 0.9, "CAD": 0.7}, "its")
    setting = str(error.value).splitlines()[0].partition("yours: ")[2]
    require_rates(["$"], tomllib.loads(setting.replace("…", "0.9"))["rates"], "its")
