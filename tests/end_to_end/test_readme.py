"""The README's commands and Python example, as it prints them, on the small sample."""

import re
import shlex
from pathlib import Path

import pandas as pd
import typer

from helpers import said, small_sample, write_feeds
from tripmix.cli import app

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
SECTION = README.split("\n## On your own logs\n")[1].split("\n## ")[0]
SMALL = {
    "TOPICS__COUNT": "8",
    "TOPICS__SWEEPS": "30",
    "TOPICS__CHAINS": "1",
    "EVALUATION__TOPIC_COUNTS": "[8]",
    "BACKFILL__WORKERS": "1",
}
# A command that is added to the README must be added here.
SAYS = {
    "init": "tripmix-workspace/tripmix.toml",
    "validate": " clean)",
    "run": "Published the release as of 2025-09-01",
    "recommend": "Trips of tourist-7",
    "similar": "Like Rome and Florence in market DE",
    "export": "rows of recommendations",
    "evaluate": "Of the paper's seven measures",
    "backfill": "Published 1 of 2 weeks",
    "status": "Latest release: 2025-09-01",
}


def code_in(language):
    return "".join(re.findall(rf"(?s)```{language}\n(.*?)```", SECTION))


def test_the_commands_and_the_python_example_work_in_their_order(on_server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in SMALL.items():
        monkeypatch.setenv(f"TRIPMIX_{name}", value)
    write_feeds(tmp_path / "exports", small_sample())

    lines = [shlex.split(line, comments=True) for line in code_in("sh").splitlines()]
    assert {(program, name) for program, name, *_ in lines} == {
        ("tripmix", name) for name in [*SAYS, "serve"]
    }
    for _, name, *arguments in lines:
        if name == "serve":  # it never ends, so it is only parsed; test_schedule.py runs it
            typer.main.get_command(app).commands[name].make_context(name, arguments)
        else:
            assert SAYS[name] in said(name, *arguments)

    published = pd.read_parquet("tripmix-workspace/releases/latest/recommendations.parquet")
    assert len(pd.read_csv("lists.csv")) == len(published) > 0

    set_up, *calls = re.split(r"\n(?=release\.)", code_in("python"))
    exec(set_up, names := {})
    assert [len(eval(call, names)) for call in calls] == [10, 5]
