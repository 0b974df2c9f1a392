"""No failure ends in a traceback, and with --json each one prints exactly one JSON document."""

import json
import os
import subprocess
import sys

import pytest
import typer

from helpers import command
from tripmix import DataError
from tripmix.cli.failures import run_and_exit
from tripmix.cli.output import print_json

URL = "https://user:hunter2@feeds.invalid/searches.csv?signature=hunter2"
PROGRAM = """
import os, signal, threading
from tripmix.cli import app, main
from tripmix.cli.options import JsonOption

@app.command()
def query(as_json: JsonOption = False):
    import duckdb
    connection = duckdb.connect()
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    while True:  # DuckDB checks for signals between tasks, and each of these queries is one task
        connection.execute("select sum(hash(i)) from range(3_000_000) t(i)").fetchall()

main()
"""


def run_failing_command(capsys, error, as_json, print_output=lambda: None):
    def fail():
        print_output()
        raise error

    with pytest.raises(SystemExit) as exit_info:
        run_and_exit(fail, as_json)
    return exit_info.value.code, *capsys.readouterr()


@pytest.mark.parametrize(
    ("error", "expected_status", "expected_message"),
    [
        (DataError("Too few rows."), 1, "Too few rows."),
        (typer.BadParameter(URL), 2, "https://feeds.invalid/searches.csv"),
        (MemoryError(), 1, "Out of memory"),
        (OSError(28, "No space left on device"), 1, "No space left"),
        (KeyError(URL), 1, "Unexpected KeyError"),
        (KeyboardInterrupt(), 130, "Interrupted"),
        (SystemExit(3), 3, "status 3"),
    ],
)
def test_failure_has_same_status_with_json(capsys, error, expected_status, expected_message):
    status, output, messages = run_failing_command(capsys, error, as_json=False)
    assert (status, output) == (expected_status, "")
    status, output, _ = run_failing_command(capsys, error, True, lambda: print('{"partial": ['))
    assert status == expected_status
    assert expected_message in json.loads(output)["error"]
    assert "hunter2" not in output + messages
    assert "Traceback" not in messages


def test_error_is_added_to_printed_result(capsys):
    _, output, _ = run_failing_command(capsys, DataError("No."), True, lambda: print_json({"n": 1}))
    assert json.loads(output) == {"n": 1, "error": "No."}


def test_failing_check_keeps_its_result_unchanged(capsys):
    with pytest.raises(SystemExit, match="1"):
        run_and_exit(lambda: print_json({"problems": ["late"]}) or 1, as_json=True)
    assert json.loads(capsys.readouterr().out) == {"problems": ["late"]}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [(["recommend", "tourist-7"], "release"), (["similar", "--nonsense"], "--nonsense")],
)
def test_failing_lookup_prints_json(tmp_path, arguments, expected_message):
    """O24."""
    plain = command(*arguments, "--workspace", tmp_path)
    result = command(*arguments, "--json", "--workspace", tmp_path)
    assert result.returncode == plain.returncode != 0
    assert expected_message in json.loads(result.stdout)["error"]
    assert result.stderr == plain.stderr


def test_interrupt_during_duckdb_query_exits_with_130():
    """O21, in a command that knows nothing of error handling."""
    arguments = [sys.executable, "-c", PROGRAM, "query", "--json"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (130, "")
    assert json.loads(result.stdout) == {"error": "Interrupted."}


@pytest.mark.parametrize("closed_stream", ["stdout", "stderr"])
def test_closed_pipe_leaves_other_stream_intact(closed_stream):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, closed_stream: writer}
    result = subprocess.run([sys.executable, "-m", "tripmix", "similar", "--json"], **streams)
    os.close(writer)
    assert result.returncode == 2
    if closed_stream == "stdout":
        assert b"BrokenPipeError" not in result.stderr
    else:
        assert "Missing argument" in json.loads(result.stdout)["error"]
