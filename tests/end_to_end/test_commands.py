import json
import socket

import pandas as pd
import pytest

from helpers import command
from tripmix.sample.workspace import write_sample
from tripmix.workspace import Workspace

GOOD = "tourist_id,package_id,travel_date\nann,A,2025-01-01\nbob,A,never\n"


def test_init_keeps_existing_settings(tmp_path):
    assert command("init", cwd=tmp_path).returncode == 0
    settings = tmp_path / "tripmix-workspace" / "tripmix.toml"
    assert "# sweeps = " in settings.read_text()
    settings.write_text("seed = 3")
    command("init", env={"TRIPMIX_WORKSPACE": str(settings.parent)})
    assert settings.read_text() == "seed = 3"


@pytest.mark.integration
def test_validate_reports_bad_rows_and_stores_nothing(tmp_path):
    (tmp_path / "bookings.csv").write_text(GOOD)
    (tmp_path / "searches.csv").write_text("user_id\nu\n")
    done = command("validate", ".", "--json", cwd=tmp_path)
    bookings, searches = json.loads(done.stdout)["files"]
    assert bookings["problems"] == [
        {"reason": "travel_date is not a date", "rows": 1, "lines": [3]}
    ]
    assert (done.returncode, searches["status"], len(list(tmp_path.iterdir()))) == (1, "refused", 2)


@pytest.mark.integration
def test_ingest_accounts_for_every_row(desk):
    desk.drop("bookings.csv", GOOD)
    done = command("ingest", "--workspace", desk.workspace.root)
    assert done.stdout.startswith(
        "inbox/bookings.csv: 2 rows (1 loaded, 1 quarantined), read as ascii; "
        "stored rows: 1 added, 0 changed, 0 removed\n  line 3: "
    )


def test_look_ups_answer_in_words_and_in_json(published, tmp_path):
    here = {"TRIPMIX_WORKSPACE": str(published)}
    listed = json.loads(command("recommend", "tourist-7", "--json", env=here).stdout)
    words = command("recommend", "tourist-7", env=here).stdout
    assert all(row["name"] in words for row in listed["history"] + listed["recommendations"])
    assert len(listed["recommendations"]) == 10
    assert "popular packages" in command("recommend", "nobody", env=here).stdout
    alike = json.loads(
        command("similar", "Rome", "Naples", "--market", "DE", "--json", env=here).stdout
    )
    assert [row["rank"] for row in alike["similar"]] == [1, 2, 3, 4, 5]
    customer = command(
        "recommend",
        "--package",
        listed["history"][0]["package_id"],
        "--season",
        "jul",
        "--max-price",
        "800",
        "--json",
        env=here,
    )
    assert max(row["price"] for row in json.loads(customer.stdout)["recommendations"]) <= 800
    rivals = command(
        "similar", "Rome", "--by-market", "--exclude", "Naples", "-k", "1", env=here
    ).stdout
    assert [line.split()[0] for line in rivals.splitlines()[2:]] == ["CZ", "DE", "ES", "FR", "GB"]
    command("export", "metrics", tmp_path / "metrics.csv", env=here)
    assert "DOA" in set(pd.read_csv(tmp_path / "metrics.csv")["metric"])


@pytest.mark.parametrize(
    ("arguments", "variables", "status", "message"),
    [
        (["run", "--as-of", "1.9.2025"], {}, 2, "such as 2025-09-01"),
        (["run", "--input", "absent"], {}, 2, "absent does not exist"),
        (["run"], {"TRIPMIX_TOPICS__SWEPS": "1"}, 2, "Did you mean topics.sweeps"),
        (["similar", "Atlantis"], {}, 1, "Atlantis is not in this release"),
        (["recommend", "x", "--workspace", "absent"], {}, 1, "no release"),
        (["export", "lists", "a.csv"], {}, 2, "The tables are"),
        (["export", "pccs", "a.xls"], {}, 2, "must end in"),
        (["demo"], {}, 2, "holds your own data"),
    ],
)
def test_a_mistake_gets_one_message(published, tmp_path, arguments, variables, status, message):
    done = command(*arguments, cwd=tmp_path, env={"TRIPMIX_WORKSPACE": str(published)} | variables)
    assert (done.returncode, done.stdout, done.stderr.count(message)) == (status, "", 1)
    assert "Traceback" not in done.stderr


def test_a_server_that_is_down_gets_a_message(tmp_path):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held but not listening, so it refuses
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/api"
        done = command("run", cwd=tmp_path, env={"PREFECT_API_URL": url})
    assert done.returncode == 1
    assert f"{url} does not answer" in done.stderr


def test_real_files_are_kept_out_of_the_demos_workspace(tmp_path):
    home = Workspace(tmp_path / "tripmix-workspace")
    assert write_sample(home) == write_sample(home)
    (home.inbox / "bookings.csv").write_text(GOOD)
    assert "demo's generated data" in command("ingest", cwd=tmp_path).stderr
    assert not home.warehouse.exists()


def test_a_command_inside_a_workspace_makes_no_second_one(desk):
    assert "--workspace ." in command("init", cwd=desk.workspace.root).stderr
