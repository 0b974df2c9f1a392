import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import check
from tripmix import DataError
from tripmix.ingest.column_mapping import ColumnMapping
from tripmix.ingest.feeds import FEEDS
from tripmix.ingest.readers import decoding, delimited
from tripmix.settings.feeds import Feeds

CLEAN = (
    "tourist_id,package_id,travel_date,price\n007,12E3,2025-03-14,1200.5\nNA,Zürich,2025-04-02,80\n"
)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("price\n", "price,\n"),
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace(",", " , "),
        CLEAN.rstrip(),
        CLEAN.replace("\n", ",\n").replace("price,", "price"),
        CLEAN.replace("12E3", ' "12E3"'),
        CLEAN.replace("\n", ",x\n").replace("price,x", 'price,"two\nlines"'),
        CLEAN.replace("NA,", "\ufefftourist_id,package_id,travel_date,price\nNA,"),
        CLEAN.replace("1200.5", "１\u202f２００.５"),
        "\ufeff" + CLEAN,
        CLEAN + "\x1a",
        CLEAN.replace("price\n", "price\n----------,----------,-----,-----\n"),
        CLEAN.replace("007", '="007"'),
        CLEAN.replace("NA,", "\u200bNA\xa0,"),
        CLEAN.replace("price", "Price (€)"),
        "Bookings, March\n\n" + CLEAN,
        "Export;;;\n" + CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1200.5", "1.200,50"),
        CLEAN.replace("tourist_id,package_id,travel_date", "Tourist ID,PackageId,TRAVEL-DATE"),
        CLEAN.replace("2025-03-14", "14.03.2025").replace("2025-04-02", "02.04.2025"),
        CLEAN.replace("Zürich", "Zu\u0308rich"),
        CLEAN.replace("NA,", "tourist_id,package_id,travel_date,price\nNA,"),
    ],
)
def test_read_delimited_loads_ordinary_spellings(content):
    checked = check("bookings", content.encode())
    assert checked.clean[["tourist_id", "package_id", "travel_date", "price"]].values.tolist() == [
        ["007", "12E3", pd.Timestamp("2025-03-14"), 1200.5],
        ["NA", "Zürich", pd.Timestamp("2025-04-02"), 80],
    ]
    assert checked.counts.read == 2


def test_read_delimited_counts_lines_past_titles_and_quoted_line_breaks():
    checked = check(
        "packages",
        b'Catalogue\npackage_id,name,price\nA,"two\r\nlines",1\n\nB,x,bad\nC,"three\n\nlines"\nD,x,-1\n',
    )
    assert checked.quarantine["line"].tolist() == [6, 7, 10]


@pytest.mark.parametrize("blank", ["\u3000,\u3000", "\u3000", "\u2003,", "\xa0", '"\n"'])
def test_build_chunks_drops_rows_of_unicode_spaces(read_file, blank):
    result = read_file("packages", f"package_id,name\nA,x\n{blank}\nB,y\n{blank}\n".encode())
    assert result.columns["package_id"] == ["A", "B"]


def test_read_delimited_reports_ragged_rows_as_malformed():
    checked = check(
        "searches", "user_id,destination,searched_at\nu,A,2025-01-01\nv,B,C,2025-01-01\nw,D\n"
    )
    assert checked.clean["destination"].tolist() == ["A"]
    assert checked.quarantine["reason"].str.contains("cells").tolist() == [True, True]


@pytest.mark.parametrize("end", ["", 'D,"quoted"\n'])
def test_read_delimited_refuses_unclosed_quote(end):
    with pytest.raises(DataError, match="line 3 has a quote"):
        check("packages", 'package_id,notes\nA,x\nB,"open\nC,x\n' + end)


def test_read_delimited_refuses_duplicate_column():
    with pytest.raises(DataError, match="two columns are called price"):
        check("packages", "package_id,price,Price\nA,1,2\n")


def test_build_chunks_skips_only_the_closing_total():
    checked = check("packages", "package_id,price\nTotal,5\nA,5\nTOTAL:,10\n\n")
    assert (checked.clean["package_id"].tolist(), checked.counts.skipped) == (["Total", "A"], 1)


def test_read_delimited_accepts_header_without_rows():
    assert check("bookings", "tourist_id,package_id,travel_date").counts.read == 0


def test_check_refuses_empty_csv():
    with pytest.raises(DataError, match="empty"):
        check("searches", b"")


def test_check_keeps_extra_columns_out_of_quarantine():
    checked = check(
        "itineraries", "package_id,email,landscape_id\nA,a@b.example,x\nB,c@d.example,\n"
    )
    assert "example" not in checked.clean.to_csv() + checked.quarantine.to_csv()


def test_build_chunks_refuses_reordered_second_header():
    with pytest.raises(DataError, match="line 3 is a second header"):
        check("itineraries", "package_id,landscape_id\nA,x\nlandscape_id,package_id\ny,B\n")


def test_build_chunks_reports_shifted_keys_of_malformed_rows():
    rows = """
        name,booking_id,tourist_id,package_id,travel_date
        Ann,B1,ann,A,2025-01-01
        Bob, Jr,B1,bob,A,2025-01-01
        """
    assert check("bookings", rows).quarantine["line"].tolist() == [2, 3]
    assert "P1" in check("packages", "name,package_id\nRome, Naples,P1\nOslo,P2\n").package_ids


def test_check_reads_na_as_null_only_in_optional_ids():
    clean = check("packages", "package_id,product_id,name\nNA,NA,NULL\n").clean
    assert clean[["package_id", "product_id", "name"]].isna().values.tolist() == [
        [False, True, True]
    ]


@pytest.mark.parametrize(
    "footer",
    [
        "Total,,30\n",
        "\nGrand total:,,€ 30.00\nExported on 2025-03-01 by ann,,\n",
        "(2 rows)\n",
        "# end\n",
        "All prices are per person,,\n",
    ],
)
def test_build_chunks_reports_footer_lines(footer):
    checked = check("packages", "package_id,name,price\nA,Rome,10\nB,,20\n" + footer)
    assert checked.clean["package_id"].tolist() == checked.package_ids == ["A", "B"]
    assert checked.counts.skipped == len(footer.strip().splitlines())
    assert "footer" in checked.notes[0]


@pytest.mark.parametrize("last", ["C,,", "Sum,Summer in Rome,5", "Best of Italy,,"])
def test_build_chunks_keeps_last_row_that_resembles_footer(last):
    assert check("packages", f"package_id,name,price\nBest of Spain,x,1\n{last}").counts.loaded == 2


def test_read_delimited_decompresses_gzip_and_refuses_truncation():
    compressed = gzip.compress(CLEAN.encode())
    assert check("bookings", compressed, ".csv.gz").clean.equals(check("bookings", CLEAN).clean)
    with pytest.raises(DataError, match="Is it whole"):
        check("bookings", compressed[:-20], ".csv.gz")


def test_read_delimited_accepts_backslash_escaped_quotes():
    content = 'package_id,name\nA,"The \\"Grand\\" Tour, Rome"\n'
    assert check("packages", content).clean["name"].item() == 'The "Grand" Tour, Rome'


def test_check_refuses_id_in_scientific_notation():
    with pytest.raises(DataError, match=r"tourist_id on line 2 .* digits are lost"):
        check("bookings", CLEAN.replace("007", "1.23457E+18"))


def test_check_quarantines_spreadsheet_error_as_id():
    assert check("bookings", CLEAN.replace("007", "#N/A")).quarantine["line"].tolist() == [2]


@settings(max_examples=60)
@given(
    st.lists(st.text('a,"\n\ré', max_size=6), min_size=1, max_size=12),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(20, 60),
)
def test_read_delimited_is_independent_of_block_size(tmp_path_factory, names, end, size):
    text = io.StringIO(newline="")
    expected = []
    text.write("package_id,name" + end)
    for number, name in enumerate(names):
        expected.append((len(text.getvalue().encode().splitlines()) + 1, f"P{number}", name))
        csv.writer(text, lineterminator=end, quoting=csv.QUOTE_ALL).writerow(expected[-1][1:])
    (path := tmp_path_factory.getbasetemp() / "blocks.csv").write_bytes(
        text.getvalue().encode("utf-8-sig")
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "BLOCK_BYTES", size)
        chunks = list(
            delimited.read_delimited(path, ColumnMapping(FEEDS["packages"]), Feeds().packages)
        )
    assert [tuple(row) for chunk in chunks for row in chunk.rows.itertuples()] == expected


def test_check_infers_date_order_across_blocks(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1000)
    rows = "".join(f"u{n},Rome,03/04/2025\n" for n in range(150))
    rows += "".join(f"v,Rome,03/{day}/2025\n" for day in range(14, 30))
    checked = check("searches", "user_id,destination,searched_at\n" + rows)
    assert checked.clean["searched_at"].dt.month.tolist() == [3] * 166


def test_read_delimited_keeps_other_backslashes():
    content = 'package_id,product_id,name\nP\\3,\\N,"say \\"hi\\" \\\\"\n'
    row = check("packages", content).clean.fillna({"product_id": ""}).iloc[0]
    assert row[["package_id", "product_id", "name"]].tolist() == ["P\\3", "", 'say "hi" \\']


def test_read_delimited_refuses_stray_quotes_in_tsv():
    with pytest.raises(DataError, match="line 2 has a quote"):
        check("packages", 'package_id\tname\nA\t"Best of Rome\nB\tx\nC\tTV 12"\n')


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("name,package_id,price\nRome,1,100\nTotal,2,200\n", ["1", "2"]),
        ("package_id,name\nAlps,Alps\nGrand Tour of Italy,\n", ["Alps", "Grand Tour of Italy"]),
        ("package_id,price\nA,1\nSubtotal,1\nB,2\nGesamtergebnis,3\n", ["A", "B"]),
        ("package_id,name,price\nA,x,1\nTotal général,1 packages,1\n", ["A"]),
        ("package_id\nA\n\n(1 rows affected)\n\nCompletion time: 2025-03-14\n", ["A"]),
        ("Package ID,all\n\npackage_id,title\nA,x\n", ["A"]),
        ('"package_id"\n"A"\n\ufeff"package_id"\n"B"\n', ["A", "B"]),
    ],
)
def test_build_chunks_separates_packages_from_titles_and_totals(read_file, content, ids):
    assert read_file("packages", content).columns["package_id"] == ids


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("last_row", ['P502,TV 12",5', 'P502,Rome,5"'])
def test_read_delimited_refuses_stray_quotes_far_apart(read_file, separator, last_row):
    rows = ['P1,"Best of Rome,5', *(f"P{n},Rome,5" for n in range(2, 500)), "", "short", last_row]
    content = "\n".join(["package_id,name,price", *rows, "P503,Oslo,5"]).replace(",", separator)
    with pytest.raises(DataError, match="line 2 has a quote"):
        read_file("packages", content)


@pytest.mark.parametrize(
    "name",
    [
        "Highlights\nRome, Naples\nPisa, Lucca",
        "Day 1, Rome\nDay 2, Naples",
        "Rome\nNaples\nPisa",
        '{\n"a": 1,\n"b": 2,\n"c": 3\n}',
        "x" * 200_000 + "\ny",
    ],
    ids=["list", "prose", "words", "json", "long"],
)
def test_read_delimited_accepts_multiline_cells(read_file, name):
    escaped = name.replace('"', '""')
    result = read_file("packages", f'package_id,name\nA,"{escaped}"\nB,x\n')
    assert result.columns["name"] == [name, "x"]
    assert result.lines == [2, 3 + name.count("\n")]


def test_read_delimited_refuses_file_cut_inside_quotes(read_file):
    with pytest.raises(DataError, match="line 3 has a quote"):
        read_file("packages", 'package_id,name\nA,"x"\nB,"Bar')
