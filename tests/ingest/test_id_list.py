import pytest

from tripmix.errors import UsageError
from tripmix.ingest.id_list import read_id_list
from tripmix.settings.feeds import Feeds


def read_content(tmp_path, content, column=None):
    path = tmp_path / "ids.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_id_list(path, column, Feeds(bookings={"columns": {"tourist_id": "Kunde"}}))


@pytest.mark.parametrize(
    "content",
    [
        "007\nZoë B",
        "sep=;\n007;\nZoë B;",
        '\ufeff"007"\r\n\r\n Zoë B \r\n',
        "ID\n007\nZoë B\n".encode("utf-16"),
        'Tourist ID\n="007"\nZoë B\n',
        "Requests of May\n\nid;user_id;date\n1;007;2025-05-01\n2;Zoë B;2025-05-02\n",
        "tourist_id,user_id\n007,\n,Zoë B\n",
        "id,Kunde\n1,007\n2,Zoë B\n",
    ],
)
def test_ids_are_read_as_users_save_them(tmp_path, content):
    assert read_content(tmp_path, content) == ["007", "Zoë B"]


def test_named_column_overrides_the_default_names(tmp_path):
    assert read_content(tmp_path, "id,Member no.\n1,ann\n", "member no") == ["ann"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name;number\nann;7\n", "line 1 has several values.*--column"),
        ("id,date\nann,2025-05-01\nbob,x,y\n", "line 3 has more or fewer cells"),
        ('ann\n"bob\ncy\n', "quote|several values"),
        ("1.23457E+15\n", "digits"),
        ("tourist_id\n\n", "no ids"),
        (b"PK\x03\x04", "Save it as CSV"),
    ],
)
def test_ambiguous_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(UsageError, match=message):
        read_content(tmp_path, content)
