"""The whole story, through the commands in the tutorial, and those that `miner demo` prints."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import sysconfig
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from schemas.settings import Settings
from tests.support.commands import miner
from tests.support.paths import DOCS
from tests.support.running import EXAMPLES, SUPPORT_AGENT
from tests.system.docs.pages import blocks, commands_shown, run_as_shown

TUTORIAL = DOCS / "tutorial.md"


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """An empty folder beside `examples`, with the commands on the PATH."""
    (tmp_path / "examples").symlink_to(EXAMPLES)
    (tmp_path / "story").mkdir()
    monkeypatch.chdir(tmp_path / "story")
    monkeypatch.setenv("FAILMINE_DATA", "data")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "120")


@pytest.mark.slow
def test_the_tutorial_ends_with_a_test_that_blocks_the_bugs_return(readers_folder):
    Path("label.yaml").write_text(*blocks(TUTORIAL, "yaml"))
    codes = [run_as_shown(command, lines).returncode for command, lines in commands_shown(TUTORIAL)]
    assert codes == [0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 1]

    [file] = Path("scenarios/support").iterdir()
    assert yaml.safe_load(file.read_text())["proof"] == "fails_source"
    assert re.search(r"customer\d+@example.com", miner("show", "chat-return-window").stdout)[0] not in file.read_text()
    # With no database, the label supplies the call that the failed run never made.
    assert miner("run", file, "--", *SUPPORT_AGENT, "--replay").exit_code == 1
    assert miner("run", file, "--", *SUPPORT_AGENT, "--replay", "--fixed").exit_code == 0

    runs = [json.loads(line) for line in miner("dump").stdout.splitlines()]
    runs = [run for run in runs if run["service"] == "support"]
    assert len({run["conversation_id"] for run in runs}) == 240 < len(runs)
    assert {run["agent_version"] for run in runs} == {"1.4.0", "1.5.0"}  # no trial of the fixed agent is among them


@pytest.mark.slow
def test_the_commands_that_the_demo_prints_can_be_pasted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = miner("demo", "--no-serve", "--data", tmp_path / "scratch folder")
    export_data, *commands = re.findall(r"^    (.+)$", demo.stdout, re.MULTILINE)
    done = [subprocess.run(f"{export_data}; {line}", shell=True, capture_output=True, text=True) for line in commands]

    assert [each.returncode for each in done] == [0, 0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1, 1], [
        each.stderr for each in done
    ]
    assert all("The gate blocks" in done[at].stdout for at in (8, -1))
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_the_demo_serves_on_other_ports_when_the_usual_ones_are_busy(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    usual = Settings()
    with ExitStack() as stack:
        for port in (usual.receiver.grpc_port, usual.receiver.http_port, usual.web.port):
            with suppress(OSError):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
        command = [sys.executable, "-c", "from miner.cli import main; main()", "demo"]
        demo = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(demo.send_signal, signal.SIGTERM)
        page = next(line.split()[1] for line in demo.stdout if line.startswith("Page"))
        assert not page.endswith(str(usual.web.port))
        assert httpx.get(page, follow_redirects=True).status_code == 200
    assert demo.returncode == 0


@pytest.mark.parametrize("flag", ["--port", "--http-port", "--grpc-port"])
def test_the_demo_takes_no_other_port_than_one_that_is_named(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = miner("demo", "--no-serve", "--data", tmp_path, flag, str(taken.getsockname()[1]))
    assert (done.exit_code, flag in done.stderr) == (2, True)


def test_the_demo_never_fills_a_folder_that_is_in_use(tmp_path):
    (tmp_path / "catalog.sqlite").touch()
    done = miner("demo", "--data", tmp_path)
    assert done.exit_code == 2
    assert "is not empty" in done.stderr
