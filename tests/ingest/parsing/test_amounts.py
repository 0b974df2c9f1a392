import pandas as pd
import pytest
from babel.numbers import format_currency
from hypothesis import given, settings
from hypothesis import strategies as st

from tripmix import DataError

FEW_EXAMPLES = settings(max_examples=4, derandomize=True, deadline=None)


@pytest.mark.parametrize("locale", ["en_US", "en_IN", "de_DE", "de_CH", "fr_FR", "nl_NL", "sv_SE"])
@FEW_EXAMPLES
@given(cents=st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=30))
def test_amount_parser_round_trips_babel(parse, locale, cents):
    prices = [amount / 100 for amount in cents]
    rows = parse("price", [format_currency(price, "EUR", locale=locale) for price in prices])
    assert rows["value"].tolist() == prices
    assert set(rows["unit"]) == {"EUR"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("¥12,000", 12000),
        ("1.234 €", 1234),
        ("CHF 1'234.–", 1234),
        ("12 990,- Kč", 12990),
        ("R$ 1.234,50", 1234.5),
        ("Rs. 1,23,456", 123456),
        ("Rs.500", 500),
        ("$.50", 0.5),
        ("eur 5", 5),
        ("-€3", -3),
        ("($12.50)", -12.5),
        ("12,50-", -12.5),
        ("1,2E+03", 1200),
        ("1e3", 1000),
        ("1.234e0 EUR", 1.234),
    ],
)
def test_amount_parser_reads_local_spelling(parse, text, expected):
    assert parse("price", [text])["value"].tolist() == [expected]


def test_price_with_words_or_malformed_number_is_invalid(parse):
    text = ["on request", "from £499", "1.2.3", "inf", "12-15", ".", "1,5 Mio", "3 pax", "12 34"]
    rows = parse("price", text)
    assert rows["value"].isna().all()
    assert rows["value_given"].all()


def test_list_price_ignores_qualifiers(parse):
    text = ["from £499", "ab 499 €", "499 pp", "499 p.P.", "From US$499 per person", "499e0 EUR"]
    rows = parse("list price", text)
    assert rows["value"].tolist() == [499] * 6
    assert rows["unit"].fillna("").tolist() == ["£", "EUR", "", "", "USD", "EUR"]


def test_list_price_with_other_words_is_not_given(parse):
    text = ["POA", "p.o.a.", "on request", "2 for 999", "1,5 Mio", "99 per night", "要問合せ"]
    rows = parse("list price", text)
    assert rows["value"].isna().all()
    assert not rows["value_given"].any()


def test_list_price_with_malformed_number_is_invalid(parse):
    rows = parse("list price", ["499-699", "1.2.3", "EUR 1.2.3", "4O9"])
    assert rows["value"].isna().all()
    assert rows["value_given"].all()


@pytest.mark.parametrize(
    "text",
    [
        ["1.234", "900"],
        ["1.200", "2.450", "99.5"],
        ["1.200", "2.450"] * 200 + ["99.5"],
        ["1,200", "2,450"] * 200 + ["99,5"] * 6,
        ["€1.200"] * 200 + ["€99.5"],
        ["KWD 1.200"],
    ],
)
def test_decimal_mark_is_refused_when_ambiguous(parse, text):
    with pytest.raises(DataError, match=r"1[.,]2\d\d' on line 7.*feeds.bookings.decimal"):
        parse("price", text)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([["1.234"], ["9,50"]], [1234, 9.5]),
        ([["1.200"] * 200, ["99,50"]], [1200] * 200 + [99.5]),
        ([["$299.500", "$99.99"]], [299.5, 99.99]),
        ([["1.234"] * 40, ["12.5"] * 5], [1.234] * 40 + [12.5] * 5),
    ],
)
def test_decimal_mark_is_inferred_across_chunks(parse, chunks, expected):
    assert parse("price", *chunks)["value"].tolist() == expected


def test_decimal_setting_decides_and_makes_contradicting_value_invalid(parse):
    rows = parse("price", ["1.234", "9,5"], decimal=".")
    assert rows["value"][0] == 1.234
    assert pd.isna(rows["value"][1])


@pytest.mark.parametrize("form", ["{}", "€{}", "{} EUR", "-{}"])
@pytest.mark.parametrize(("group", "mark"), [(",", "."), (".", ",")])
@FEW_EXAMPLES
@given(
    amounts=st.lists(
        st.tuples(st.integers(0, 10**7), st.sampled_from(["", "5", "25"])), min_size=1, max_size=4
    )
)
def test_few_prices_round_trip_or_are_refused(parse, form, group, mark, amounts):
    text = [f"{whole:_}".replace("_", group) + (cents and mark + cents) for whole, cents in amounts]
    factor = -1 if form[0] == "-" else 1
    try:
        rows = parse("price", list(map(form.format, text)))
        assert rows["value"].tolist() == [factor * float(f"{a}.{b}") for a, b in amounts]
    except DataError as error:
        assert "decimal" in str(error)  # noqa: PT017


def test_shared_sign_is_stored_unless_currency_column_decides(parse):
    text = ["$5", "£5", "¥5", "5 kr.", "Fr. 5", "Rs 5", "US$5", "$5 CAD"]
    assert parse("price", text)["unit"].tolist() == ["$", "£", "¥", "KR", "FR", "RS", "USD", "CAD"]
    rows = parse("price", ["$5", "€5", "5"], currency="cad")
    assert rows["unit"].tolist() == ["CAD", "EUR", "CAD"]
