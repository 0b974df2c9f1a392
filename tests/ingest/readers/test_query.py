import json
import re
import tomllib
from collections import Counter
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from helpers import check
from tripmix import DataError
from tripmix.errors import UsageError
from tripmix.ingest.readers import decoding, lineage
from tripmix.ingest.readers import query as query_module

ROWS = [("A", "x", "1"), ("B", "y|z", "2"), ("A", "x", "1"), ("C", None, "10"), ("A", "w", "3")]
CSV = "package_id,name,price\n" + "".join(f"{a},{b or ''},{c}\n" for a, b, c in ROWS)
ALL_LINES = [2, 3, 4, 5, 6]
QUERIES = {
    "select * from source;": ALL_LINES,
    "from SOURCE s select s.* exclude (name) replace (price || '0' as price)": ALL_LINES,
    "select columns(*) from source order by all": ALL_LINES,
    "select * from source where name is null -- comment": [5],
    "select source.package_id from main.source order by price::int desc limit 2": [5, 6],
    "select package_id, unnest(split(name, '|')) as name from source": [2, 3, 3, 4, 6],
    "select package_id, t.name from source, unnest(split(source.name, '|')) t(name)": [
        2,
        3,
        3,
        4,
        6,
    ],
    "select distinct * from source": [2, 3, 5, 6],
    "select distinct package_id from source order by 1 desc limit 2": [3, 5],
    "select distinct on (package_id) * from source order by price::int desc": [3, 5, 6],
    "select package_id, sum(price::int) as price from source group by 1": [2, 3, 5],
    "select package_id from source group by all having count(*) > 1": [2],
    "select max(package_id) as package_id from source": [2],
    "from source qualify row_number() over (partition by package_id order by price desc) = 1": [
        3,
        5,
        6,
    ],
    "with a as (from source where price > '1'), b(package_id) as (from a) from b": [3, 5, 6],
    "with source as (from source where name = 'w') select * from source": [6],
    "with a as (select max(price) m from source) select s.* from source s, a where price = m": [6],
    "with a as (select package_id from source where name = 'w') "
    "from source where package_id in (select * from a)": [2, 4, 6],
    "from (select distinct package_id from source) natural join (from source where name = 'w')": [
        2
    ],
    "from source anti join (from source where name = 'x') using (package_id)": [3, 5],
    "select package_id from source where name = 'w' union all select 'Z'": [0, 6],
    "select package_id from source union select 'A'": [2, 3, 5],
    "select package_id from source where name = 'w' union all by name "
    "select price, package_id from source where name is null": [5, 6],
    "select package_id, value as name from (unpivot source on columns(* exclude package_id)) "
    "where package_id = 'B'": [3, 3],
}


def read_recipe(title):
    """Return the feed and the settings in the section `title` of docs/queries.md."""
    page = (Path(__file__).parents[3] / "docs/queries.md").read_text("utf-8")
    text = re.search(rf"(?s)### {title}\n.*?```toml\n(.*?)```", page)[1]
    [(feed, options)] = tomllib.loads(text)["feeds"].items()
    return feed, options


def make_json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("query", QUERIES)
def test_run_query_matches_duckdb_and_keeps_lines(read_file, query):
    with duckdb.connect() as connection:
        connection.execute("create table source (package_id text, name text, price text)")
        connection.executemany("insert into source values (?, ?, ?)", ROWS)
        relation = connection.sql(query)
        expected = Counter(relation.fetchall())
        names = relation.columns
    result = read_file("packages", CSV, query=query)
    assert result.chunks[0].header == names
    assert Counter(zip(*(result.columns[name] for name in names), strict=True)) == expected
    assert result.lines == QUERIES[query]
    assert result.filtered_count == len(set(ALL_LINES) - set(result.lines))


def test_run_query_spans_blocks_and_parts(read_file, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 200)
    first = "tour,version\n" + "".join(f"P{n % 2},{n}\n" for n in range(100))
    query = """select tour as package_id, version as price, name from source
        qualify row_number() over (partition by tour order by version::int desc) = 1"""
    partitions = [{"name": "old"}, {"name": "new"}]
    result = read_file(
        "packages", [first, "version,tour\n500,P0\n"], query=query, partitions=partitions
    )
    assert result.rows.values.tolist() == [["P1", "old", "99"], ["P0", "new", "500"]]
    locations = [(chunk.part_name, line) for chunk in result.chunks for line in chunk.rows.index]
    assert locations == [("packages-0.csv", 101), ("packages-1.csv", 2)]
    assert result.filtered_count == 99


def test_check_quarantines_query_rows_at_their_lines():
    content = "Export\n\n,Tour code,Cost\n0,A,1\n1,skip,1\n2,B,x,1\n3,C,bad\n,Total,2\n"
    query = """select "Tour code" as tour, Cost as price from source where tour <> 'skip'"""
    checked = check("packages", content, query=query, columns={"package_id": "tour"})
    assert checked.clean["package_id"].tolist() == ["A"]
    assert sorted(checked.quarantine["line"]) == [6, 7]
    assert (checked.counts.read, checked.counts.skipped) == (5, 2)
    assert "B" in checked.package_ids


@pytest.mark.parametrize("content", ["a,b\n", ""])
def test_run_query_accepts_file_without_rows(read_file, content):
    suffix = ".csv" if content else ".jsonl"
    assert (
        read_file("packages", content, suffix, query="select a package_id from source").lines == []
    )


def test_run_query_accepts_result_without_rows():
    assert check("packages", CSV, query="from source where false").counts.skipped == 5


@pytest.mark.parametrize(
    "literal", ['"007"', "9999999999999999999", "1197596843.1673515099", '"2026-01-02"', '"12E3"']
)
def test_run_query_keeps_nested_json_ids(read_file, literal):
    content = f'{{"tour": {{"id": {literal}}}}}\n{{"tour": {{"id": 7}}, "x": []}}\n'
    result = read_file("packages", content, query="select tour.id as package_id from source")
    assert result.columns["package_id"] == [literal.strip('"'), "7"]


def test_run_query_orders_json_numbers_numerically(read_file):
    content = make_json_lines({"id": "A", "n": 9, "cost": 1}, {"id": "B", "n": 10, "cost": 1.234})
    query = "select id as package_id, cost as price from source order by n desc limit 1"
    assert read_file("packages", content, query=query).rows.values.tolist() == [["B", 1.234]]


def test_run_query_unquotes_json_results(read_file):
    query = "select data::json -> 'id' as package_id from source"
    result = read_file("packages", 'data\n"{""id"": ""007""}"\n', query=query)
    assert result.columns["package_id"] == ["007"]


def test_run_query_uses_utc(read_file, monkeypatch):
    connect = duckdb.connect
    setup = "set TimeZone = 'Asia/Tokyo'"
    monkeypatch.setattr(duckdb, "connect", lambda *a, **k: connect(*a, **k).execute(setup))
    query = "select current_setting('TimeZone') as package_id from source limit 1"
    assert read_file("packages", CSV, query=query).columns["package_id"] == ["UTC"]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("person::int", "failed on a value of person.*try_cast"),
        ("strptime(person, '%Y')", "failed on a value.*try_cast"),
        ("error(person)", "failed on a value"),
        ("persn", 'does not fit its columns.*"persn"'),
        ("person + 1", "does not fit.*Cast text"),
    ],
)
def test_run_query_refuses_file_without_printing_values(read_file, expression, message):
    with pytest.raises(DataError, match=f"feeds.packages.query {message}") as error:
        read_file(
            "packages", "person\nsecret\n", query=f"select {expression} package_id from source"
        )
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    "query",
    [
        "selec 1",
        "-- nothing",
        "select 1; select 2",
        "set enable_external_access = true",
        "load json",
        "copy source to '{directory}/copy.csv'",
        "attach '{directory}/other.duckdb'",
        "from read_csv('{directory}/other.csv')",
        "from '{directory}/other.csv'",
        "select (from read_text('{directory}/other.csv') select content) as package_id from source",
        "from query('select 1')",
        "from enable_profiling(save_location = '{directory}/copy.csv')",
        "from bookings",
        "from parts",
        "from source except from source",
        "select s as package_id from source s",
    ],
)
def test_run_query_rejects_anything_but_select_over_source(read_file, tmp_path, query):
    (tmp_path / "other.csv").write_text("package_id\nA\n")
    with pytest.raises(UsageError, match=r"feeds\.packages\.query"):
        read_file("packages", CSV, query=query.format(directory=tmp_path))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other.csv", "packages-0.csv"]


def test_run_query_blocks_files_without_function_allowlist(read_file, tmp_path, monkeypatch):
    monkeypatch.setattr(lineage, "_TABLE_FUNCTIONS", ("read_csv",))
    (tmp_path / "other.csv").write_text("package_id\nA\n")
    with pytest.raises(UsageError, match="disabled by configuration"):
        read_file("packages", CSV, query=f"from read_csv('{tmp_path}/other.csv')")


def test_run_query_locks_configuration(read_file):
    expected = {
        "lock_configuration": "true",
        "enable_external_access": "false",
        "python_enable_replacements": "false",
        "autoload_known_extensions": "false",
        "autoinstall_known_extensions": "false",
    }
    query = "select current_setting('{}')::text as package_id"
    query = " union all ".join(map(query.format, expected))
    assert read_file("packages", CSV, query=query).columns["package_id"] == [*expected.values()]


def test_run_query_spills_beyond_memory_limit(read_file, monkeypatch):
    monkeypatch.setattr(query_module, "MEMORY_LIMIT", "64MB")
    query = """select package_id from source, range(200000) t(n)
        qualify row_number() over (partition by n % 1000 order by repeat(md5(n::text), 3)) = 1"""
    assert len(read_file("packages", CSV, query=query).rows) == 1000


def test_run_query_infers_json_structure_within_memory_limit(read_file, monkeypatch):
    monkeypatch.setattr(query_module, "MEMORY_LIMIT", "128MB")
    content = make_json_lines({"a": [{"b": n} for n in range(10)]}) * 40_000 + '{"id": "A"}'
    result = read_file("packages", content, query="select id package_id from source where id = 'A'")
    assert result.lines == [40_001]


def test_recipe_loads_google_analytics_export():
    def make_event(name, **parameters):
        return {
            "event_name": name,
            "event_timestamp": "1797242400000000",
            "event_params": [
                {"key": k, "value": {"string_value": v}} for k, v in parameters.items()
            ],
            "user_pseudo_id": "100.1797240000",
            "geo": {"country": "Germany"},
        }

    feed, options = read_recipe("A Google Analytics export")
    search = make_event("view_search_results", page_title="Search", search_term="Rome")
    checked = check(feed, make_json_lines(make_event("page_view"), search), ".jsonl", **options)
    assert checked.clean[["user_id", "destination", "market", "searched_at"]].values.tolist() == [
        ["100.1797240000", "Rome", "Germany", pd.Timestamp("2026-12-14 10:00")]
    ]
    assert checked.counts.skipped == 1


@pytest.mark.parametrize("is_reversed", [False, True])
def test_recipe_loads_airbyte_change_feed(is_reversed):
    booking = {
        "booking_id": "B0",
        "tourist_id": "t",
        "package_id": "A",
        "travel_date": "2026-03-15",
    }
    booking |= {"updated_at": "2026-01-05T10:00:00Z", "_ab_cdc_deleted_at": None}
    records = [
        booking,
        booking | {"_ab_cdc_deleted_at": "2026-01-05T10:00:00Z"},
        booking | {"booking_id": "B1"},
        booking | {"booking_id": "B1", "package_id": "B", "updated_at": "2026-01-06T10:00:00Z"},
    ]
    feed, options = read_recipe("An Airbyte change feed")
    content = make_json_lines(*(reversed(records) if is_reversed else records))
    clean = check(feed, content, ".jsonl", **options).clean
    assert sorted(clean[["booking_id", "package_id", "status"]].values.tolist()) == [
        ["B0", "A", "cancelled"],
        ["B1", "B", "live"],
    ]


def test_run_query_unnests_wrapped_airbyte_records(read_file):
    content = make_json_lines(*({"_airbyte_data": {"package_id": name}} for name in "AB"))
    result = read_file("packages", content, query="from (select unnest(_airbyte_data) from source)")
    assert result.columns == {"package_id": ["A", "B"]}


def test_recipe_loads_date_in_three_columns():
    feed, options = read_recipe("A date in three columns")
    content = """
        guest,hotel,arrival_year,arrival_month,arrival_day
        a,A,2026,July,14
        b,A,2026,07,14.0
        c,A,2026,2,31
        d,A,2026,2.6,1
        """
    checked = check(feed, content, **options)
    assert checked.clean["travel_date"].tolist() == [pd.Timestamp("2026-07-14")] * 2
    assert checked.quarantine["line"].tolist() == [4, 5]


def test_recipe_loads_cancellation_date():
    feed, options = read_recipe("A cancellation date")
    content = """
        tourist_id,package_id,travel_date,CancellationDate
        a,A,2026-07-14,
        b,A,2026-07-14,0001-01-01
        c,A,2026-07-14,2026-05-02
        """
    assert check(feed, content, **options).clean["status"].tolist() == ["live", "live", "cancelled"]


def test_run_query_refuses_json_names_that_differ_in_case(read_file):
    with pytest.raises(DataError, match="differ only in case"):
        read_file("packages", make_json_lines({"id": "A"}, {"ID": "B"}), query="from source")
