"""`tripmix init --from`."""

import pandas as pd
import pytest

from helpers import Desk, said
from tripmix import DataError
from tripmix.ingest.feeds import FEEDS

pytestmark = pytest.mark.integration

ORDER_HEADER = "Order no.;Customer no.;Tour code;Departure;Status;Agent\n"
ORDERS = [
    f"{n};c{n};T{n % 2};2025-07-{n + 13};{'storniert' if n == 1 else 'gebucht'};x\n"
    for n in range(8)
]
EXPORTS = {
    "Orders_2025-08-25.csv": ORDER_HEADER + "".join(ORDERS[:7]),
    "Orders_2025-09-01.csv": ORDER_HEADER + "".join(ORDERS) + "9;c9;T1;2025-07-30;Option;x\n",
    "tours.csv": "Code,Title,Price (€),Sights\nT0,Alps,900,a|b\nT1,Lakes,400,b\n",
    "sights.csv": "Id,Region\na,North\nb,South\n",
    "weblog/country=DE/part-0001.jsonl": '{"visitor": "u", "query": "Rome", "ts": "2025-08-30"}\n',
    "staff.csv": "Name,Phone\nAnn,1\n",
}


@pytest.fixture
def desk(tmp_path):
    """A workspace whose inbox has the exports."""
    desk = Desk(tmp_path / "workspace")
    for name, text in EXPORTS.items():
        desk.drop(name, text)
    return desk


def run_init(desk):
    return said(
        "init", "--from", str(desk.workspace.inbox), "--workspace", str(desk.workspace.root)
    )


def test_proposed_settings_load_the_exports(desk):
    output = run_init(desk)
    assert "staff.csv: skipped" in output
    assert '# statuses.Option = "?"' in desk.workspace.settings_file.read_text("utf-8")
    feeds = desk.workspace.settings().feeds
    assert (feeds.bookings.mode, feeds.bookings.files) == ("snapshot", ["orders*"])
    desk.ingest()
    assert desk.trips("2025-09-01") == [f"c{n}:T{n % 2}" for n in range(8) if n != 1]
    assert desk.snapshot("2025-09-01").landscapes["area"].tolist() == ["North", "South"]
    assert desk.searches("2025-09-01").markets["market"].tolist() == ["DE"]


def test_deliveries_with_little_overlap_are_proposed_as_changes(desk):
    desk.drop("Orders_2025-09-01.csv", ORDER_HEADER + "".join(ORDERS[6:]))
    run_init(desk)
    assert desk.workspace.settings().feeds.bookings.mode == "merge"


def test_single_delivery_of_bookings_gets_no_mode(desk):
    (desk.workspace.inbox / "Orders_2025-08-25.csv").unlink()
    assert '# mode = "snapshot"' in run_init(desk)
    assert desk.workspace.settings().feeds.bookings.mode is None


@pytest.mark.parametrize(
    ("name", "header", "expected"),
    [
        ("reservations.csv", "N° client;Circuit;Date de départ;Statut", "bookings"),
        ("orders_may.csv", "Order ID;Customer ID;Tour Code;Order Date;Status", "bookings"),
        ("circuits.csv", "Code;Nom;Prix", "packages"),
        ("invoices.csv", "Invoice No;Customer ID;Product Code;Amount", None),
        ("customers.csv", "Customer ID;Name;City;Country;Created at", None),
    ],
)
def test_file_is_proposed_for_the_feed_that_fits(tmp_path, name, header, expected):
    desk = Desk(tmp_path / "workspace")
    desk.drop(name, header)
    desk.drop("landscapes.csv", "landscape_id,area")
    run_init(desk)
    feeds = desk.workspace.settings().feeds
    assert [feed for feed in FEEDS if feeds.get_feed(feed).files] == [expected] * bool(expected)


def test_workbook_with_several_feeds_loads_each_sheet(tmp_path):
    desk = Desk(tmp_path / "workspace")
    sheets = {
        "itineraries": {"package_id": ["A", "B"], "landscape_id": ["x", None]},
        "bookings": {"tourist_id": ["ann"], "package_id": ["A"], "travel_date": ["2025-01-01"]},
    }
    with pd.ExcelWriter(desk.workspace.inbox / "export.xlsx") as writer:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(writer, sheet_name=name, index=False)
    run_init(desk)
    desk.ingest()
    assert (desk.trips("2025-09-01"), desk.on_sale("2025-09-01")) == (["ann:A"], ["A"])
    assert "quarantine: 1" in said("quarantine", "--workspace", str(desk.workspace.root))


def test_settings_in_use_are_kept(desk):
    desk.configure("seed = 7")
    assert "tripmix.proposed.toml" in run_init(desk)
    assert desk.workspace.settings_file.read_text() == "seed = 7"


def test_directory_without_feeds_is_an_error(tmp_path):
    (tmp_path / "staff.csv").write_text(EXPORTS["staff.csv"])
    with pytest.raises(DataError, match="No file there"):
        said("init", "--from", str(tmp_path), "--workspace", str(tmp_path / "workspace"))
