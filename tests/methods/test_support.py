"""O4: the files of a build against a brute-force count of each pair's distinct users."""

from collections import defaultdict
from datetime import date
from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from helpers import make_searches
from tripmix import DataError, Release, TripmixError
from tripmix.data_contracts.audit import audit_release
from tripmix.destinations.borrowing import Borrowing
from tripmix.destinations.evidence import Evidence
from tripmix.release.format import EVIDENCE, read_table, start_release
from tripmix.release.manifest import write_manifest
from tripmix.settings.schema import Settings
from tripmix.tasks.destinations import build_borrowed, build_pccs

DESTINATION_COUNT = 24
PAIR_KEY = ["market", "destination", "other"]


def generate_searches():
    """Return rows of (market, user, destination, week).

    Only user 90 searches d20, and only they search both d21 and d22, in two markets and many weeks.
    User 93 is alone in market 3.
    """
    rng = np.random.default_rng(0)
    sessions = rng.integers([3, 70, 12], size=(130, 3)).tolist()
    rows = [(m, u, d, w) for m, u, w in sessions for d in (rng.zipf(1.3, 3) % 20).tolist()]
    rows += [(m, 90, d, w) for m in (0, 1) for d in (1, 20, 21, 22) for w in (0, 1, 9)]
    return [*rows, (0, 91, 21, 0), (0, 92, 22, 0), (3, 93, 21, 0), (3, 93, 19, 0)]


def find_pair_users(week_count):
    """Return the users of each (market, destination, other), with "" for any market."""
    baskets = defaultdict(set)
    for market, user, destination, week in generate_searches():
        if week < week_count:
            for name in (f"m{market}", ""):
                baskets[name, user].add(f"d{destination}")
    users = defaultdict(set)
    for (market, user), destinations in baskets.items():
        for pair in permutations(destinations, 2):
            users[market, *pair].add(user)
    return users


@pytest.fixture
def build_release(tmp_path_factory):
    def build(rows=None, **options):
        directory = tmp_path_factory.mktemp("support")
        settings = Settings(destinations=options)
        make_searches(rows or generate_searches(), DESTINATION_COUNT).save(directory / "searches")
        start_release(path := directory / "build")
        build_pccs.fn(directory / "searches", settings, 0.5, path)
        method = "PCCS"
        if settings.destinations.method == "borrowed":
            method = "Borrowed"
            build_borrowed.fn(directory / "searches", settings, Borrowing(), path)
        write_manifest(
            path,
            date(2025, 9, 1),
            settings,
            inputs={"destinations": ""},
            methods={"destinations": method},
            borrowing=Borrowing()._asdict(),
        )
        return Release(path)

    return build


@pytest.mark.parametrize("min_users", [1, 2, 3])
def test_o4_pccs_has_exactly_the_supported_pairs_with_unchanged_values(build_release, min_users):
    release = build_release(method="pccs", min_users=min_users)
    pairs = release.table("pccs")
    expected = {
        key: len(users)
        for key, users in find_pair_users(8).items()
        if key[0] and len(users) >= min_users
    }
    assert expected
    assert pairs.set_index(PAIR_KEY)["users"].to_dict() == expected
    full_matrix = build_release(min_users=1).table("pccs")
    supported = full_matrix[full_matrix["users"] >= min_users].reset_index(drop=True)
    pd.testing.assert_frame_equal(pairs, supported, check_exact=True)
    neighbours = release.table("similar_destinations")[
        ["market", "destination", "similar_destination"]
    ]
    assert set(neighbours.itertuples(index=False, name=None)) == set(expected)


def test_o4_pooled_pccs_counts_a_user_of_two_markets_once(build_release):
    release = build_release(method="pccs")
    users = find_pair_users(8)
    pooled = read_table(release.path, "model/pooled_pccs")
    assert min(len(users[key]) for key in pooled.set_index(PAIR_KEY).index) == 2
    assert release.similar("d21").empty
    assert release.competitors("d21").empty
    with pytest.raises(DataError, match="d20 is not in this release"):
        release.similar("d20")
    assert "d22" in set(
        build_release(method="pccs", min_users=1).similar("d21")["similar_destination"]
    )


@pytest.mark.parametrize("min_users", [2, 3])
def test_o4_evidence_holds_only_supported_pairs(build_release, min_users):
    release = build_release(min_users=min_users)
    evidence = Evidence.load(release.path / EVIDENCE)
    names = read_table(release.path, "model/destinations")["destination"]
    users = find_pair_users(104)
    stored_pairs = {
        (names[row % len(names)], names[column])
        for row, column in zip(*(evidence.recent + evidence.older).tocoo().coords, strict=True)
    }
    assert min(len(users["", *pair]) for pair in stored_pairs) == min_users
    neighbours = release.table("similar_destinations").query("source != 'popular'")
    assert set(neighbours.set_index(["destination", "similar_destination"]).index) == stored_pairs
    assert evidence.interest[[3]].nnz == 0


@pytest.mark.parametrize("method", ["borrowed", "pccs"])
@pytest.mark.parametrize(("min_users", "is_stored"), [(1, True), (2, False)])
def test_o4_destination_and_market_of_one_user_are_in_no_table(
    build_release, method, min_users, is_stored
):
    release = build_release(method=method, min_users=min_users)
    values = set()
    for path in release.path.rglob("*.parquet"):
        columns = [field.name for field in pq.read_schema(path) if field.type == "string"]
        table = pq.read_table(path, columns=columns, read_dictionary=columns)
        if path.name != "markets.parquet":  # a dictionary may hold values that no row has
            values.update(*(a.dictionary.to_pylist() for column in table for a in column.chunks))
    assert "d21" in values
    assert ("d20" in values, "m3" in values) == (is_stored, is_stored)


@pytest.mark.parametrize("method", ["borrowed", "pccs"])
def test_o4_log_of_one_user_gives_empty_tables(build_release, method):
    release = build_release([(0, 0, 0, 0), (0, 0, 1, 0)], method=method)
    assert release.table("pccs").empty
    assert release.table("similar_destinations").empty
    assert release.similar("d0").empty


@pytest.mark.integration
@pytest.mark.parametrize("method", ["borrowed", "pccs"])
def test_o11_build_and_later_denial_give_the_same_tables(
    build_release, method, monkeypatch, caplog
):
    options = {"method": method, "length": 3}
    release = build_release(**options)
    unrestricted = release.table("similar_destinations")
    denying_release = build_release(**options, deny=["D1", "unknown"])
    expected = {name: denying_release.table(name) for name in ("pccs", "similar_destinations")}
    assert "nobody searched, such as unknown" in caplog.text
    assert "d1" in set(unrestricted["similar_destination"])
    assert "d1" not in set(expected["similar_destinations"]["similar_destination"])
    assert "d1" not in set(denying_release.similar("d2", k=99)["similar_destination"])
    settings = Settings(destinations={"deny": ["D1"]})
    audit_release(denying_release.path, settings.lists, False, settings.destinations)

    monkeypatch.setenv("TRIPMIX_DESTINATIONS__DENY", '["D1"]')
    for name, rows in expected.items():
        pd.testing.assert_frame_equal(release.table(name), rows)


def test_o4_o11_audit_rejects_unsupported_pairs_and_denied_destinations(build_release):
    release = build_release(method="pccs", min_users=1)
    settings = Settings(destinations={"deny": ["D20"]})
    with pytest.raises(TripmixError) as error:
        audit_release(release.path, settings.lists, False, settings.destinations)
    for table in ("pccs", "model/pooled_pccs"):
        assert f" {table}: a pair has fewer users than destinations.min_users" in str(error.value)
    for table in ("pccs", "similar_destinations"):
        assert f" {table}: a destination in destinations.deny is listed" in str(error.value)
