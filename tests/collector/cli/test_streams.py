"""Exit codes when a command's output cannot be written."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.server import BIN
from tests.support.traffic import ingest, turn

pytestmark = pytest.mark.slow


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        yield pipe


def miner(folder, *arguments, redirect="", **streams):
    argv = ["sh", "-c", f'exec "$@" {redirect}', "sh", BIN / "miner", *arguments]
    done = subprocess.run(argv, cwd=folder, check=False, text=True, **{"stderr": subprocess.PIPE} | streams)
    assert "Traceback" not in (done.stderr or "") and "Exception ignored" not in (done.stderr or "")
    return done


@pytest.fixture
def trials(tmp_path):
    scenario = {"id": "greets", "input": "Hi", "suite": "regression", "must_mention": ["hello"]}
    (tmp_path / "greets.yaml").write_text(json.dumps(scenario))
    for name, reply in (("good", "hello"), ("bad", "go away")):
        messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": reply}]
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"scenario_id": "greets", "messages": messages}) + "\n")
    return tmp_path


def test_a_failure_keeps_its_code_and_its_files_when_nobody_reads(trials):
    miner(trials, "grade", "greets.yaml", "--runs", "good.jsonl", "--results", "results.jsonl")
    assert miner(trials, "gate", "results.jsonl", "--update").returncode == 0
    with closed_pipe() as pipe:
        grade = "grade", "greets.yaml", "--runs", "bad.jsonl", "--json", "--keep", "--results", "results.jsonl"
        assert miner(trials, *grade, stdout=pipe, stderr=pipe).returncode == 1
        assert miner(trials, "gate", "results.jsonl", "--markdown", "gate.md", stdout=pipe).returncode == 1
        assert miner(trials, "gate", "absent.jsonl", stderr=pipe).returncode == 2
    assert "The gate blocks" in (trials / "gate.md").read_text()


def test_a_pass_whose_output_was_lost_is_no_success(trials):
    grade = "grade", "greets.yaml", "--runs", "good.jsonl", "--json"
    assert miner(trials, *grade).returncode == 0
    with closed_pipe() as pipe:
        done = miner(trials, *grade, stdout=pipe)
    assert (done.returncode, done.stderr) == (141, "")
    for redirect in [">&-"] + [">/dev/full"] * Path("/dev/full").exists():
        done = miner(trials, *grade, redirect=redirect)
        assert (done.returncode, "standard output could not be written" in done.stderr) == (2, True)


def test_the_reader_of_a_dump_may_leave(store, tmp_path):
    ingest(store, turn("a"))
    with closed_pipe() as pipe:
        assert miner(tmp_path, "dump", stdout=pipe).returncode == 0
