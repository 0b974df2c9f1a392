import re

import pytest

from tripmix import UsageError
from tripmix.settings.file import load_settings, template
from tripmix.settings.schema import Settings


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "tripmix.toml").write_text(text, "utf-8")
        return load_settings(tmp_path / "tripmix.toml")

    return load


def test_no_file_gives_the_defaults(tmp_path):
    assert load_settings(tmp_path / "absent.toml").model_dump() == Settings().model_dump()


def test_the_template_changes_nothing(load):
    assert load(template()).model_dump() == Settings().model_dump()


def test_every_line_of_the_template_can_be_uncommented(load):
    settings = load(re.sub(r"(?m)^# (\w+ = )", r"\1", template()))
    assert settings.seasons.starts == [3, 6, 9, 12]
    assert settings.feeds.bookings.statuses["no show"] == "cancelled"


def test_the_environment_overrides_one_key_and_leaves_its_section(load, monkeypatch):
    monkeypatch.setenv("TRIPMIX_TOPICS__SWEEPS", "7")
    topics = load("[topics]\nsweeps = 99\ncount = 5").topics
    assert (topics.sweeps, topics.count) == (7, 5)


@pytest.mark.parametrize(
    ("text", "nearest"),
    [
        ("[topics]\nsweps = 3", "topics.sweeps"),
        ("[topic]\nsweeps = 3", "topics.sweeps"),
        ("sweeps = 3", "topics.sweeps"),
        ("time_zone = 'UTC'", "timezone"),
        ("[feeds.booking]\nmax_bad_share = 0.1", "feeds.bookings.max_bad_share"),
        ("_env_file = 'x'", ""),
    ],
)
def test_an_unknown_key_is_refused_with_the_nearest(load, text, nearest):
    with pytest.raises(UsageError, match=f"Unknown setting.*Did you mean {nearest}"):
        load(text)


@pytest.mark.parametrize(
    "name", ["TRIPMIX_TOPIC__SWEEPS", "TRIPMIX_TOPICS_SWEEPS", "TRIPMIX_TOPICS__SWEPS"]
)
def test_a_misspelt_variable_is_refused(load, monkeypatch, name):
    monkeypatch.setenv(name, "3")
    with pytest.raises(UsageError, match=r"(?i)Did you mean .*topics(__|\.)sweeps"):
        load("")


def test_a_list_in_the_environment_is_json(load, monkeypatch):
    monkeypatch.setenv("TRIPMIX_DESTINATIONS__IGNORE_USERS", "bob")
    with pytest.raises(UsageError, match="IGNORE_USERS must be JSON"):
        load("")
    monkeypatch.setenv("TRIPMIX_DESTINATIONS__IGNORE_USERS", '["bob", 7]')
    assert load("").destinations.ignore_users == ["bob", "7"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timezone = 'Berlin'", "timezone.*Europe/Berlin"),
        ("[lists]\nlength = 0", "lists.length"),
        ("[feeds.searches]\nencoding = 'klingon'", "not an encoding"),
        ("[topics", "not TOML"),
    ],
)
def test_a_wrong_value_is_named(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)
