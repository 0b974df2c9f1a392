import pytest

from tripmix import UsageError
from tripmix.ingest import discovery
from tripmix.settings.feeds import Feeds


def discover_files(paths, **feeds):
    return discovery.discover_files(paths, Feeds(**feeds))


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.mark.parametrize(
    ("name", "feed"),
    [
        ("Bookings-2025-w36.CSV", "bookings"),
        ("searches/market=DE/part-0.parquet", "searches"),
        ("packages/2025/week 3.csv", "packages"),
        ("bookings/searches.csv", "searches"),
    ],
)
def test_a_file_belongs_to_the_feed_of_its_name_or_folder(tmp_path, name, feed):
    make(tmp_path, name)
    assert [file.feed.name for file in discover_files([tmp_path]).files] == [feed]


def test_a_named_file_keeps_the_feed_and_market_of_its_folders(tmp_path):
    make(tmp_path, name := "searches/market=DE/day=1/part-0.parquet")
    (file,) = discover_files([tmp_path / name]).files
    assert (file.feed.name, file.parts[0].partition) == ("searches", {"market": "DE"})


def test_files_come_in_the_order_of_their_names(tmp_path):
    make(tmp_path, *(names := ["bookings-w10.csv", "bookings-w9.csv"]))
    found = discover_files([tmp_path / name for name in names]).files
    assert [file.path.name for file in found] == names[::-1]


def test_hidden_and_lock_files_are_passed_over_and_others_reported(tmp_path):
    make(
        tmp_path,
        ".bookings.csv",
        "~$bookings.csv",
        "searches/_SUCCESS",
        "notes.csv",
        "bookings.csv.part",
    )
    found = discover_files([tmp_path])
    assert (found.files, [stray.path.name for stray in found.unmatched]) == (
        [],
        ["bookings.csv.part", "notes.csv"],
    )


def test_a_workspaces_own_files_are_no_feeds(tmp_path):
    make(
        tmp_path,
        "w/.tripmix/a.lock",
        "w/releases/latest/model/bookings.parquet",
        "w/inbox/searches.csv",
    )
    assert [file.feed.name for file in discover_files([tmp_path]).files] == ["searches"]


@pytest.mark.parametrize(
    ("name", "message"), [("absent.csv", "does not exist"), ("notes.csv", "fits no feed")]
)
def test_a_wrong_path_is_a_usage_error(tmp_path, name, message):
    make(tmp_path, "notes.csv")
    with pytest.raises(UsageError, match=message):
        discover_files([tmp_path / name])
