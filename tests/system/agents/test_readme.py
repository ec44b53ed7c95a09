"""The README's story, typed as it is shown, but on free ports and with the frameworks already installed."""

import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.paths import ROOT
from tests.support.server import BIN, Server, eventually
from tests.system.docs.pages import blocks, commands_shown, run_as_shown

pytestmark = pytest.mark.agents

README = ROOT / "README.md"
EXAMPLE = ROOT / "examples/langgraph_agent"
COLLECTOR, MODEL_PORT = "http://127.0.0.1:4318", "8900"


def set_up_lines(start):
    return [line for block in blocks(README, "sh") for line in block.splitlines() if line.startswith(start)]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    [copy] = set_up_lines("cp ")
    subprocess.run(copy, shell=True, check=True, cwd=tmp_path)
    monkeypatch.chdir(tmp_path / "story")
    Path("env").symlink_to(ROOT / ".venv-agents")
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each trial would compile its framework again
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "LANGCHAIN_", "LANGSMITH_")):
            monkeypatch.delenv(name)


@pytest.fixture
def server(readers_folder, tmp_path, monkeypatch):
    """`miner up`, beside the scripted model, with the README's variables pointing at them."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for line in set_up_lines("export "):
        for pair in line.replace(MODEL_PORT, str(port)).split()[1:]:
            monkeypatch.setenv(*pair.split("="))
    with ExitStack() as stack:
        [start_model] = set_up_lines("python scripted_model.py ")
        model = stack.enter_context(subprocess.Popen(start_model.replace(MODEL_PORT, str(port)).split()[:-1]))
        stack.callback(model.terminate)
        up = stack.enter_context(Server(tmp_path, "miner", "up", "--grpc-port", "0", "--http-port", "0", "--port", "0"))
        assert os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] == COLLECTOR
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", up.http)
        eventually(lambda: is_listening(port))
        yield up


def drafted_calls(page):
    with httpx.Client(base_url=f"{page}/api/v1", trust_env=False, timeout=60) as api:
        [case] = api.get("/cases").json()["cases"]
        draft = api.get(f"/cases/{case['case_id']}").json()["draft"]
    return [(call["name"], call["args"]) for call in draft["expectations"]["expected_tools"]]


def test_a_thumbs_down_becomes_a_test_that_blocks_the_bugs_return(server):
    failing = []
    for command, lines in commands_shown(README):
        if command.startswith("miner label"):
            assert drafted_calls(server.page) == [("cancel_ticket", {"ticket_id": "T-2208"})]
        if code := run_as_shown(command.replace(COLLECTOR, server.http), lines).returncode:
            failing.append((command.split()[1], code))

    assert failing == [("run", 1), ("gate", 1)]
    assert Path("refunds.log").read_text() == "T-1041 38\n"
    [scenario] = Path("scenarios/tickets").iterdir()
    assert "ana@example.org" not in scenario.read_text()


def test_only_the_adapter_knows_of_failmine():
    files = [file for file in EXAMPLE.iterdir() if file.is_file()]
    assert [file.name for file in files if "failmine" in file.read_text().lower()] == ["adapter.py"]


def test_the_reader_installs_the_versions_that_are_tested():
    wanted = set((EXAMPLE / "requirements.txt").read_text().split())
    assert wanted
    assert wanted <= set(Path(__file__).with_name("constraints.txt").read_text().split())
