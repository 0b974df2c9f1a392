import io
import zipfile
from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from helpers import check
from tripmix import DataError

TRIPS = ["tourist_id", "package_id", "travel_date"]
DAY = date(2025, 3, 14)


def make_xlsx(rows, formats=None, merged=(), epoch=WINDOWS_EPOCH, **sheets):
    workbook = openpyxl.Workbook()
    workbook.epoch = epoch
    content = io.BytesIO()
    for title, item in {"Sheet": rows, **sheets}.items():
        sheet = workbook.active if title == "Sheet" else workbook.create_sheet(title)
        for row in item:
            sheet.append(row)
    for cell, number_format in (formats or {}).items():
        workbook.active[cell].number_format = number_format
    for span in merged:
        workbook.active.merge_cells(span)
    workbook.save(content)
    return content.getvalue()


def test_read_workbook_matches_csv_and_keeps_sheet_lines():
    rows = [
        ["Bookings, March"],
        [],
        [None, "Tourist ID", "Package ID", "Travel date", "Price", "Booked at"],
        [None, 7, "12E3", DAY, 1.234, datetime(2025, 1, 2, 10, 30)],
        [None, "007", 12.0, "2025-04-02", "1.200,50", date(2025, 1, 3)],
        [None, 8, 12, "soon"],
        [],
        [None, "Total", None, None, 1201.734],
    ]
    checked = check("bookings", make_xlsx(rows), ".xlsx")
    text = f"""
        {",".join(TRIPS)},price,booked_at
        7,12E3,2025-03-14,1.234,2025-01-02 10:30
        007,12,2025-04-02,1200.5,2025-01-03
        """
    pd.testing.assert_frame_equal(checked.clean, check("bookings", text).clean)
    assert (checked.quarantine["line"].tolist(), checked.counts.skipped) == ([6], 1)


def test_read_workbook_pads_id_by_number_format():
    content = make_xlsx([TRIPS, [7, 1, DAY]], {"A2": "000"})
    assert check("bookings", content, ".xlsx").clean["tourist_id"].item() == "007"


def test_check_refuses_workbook_id_over_15_digits():
    with pytest.raises(DataError, match="digits are lost"):
        check("bookings", make_xlsx([TRIPS, [1234567890123456789, 1, DAY]]), ".xlsx")


def test_read_workbook_reads_currencies_from_formats():
    formats = {"B2": '#,##0.00 "€"', "B3": "[$$-C09]#,##0.00;[Red]-#,##0.00"}
    with pytest.raises(DataError, match=r"several currencies \(AUD, EUR\)"):
        check(
            "packages", make_xlsx([["package_id", "price"], ["A", 1], ["B", 2]], formats), ".xlsx"
        )


def test_read_workbook_fills_merged_cells():
    rows = [["package_id", "landscape_id"], ["A", "x"], [None, "y"], ["B", "z"]]
    clean = check("itineraries", make_xlsx(rows, merged=["A2:A3"]), ".xlsx").clean
    assert clean["package_id"].tolist() == ["A", "A", "B"]


def test_read_workbook_refuses_half_converted_dates():
    rows = [TRIPS, ["a", "p", date(2025, 2, 3)], ["b", "p", "14/03/2025"]]
    with pytest.raises(DataError, match="swapped their day and month"):
        check("bookings", make_xlsx(rows), ".xlsx")


def test_read_workbook_chooses_sheet_by_columns_or_setting():
    one = [TRIPS, ["a", "p", DAY]]
    two = [TRIPS, ["b", "p", DAY], ["c", "p"]]
    assert check("bookings", make_xlsx([["Read me"]], Data=one), ".xlsx").counts.loaded == 1
    with pytest.raises(DataError, match=r"feeds.bookings.sheets = \['Sheet', 'Later'\]"):
        check("bookings", make_xlsx(one, Later=two), ".xlsx")
    checked = check("bookings", make_xlsx(one, Later=two), ".xlsx", sheets=["Sheet", "Later"])
    assert checked.clean["tourist_id"].tolist() == ["a", "b"]
    assert checked.quarantine[["place", "line"]].values.tolist() == [["sheet Later", 3]]


def test_read_workbook_refuses_truncated_file():
    with pytest.raises(DataError, match="not a whole xlsx"):
        check("bookings", make_xlsx([TRIPS])[:1000], ".xlsx")


def replace_in_member(content, name, old, new):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(result, "w") as target:
        assert old in source.read(name)
        for member in source.namelist():
            data = source.read(member)
            target.writestr(member, data.replace(old, new) if member == name else data)
    return result.getvalue()


def make_ods(*rows):
    """Each row is a list of cells. A cell is text, or the attributes of a typed cell."""

    def format_cell(cell):
        if "=" in cell:
            return f"<table:table-cell {cell}/>"
        text = f"<text:p>{cell}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    table = "".join(
        f"<table:table-row>{''.join(map(format_cell, r))}</table:table-row>" for r in rows
    )
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet">{table}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return content.getvalue()


@pytest.mark.parametrize(
    "query", [None, "select tourist_id, package_id, day as travel_date from source"]
)
def test_read_chunks_converts_day_numbers_of_1904_workbook(query):
    day_number = (DAY - MAC_EPOCH.date()).days
    header = [*TRIPS[:2], "day" if query else "travel_date"]
    content = make_xlsx([header, [day_number, "p", DAY], ["b", "p", day_number]], epoch=MAC_EPOCH)
    clean = check("bookings", content, ".xlsx", query=query).clean
    assert clean["travel_date"].tolist() == [pd.Timestamp(DAY)] * 2
    assert clean["tourist_id"][0] == str(day_number)


@pytest.mark.parametrize("row", [["A", "=1+1"], ['="A"', "=1+1"]])
def test_read_workbook_refuses_formula_without_saved_value(read_file, row):
    with pytest.raises(DataError, match="on line 2 is a formula with no saved value"):
        read_file("packages", make_xlsx([["package_id", "price"], row]), ".xlsx")


def test_read_workbook_ignores_formulas_in_footers_and_unread_columns(read_file):
    rows = [["package_id", "price", "net"], ["A", 5, "=B2/2"], ["Total", "=SUM(B2:B2)"]]
    assert read_file("packages", make_xlsx(rows), ".xlsx").columns["price"] == ["5"]


def make_xlsx_with_formula(value):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["package_id", "price"])
        sheet.write(1, 0, "A")
        sheet.write_formula(1, 1, "=1+1", value=value)
    return content.getvalue()


def test_read_workbook_refuses_placeholder_value_of_xlsxwriter(read_file):
    with pytest.raises(DataError, match="no saved value"):
        read_file("packages", make_xlsx_with_formula(0), ".xlsx")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (b"><f>1+1</f><v>2</v>", "2"),
        (b"><f>1+1</f><v>0</v>", "0"),
        (b' t="str"><f>1</f><v></v>', ""),
    ],
)
def test_read_workbook_accepts_saved_formula_value(read_file, cell, expected):
    content = make_xlsx_with_formula(2)
    content = replace_in_member(content, "xl/workbook.xml", b' fullCalcOnLoad="1"', b"")
    content = replace_in_member(content, "xl/worksheets/sheet1.xml", b"><f>1+1</f><v>2</v>", cell)
    assert read_file("packages", content, ".xlsx").columns["price"] == [expected]


def test_read_workbook_accepts_empty_fill(read_file):
    content = make_xlsx([["package_id"], [7]], {"A2": "000"})
    fill = b'<fill><patternFill patternType="gray125" /></fill>'
    content = replace_in_member(content, "xl/styles.xml", fill, b"<fill/>")
    assert read_file("packages", content, ".xlsx").columns["package_id"] == ["007"]


def test_read_workbook_refuses_stray_cell_in_last_row_and_column(read_file):
    content = make_xlsx([["package_id"], ["A"]])
    content = replace_in_member(content, "xl/worksheets/sheet1.xml", b'"A2"', b'"XFD1048576"')
    with pytest.raises(DataError, match="stray cell"):
        read_file("packages", content, ".xlsx")


def test_read_workbook_reads_xls_with_formats_merges_and_1904_dates(read_file):
    workbook = xlwt.Workbook()
    workbook.dates_1904 = True
    sheet = workbook.add_sheet("Sheet")
    for index, name in enumerate([*TRIPS, "price"]):
        sheet.write(0, index, name)
    sheet.write_merge(1, 2, 0, 0, 7, xlwt.easyxf(num_format_str="000"))
    sheet.write(1, 1, "A")
    sheet.write(1, 2, DAY, xlwt.easyxf(num_format_str="dd.mm.yyyy"))
    sheet.write(1, 3, 1.5, xlwt.easyxf(num_format_str="[$USD-409] 0.00"))
    sheet.write(2, 2, 44000)
    workbook.save(content := io.BytesIO())
    assert read_file("bookings", content.getvalue(), ".xls").columns == {
        "tourist_id": ["007", "007"],
        "package_id": ["A", ""],
        "travel_date": ["2025-03-14", "45462"],
        "price": ["1.5e0 USD", ""],
    }


EUROS = 'office:value-type="currency" office:currency="EUR" office:value="1.5"'


def test_read_workbook_reads_ods_with_one_currency(read_file):
    day = 'office:value-type="date" office:date-value="2025-03-14"'
    content = make_ods(["Title"], ["package_id", "price", "available_to"], ["007", EUROS, day])
    result = read_file("packages", content, ".ods")
    assert result.rows.values.tolist() == [["007", "1.5e0 EUR", "2025-03-14"]]
    assert result.lines == [3]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (EUROS.replace("EUR", "USD"), "several currency formats"),
        (EUROS + ' table:number-rows-spanned="2"', "merged downwards"),
        ('table:formula="of:=1+1"', "no saved value"),
    ],
)
def test_read_workbook_refuses_ods_that_it_would_misread(read_file, cell, cause):
    with pytest.raises(DataError, match=f"{cause}.*Save it as xlsx"):
        read_file("packages", make_ods(["package_id", "price"], ["A", EUROS], ["B", cell]), ".ods")
