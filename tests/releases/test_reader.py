import inspect
import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from helpers import publish_empty_build, small_sample
from tripmix import DataError, Release, TripmixError, UsageError, open_release
from tripmix.release.checksums import record_checksums
from tripmix.release.export import export_table


@pytest.fixture(scope="module")
def release(published):
    return open_release(published, "2025-09-01")


def test_the_signatures_of_a_releases_methods_can_be_inspected():
    assert "k" in inspect.signature(Release.recommend).parameters
    assert "market" in inspect.signature(Release.similar).parameters


def test_the_tables_have_the_documented_columns(release):
    assert {
        name: " ".join(release.table(name))
        for name in ("recommendations", "similar_destinations", "pccs")
    } == {
        "recommendations": "tourist_id rank package_id score season source reason",
        "similar_destinations": "market destination rank similar_destination score source",
        "pccs": "market destination other users ccs ccs_norm pccs",
    }


def test_recommend_gives_the_published_list(release):
    published = release.recommendations().query("tourist_id == 'tourist-7'")
    assert (
        release.recommend(" tourist-7 ", k=3)["package_id"].tolist()
        == published["package_id"][:3].tolist()
    )


def test_a_release_from_before_an_ingredient_is_scored_without_it(copy):
    path = open_release(copy.workspace.root).path / "model" / "blend.json"
    stored = json.loads(path.read_text())
    del stored["values"]["twin"]
    lists = []
    for values in (stored["values"], stored["values"] | {"twin": 0}):
        path.write_text(json.dumps(stored | {"values": values}))
        lists.append(open_release(copy.workspace.root).recommend("tourist-7", k=15))
    assert "blend" in set(lists[0]["source"])
    pd.testing.assert_frame_equal(*lists)


def test_a_longer_list_goes_on_from_the_published_one(release):
    longer = release.recommend("tourist-7", k=15)
    assert longer["rank"].tolist() == list(range(1, 16))
    pd.testing.assert_frame_equal(longer[:10], release.recommend("tourist-7"))
    assert not set(longer["package_id"]) & set(release.history("tourist-7")["package_id"])


def test_a_stranger_gets_the_popular_packages_labelled_so(release):
    assert release.recommend("nobody", k=12)["source"].tolist() == ["popular"] * 12
    assert release.history("nobody").empty


def test_similar_to_one_destination_is_the_published_list(release):
    for (market, place), rows in list(
        release.table("similar_destinations").groupby(["market", "destination"])
    )[::20]:
        found = release.similar(place.upper(), market.lower(), k=50)
        assert found["similar_destination"].tolist() == rows["similar_destination"].tolist()


def test_similar_to_several_averages_their_rows_and_leaves_them_out(release):
    rows = [
        release.similar(name, "DE", 999).set_index("similar_destination")["score"]
        for name in ("Rome", "Naples")
    ]
    expected = (sum(rows) / 2).nlargest(5)
    found = release.similar(["Rome", "Naples", "rome"], market="DE")
    assert found["score"].tolist() == pytest.approx(expected.tolist())
    assert found["similar_destination"].tolist() == expected.index.tolist()


def test_filters_on_destinations_apply_before_the_cut(release, caplog):
    every = release.similar("Rome", "DE", 999)["similar_destination"].tolist()

    def names(**filters):
        return release.similar("Rome", "DE", 3, **filters)["similar_destination"].tolist()

    assert names(exclude=[name.upper() for name in every[:52]]) == every[52:55]
    assert names(only=[every[-1], "Lisbonne", every[2]]) == [every[2], every[-1]]
    assert "Did you mean Lisbon" in caplog.text
    searches = (
        small_sample()["searches"]
        .query("searched_at >= '2025-07-07'")["destination"]
        .value_counts()
    )
    assert (
        names(less_searched=True) == [n for n in every if searches.get(n, 0) < searches["Rome"]][:3]
    )
    assert names(less_searched=True) != every[:3]


def test_competitors_are_each_markets_list(release):
    published = release.table("similar_destinations").query("destination == 'Rome' and rank <= 3")
    expected = published.drop(columns="destination").reset_index(drop=True)
    pd.testing.assert_frame_equal(release.competitors("Rome", 3), expected, check_like=True)


def test_a_new_market_gets_the_answer_of_all_and_says_so(release, caplog):
    rows = release.similar("Lisbon", "XX")
    pd.testing.assert_frame_equal(rows, release.similar("Lisbon"))
    assert set(rows["source"]) == {"all markets"}
    assert "market XX is not in this release" in caplog.text


def test_filters_on_packages_apply_before_the_cut(release):
    for tourist in ("tourist-7", "nobody"):
        every = release.recommend(tourist, 999)
        cheap = every[every["price"] <= every["price"].median()]["package_id"].tolist()
        found = release.recommend(tourist, 3, max_price=every["price"].median(), exclude=cheap[0])
        assert found["package_id"].tolist() == cheap[1:4]
        assert release.recommend(tourist, only=cheap[-2:])["package_id"].tolist() == cheap[-2:]


def test_a_new_customers_list_follows_their_packages(release):
    on_sale = release.recommend("nobody", 999).sort_values("price")["package_id"].tolist()
    thrifty, lavish = (release.recommend(packages=own) for own in (on_sale[:3], on_sale[-3:]))
    assert thrifty["price"].mean() < lavish["price"].mean()
    assert not set(thrifty["package_id"]) & set(on_sale[:3])
    assert set(on_sale[:3]) < set(
        release.recommend(packages=on_sale[:3], k=999, repeats=True)["package_id"]
    )


def test_lists_for_any_season(release):
    coming = release.recommend("tourist-7")
    pd.testing.assert_frame_equal(
        release.recommend("tourist-7", season=coming["season"][0]), coming
    )
    spring = release.recommend("tourist-7", season="April")
    assert spring["season"][0] != coming["season"][0]
    assert spring["package_id"].tolist() != coming["package_id"].tolist()
    everyone = release.recommendations(season=4).query("tourist_id == 'tourist-7'")
    assert everyone["package_id"].tolist() == spring["package_id"].tolist()


@pytest.mark.parametrize(
    ("ask", "error", "message"),
    [
        (lambda r: r.similar("Lisbonne", "DE"), DataError, "Did you mean Lisbon"),
        (lambda r: r.recommend("tourist-7", k=0), UsageError, "k must be"),
        (lambda r: r.recommend(["tourist-7", "tourist-8"]), UsageError, "one tourist"),
        (lambda r: r.recommend(), UsageError, "one tourist"),
        (lambda r: r.recommend(packages=[]), UsageError, "at least one"),
        (lambda r: r.recommend(packages="P00011"), DataError, "Did you mean P00"),
        (lambda r: r.recommend("tourist-7", season="monsoon"), UsageError, "Name a month"),
    ],
)
def test_a_mistake_gets_a_message(release, ask, error, message):
    with pytest.raises(error, match=message):
        ask(release)


def test_a_newer_format_is_refused(release, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps(release.manifest | {"format_version": 99}))
    with pytest.raises(TripmixError, match="newer tripmix"):
        Release(tmp_path)


def test_reading_needs_no_warehouse_prefect_or_jax(published, tmp_path):
    shutil.copytree(published / "releases", tmp_path / "releases", symlinks=True)
    script = (
        "import sys, tripmix; release = tripmix.open_release(sys.argv[1]);"
        "release.recommend('tourist-7', k=15); release.similar('Rome', 'DE');"
        "print({'prefect', 'jax', 'duckdb', 'great_expectations'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("command", "unused"),
    [
        ("recommend tourist-7", "pandas pyarrow.compute scipy duckdb filelock"),
        ("recommend nobody", "pandas pyarrow.compute scipy duckdb filelock"),
        ("similar Rome --market DE", "pandas pyarrow.compute scipy.stats duckdb filelock"),
        ("similar Rome --by-market", "pandas pyarrow.compute scipy.stats duckdb filelock"),
        ("status", "pandas pyarrow numpy"),
    ],
)
def test_a_look_up_command_imports_only_what_it_needs(copy, command, unused):
    script = (
        "import atexit, sys; from tripmix.cli import main;"
        "atexit.register(lambda: print(*sys.modules)); main()"
    )
    arguments = [*command.split(), "--workspace", copy.workspace.root]
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    imported = set(output.splitlines()[-1].split())
    assert "tripmix.release.store" in imported
    assert not imported & {*unused.split(), "rich.console", "prefect", "jax", "great_expectations"}


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.csv", pd.read_csv),
        ("a.parquet", pd.read_parquet),
        ("a.jsonl", lambda p: pd.read_json(p, lines=True)),
    ],
)
def test_an_export_reads_back(release, tmp_path, name, read):
    export_table(release, "recommendations", tmp_path / name)
    pd.testing.assert_frame_equal(read(tmp_path / name), release.recommendations())


def test_a_csv_export_keeps_accents_and_makes_no_formula(desk, tmp_path):
    rows = pd.DataFrame({"destination": ["=1+1", "@x", "Plzeň"], "score": [-1.0, 0, 1]})
    build = publish_empty_build(desk.workspace, "2025-09-01")
    rows.to_parquet(build / "metrics.parquet")
    record_checksums(build)
    export_table(Release(build), "metrics", tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text("utf-8").startswith("\ufeffdestination,score\n")
    saved = pd.read_csv(tmp_path / "a.csv").values.tolist()
    assert saved == [["'=1+1", -1], ["'@x", 0], ["Plzeň", 1]]
