"""Feeds behind a URL, and the documented export from PostgreSQL."""

import os
import re
import shutil
import subprocess
import tempfile
from datetime import date
from pathlib import Path

import pytest
from fsspec.implementations.local import LocalFileSystem

from helpers import Desk, command, said, steady_searches
from tripmix import TripmixError, UsageError
from tripmix.ingest.pipeline import finish_ingest, plan_ingest, stage_files
from tripmix.ingest.sources import LocalFile
from tripmix.operations.undo import unload
from tripmix.release.manifest import read_manifest, write_manifest
from tripmix.settings.schema import Settings

GUIDE = Path(__file__).parents[2] / "docs" / "sources.md"
SEARCHES = "user_id,searched_at,destination\nu,2025-08-01,{}\n"


@pytest.fixture
def bucket(monkeypatch):
    """An S3 server on loopback."""
    import s3fs
    from moto.server import ThreadedMotoServer

    (server := ThreadedMotoServer("127.0.0.1", 0, verbose=False)).start()
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    (files := s3fs.S3FileSystem(skip_instance_cache=True)).mkdir("feeds")
    yield files
    files.rm("feeds", recursive=True)
    server.stop()


def test_a_weekly_run_from_s3_and_then_only_what_is_new(desk, bucket, run_weekly):
    for market, rows in steady_searches("2025-08-31", 2).groupby("market"):
        content = rows.drop(columns="market").to_parquet()
        bucket.pipe(f"feeds/in/searches/market={market}/part-0.parquet", content)
    bucket.pipe("feeds/in/searches/_SUCCESS", b"")
    release = run_weekly(desk.workspace.root, date(2025, 9, 1), "s3://feeds/in")
    assert set(release.table("pccs")["market"]) == {"DE", "FR"}

    desk.configure('[feeds]\ninputs = ["s3://feeds/in/"]')
    bucket.pipe("feeds/in/packages.csv", b"package_id\nA\n")
    assert {name: outcome.status for name, outcome in desk.ingest().items()} == {
        "s3://feeds/in/packages.csv": "loaded",
        "s3://feeds/in/searches/market=DE/part-0.parquet": "already loaded",
        "s3://feeds/in/searches/market=FR/part-0.parquet": "already loaded",
    }
    bucket.pipe("feeds/in/packages.csv", b"package_id\nB\n")
    desk.ingest()
    assert desk.on_sale("2025-09-08") == ["B"]
    unload(desk.workspace, desk.workspace.settings(), "s3://feeds/in/packages.csv", dry_run=False)
    assert desk.on_sale("2025-09-08") == ["A"]
    assert "1 clean" in command("validate", "s3://feeds/in/packages.csv").stdout


def test_empty_s3_prefix_fails_only_as_an_argument(desk, bucket, caplog):
    """O19: `feeds.inputs` may name a prefix whose objects have all been moved away."""
    desk.configure('[feeds]\ninputs = "s3://feeds/new"')
    assert desk.ingest(packages="package_id\nA\n")["packages.csv"].status == "loaded"
    assert "s3://feeds/new in feeds.inputs holds no objects" in caplog.text
    with pytest.raises(UsageError, match="s3://feeds/nwe does not exist"):
        said("ingest", "s3://feeds/nwe", "--workspace", str(desk.workspace.root))
    for url in ("s3://absent/new", "s3://feeds/bookings.csv"):
        desk.configure(f'[feeds]\ninputs = "{url}"')
        with pytest.raises(UsageError, match=f"{url} does not exist"):
            desk.ingest()


def test_archived_object_fails_only_if_it_was_never_loaded(desk, bucket):
    """O19: neither a deleted digest cache nor a changed setting makes it an error."""
    settings = '[feeds]\ninputs = "s3://feeds/in"\n'
    desk.configure(settings)
    content = SEARCHES.format("Rome").encode()
    bucket.pipe("feeds/in/searches-1.csv", content)
    desk.ingest()
    bucket.pipe("feeds/in/searches-1.csv", content, StorageClass="GLACIER")
    desk.configure(settings + "[feeds.searches]\ndate_order = 'ymd'")
    (result,) = desk.ingest().values()
    assert (result.status, "not applied" in result.notes[0]) == ("already loaded", True)

    shutil.rmtree(desk.workspace.internal)
    bucket.pipe("feeds/in/searches-2.csv", SEARCHES.format("Oslo").encode())
    assert [result.status for result in desk.ingest().values()] == ["loaded", "already loaded"]
    assert desk.query("select destination from searches order by 1") == [("Oslo",), ("Rome",)]

    bucket.pipe("feeds/in/searches-3.csv", b"unread", StorageClass="GLACIER")
    with pytest.raises(TripmixError, match=r"searches-3\.csv cannot be read: it is in an archive"):
        desk.ingest()


def test_s3_errors_name_their_cause(desk, bucket, monkeypatch, tmp_path):
    """O20: a backend that is not installed, and missing credentials."""
    desk.configure('[feeds]\ninputs = "s3://feeds/in"')
    with monkeypatch.context() as patch:
        patch.setattr("fsspec.core.get_filesystem_class", lambda _: __import__("absent_s3fs"))
        with pytest.raises(UsageError, match=r"absent_s3fs.* the extra \[s3\]"):
            desk.ingest()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if name not in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    with pytest.raises(TripmixError, match=r"s3://feeds/in cannot be read: .*locate credentials"):
        desk.ingest()


@pytest.mark.parametrize("scheme", ["", "file://"])
def test_unlistable_directory_is_an_error_unless_ignored(desk, tmp_path, monkeypatch, scheme):
    """O15. The denial is simulated, because modes do not restrict root."""
    for name in ("searches.csv", "locked/searches.csv", ".hidden/locked/searches.csv"):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(SEARCHES.format("Rome"))
    owner, method = (LocalFileSystem, "ls") if scheme else (Path, "iterdir")
    list_directory = getattr(owner, method)

    def deny_locked(*arguments, **options):
        if str(arguments[-1]).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(arguments[-1]))
        return list_directory(*arguments, **options)

    monkeypatch.setattr(owner, method, deny_locked)
    settings = f'[feeds]\ninputs = "{scheme}{tmp_path}/in"\n'
    desk.configure(settings)
    with pytest.raises(TripmixError, match=r"in cannot be read: .*Permission denied.*in/locked"):
        desk.ingest()
    desk.configure(settings + 'ignore = "locked"')
    assert [result.status for result in desk.ingest().values()] == ["loaded"]


def test_local_file_overwritten_within_one_clock_tick_is_deferred(desk, monkeypatch):
    """O16: its signature cannot show the change, so it is hashed again after reading."""
    monkeypatch.setattr(LocalFile, "get_signature", lambda _: "constant")
    monkeypatch.setattr(LocalFile, "is_signature_stable", lambda _: False)
    monkeypatch.setattr(
        "tripmix.ingest.staging.require_rates",
        lambda *_: desk.drop("searches.csv", SEARCHES.format("Oslo")),
    )
    results = desk.ingest(searches=SEARCHES.format("Rome"))
    assert results["searches.csv"].status == "still being written"


@pytest.mark.integration
def test_file_overwritten_before_a_reread_does_not_replace_its_load(desk):
    """O16: the plan was made for the earlier content."""
    desk.ingest(searches=SEARCHES.format("Rome"))
    desk.configure("[feeds.searches]\ndate_order = 'ymd'")
    workspace = desk.workspace
    settings = workspace.settings()
    with workspace.scratch() as scratch:
        plan = plan_ingest(workspace, settings, [], scratch)
        desk.drop("searches.csv", SEARCHES.format("Oslo"))
        staged = stage_files(plan.pending, workspace, settings, scratch)
        finish_ingest(workspace, settings, plan, staged)
    desk.ingest()
    assert desk.query("select destination from searches order by 1") == [("Oslo",), ("Rome",)]


def test_copied_workspace_loads_nothing_twice(desk, tmp_path, monkeypatch):
    """O1, and O20: a relative archive is found from the workspace, under its earlier log name."""
    monkeypatch.setattr(LocalFile, "is_signature_stable", lambda _: True)
    (tmp_path / "searches.csv").write_text(SEARCHES.format("Rome"))
    shutil.make_archive(desk.workspace.root / "export", "zip", tmp_path, "searches.csv")
    desk.configure('[feeds]\ninputs = "zip://::export.zip"')
    desk.ingest(packages="package_id\nA\n")
    root = shutil.copytree(desk.workspace.root, tmp_path / "copy", copy_function=shutil.copyfile)
    shutil.rmtree(desk.workspace.root)
    copy = Desk(root)
    (cache := copy.workspace.internal / "file-digests.json").chmod(0o640)
    old_entries = cache.read_text()
    assert {name: result.status for name, result in copy.ingest().items()} == {
        "packages.csv": "already loaded",
        "zip://::export.zipsearches.csv": "already loaded",
    }
    assert cache.read_text() != old_entries
    assert cache.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(("url", "message"), [("memory://absent", "not exist"), ("xy://a", "xy")])
def test_a_wrong_url_is_named(desk, url, message):
    desk.configure(f'[feeds]\ninputs = "{url}"')
    with pytest.raises(UsageError, match=message):
        desk.ingest()


def test_an_archive_is_a_url_too(desk, tmp_path):
    (tmp_path / "packages.csv").write_text("package_id\nA\n")
    archive = shutil.make_archive(tmp_path / "export", "zip", tmp_path, "packages.csv")
    desk.configure(f'[feeds]\ninputs = "zip://::{archive}"')
    desk.ingest()
    assert desk.on_sale("2025-09-01") == ["A"]


def test_a_urls_secrets_are_not_in_a_release(tmp_path):
    settings = Settings(feeds={"inputs": "sftp://ann:p@ss@host/a.csv?signature=1"})
    write_manifest(tmp_path, date(2025, 9, 1), settings, inputs={})
    assert read_manifest(tmp_path)["settings"]["feeds"]["inputs"] == ["sftp://host/a.csv"]


@pytest.fixture
def postgres():
    """The environment of a server that listens on a socket in a folder of its own."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            line = [Path(programs).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(line, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-l", "log", "-o", f"-k {folder} -c listen_addresses=''")
        yield os.environ | {"PGHOST": folder, "PGUSER": "test", "PGDATABASE": "postgres"}
        run("pg_ctl", "stop", "-m", "immediate")


def test_the_recipe_for_postgresql(desk, postgres):
    tables = """
        set timezone = 'Europe/Berlin';
        create table orders as select 1 as id, 'A' as tour_code, date '2025-07-01' as departure,
            1200.50 as price_each, 'confirmed' as state, timestamptz '2025-05-01 10:00' as created,
            timestamptz '2025-05-02 10:00' as modified;
        create table travellers as select 1 as order_id, unnest(array['007', 'NA']) as customer_id;
        create table tours as select 'A' as code, e'Köln, "old"\\nand new' as title, 99.9 as price,
            date '2025-01-01' as first_day, date 'infinity' as last_day;
        create table stops as select 'A' as tour_code, 7 as sight_id;
        create table sights as select 7 as id, 'NA' as region, 'Etosha' as name;
        create table search_log as select 'u' as visitor, 'A' as place, 'DE' as site, now() as at;
        """
    subprocess.run(["psql", "-qX", "-v", "ON_ERROR_STOP=1", "-c", tables], env=postgres, check=True)
    recipe = re.search(r"(?s)## PostgreSQL.*?```sh\n(.*?)```", GUIDE.read_text("utf-8"))[1]
    variables = {"TRIPMIX_WORKSPACE": str(desk.workspace.root), "PGTZ": "Asia/Kolkata"}
    subprocess.run(["bash", "-ec", recipe], env=postgres | variables, check=True)
    outcomes = desk.ingest().values()
    assert [(own.counts.loaded, own.counts.read) for own in outcomes] == [
        (n, n) for n in (1, 1, 1, 2, 1)
    ]
    assert desk.trips("2025-09-01") == ["007:A", "NA:A"]
    assert desk.snapshot("2025-09-01").packages["name"].item() == 'Köln, "old"\nand new'
    assert desk.query("select distinct booked_at::text from bookings") == [("2025-05-01 08:00:00",)]
