"""O9: the redaction of URLs."""

import traceback
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tripmix import UsageError
from tripmix.ingest.sources import get_log_name
from tripmix.ingest.urls import redact_message, redact_url


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *((f"https://ann:p{mark}w@host/a.csv", "https://host/a.csv") for mark in "/@:#?%"),
        ("sftp://ann:12/34@host:22/a.csv", "sftp://host:22/a.csv"),
        ("https://token@[::1]:8080/a.csv?to=a@b&sig=1", "https://[::1]:8080/a.csv"),
        ("https://host/a.csv?to=a@b", "https://host/a.csv"),
        ("https://ann:12?34@host/a.csv", "https://***"),
        ("zip://::https://ann:p/w@host/a.zip?sig=1", "zip://::https://host/a.zip"),
        ("simplecache::s3://key:se/cret@bucket/a", "simplecache::s3://bucket/a"),
        (Path("https://ann:pw@host/a.csv"), "https:/host/a.csv"),
        *((text, text) for text in ("", "a:b@c/d?.csv", "zip://::/a@b.zip", "s3://a/b@c#d.csv")),
    ],
)
def test_redact_url_keeps_only_the_location(text, expected):
    assert redact_url(text) == expected


@settings(max_examples=300)
@given(
    scheme=st.sampled_from(["https://", "sftp://", "zip://::https://", "simplecache::s3://"]),
    password=st.text("Z7/@:#?%=& "),
    location=st.sampled_from(["host/a.csv", "host:8080/a@b/c.csv", "[::1]/a.csv", "host"]),
    query=st.text("Z7/@:#?%=&"),
)
def test_redact_url_leaves_no_secret_character(scheme, password, location, query):
    url = f"{scheme}Z:{password}@{location}?{query}"
    assert not {*redact_url(url)} & {*"Z7"}
    assert not {*redact_message(f"cannot open {url}", url)} & {*"Z7"}


@pytest.mark.parametrize(
    ("url", "stored_name"),
    [
        ("https://ann:p@ss@host:8080/a@b/c.csv?to=a@b", "https://host:8080/a@b/c.csv"),
        ("abfs://container@account.net/a.csv#1", "abfs://account.net/a.csv#1"),
        ("zip://a.csv::sftp://ann:pw@host/a.zip", "zip://a.csv::sftp://host/a.zip"),
    ],
)
def test_log_names_match_those_of_existing_warehouses(url, stored_name):
    assert get_log_name(url, Path("/workspace")) == stored_name


@pytest.mark.parametrize("line", ['inputs = {{ a = "{}" }}', 'input = "{}"', "inputs = {}"])
def test_settings_errors_hold_no_credentials(desk, line):
    desk.configure("[feeds]\n" + line.format("https://ann:secret@host/a.csv"))
    with pytest.raises(UsageError) as raised:
        desk.workspace.settings()
    assert "secret" not in "".join(traceback.format_exception(raised.value))
