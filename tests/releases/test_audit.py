import shutil

import pandas as pd
import pytest

from tripmix import TripmixError, open_release
from tripmix.data_contracts.audit import audit_release
from tripmix.settings.schema import DestinationSettings, ListSettings


@pytest.fixture
def build(published, tmp_path):
    return shutil.copytree(open_release(published).path, tmp_path / "build")


def first_row(**values):
    return lambda rows, _: rows.assign(
        **{k: rows[k].mask(rows.index == 0, v) for k, v in values.items()}
    )


def with_a_taken_package(rows, build):
    packages, bookings = (
        pd.read_parquet(build / f"model/{n}.parquet") for n in ("packages", "bookings")
    )
    trip = bookings.join(packages[["package_id", "on_sale"]], on="package").query("on_sale").iloc[0]
    rows.loc[10 * trip["tourist"], "package_id"] = trip["package_id"]
    return rows


@pytest.mark.parametrize(
    ("table", "spoil", "reason"),
    [
        ("recommendations", first_row(package_id="unheard of"), "not on sale"),
        ("recommendations", with_a_taken_package, "already taken"),
        (
            "recommendations",
            lambda rows, _: first_row(package_id=rows["package_id"][1])(rows, _),
            "twice",
        ),
        ("recommendations", lambda rows, _: rows[:-1], "not as long"),
        ("recommendations", lambda rows, _: rows[10:], "not as long"),
        ("cocktail", first_row(rank=2), "ranks do not count"),
        ("cocktail", first_row(score=float("nan")), "score is missing"),
        ("cocktail", first_row(score=2.0), "between 0 and 1"),
        ("cocktail", first_row(score=0.0), "higher than the one before"),
        ("cocktail", first_row(reason=""), "no season, source or reason"),
        ("pccs", lambda rows, _: rows.assign(other=rows["destination"]), "with itself"),
        ("pccs", lambda rows, _: rows.assign(ccs_norm=rows["ccs_norm"] / 2), "peak at 1"),
        ("pccs", first_row(pccs=1.5), "above CCS_norm"),
        ("similar_destinations", first_row(rank=7), "ranks do not count"),
    ],
)
def test_a_spoilt_table_fails_the_audit(build, table, spoil, reason):
    path = build / f"{table}.parquet"
    spoil(pd.read_parquet(path), build).to_parquet(path, index=False)
    with pytest.raises(TripmixError, match=f"{table}: [^\n]*{reason}"):
        audit_release(build, ListSettings(), True, DestinationSettings())


def test_a_list_that_ignores_the_settings_fails_the_audit(build):
    with pytest.raises(TripmixError, match="the settings bar it"):
        audit_release(build, ListSettings(max_price=300), True, DestinationSettings())


def test_a_list_that_spans_two_parts_is_judged_whole(build, monkeypatch):
    monkeypatch.setattr("tripmix.data_contracts.audit._ROWS_AT_A_TIME", 1)
    rows = pd.read_parquet(path := build / "cocktail.parquet")
    rows.to_parquet(path, index=False, row_group_size=1005)
    audit_release(build, ListSettings(), True, DestinationSettings())
    rows.loc[1005, "package_id"] = rows["package_id"][1004]
    rows.to_parquet(path, index=False, row_group_size=1005)
    with pytest.raises(TripmixError, match="twice"):
        audit_release(build, ListSettings(), True, DestinationSettings())
