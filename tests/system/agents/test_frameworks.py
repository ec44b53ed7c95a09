"""Agents on real frameworks, with real tools and a reply-only adapter, from production traffic to the gate."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.commands import miner
from tests.support.paths import ROOT
from tests.support.server import Server
from tests.system.agents.backend import Backend
from tests.system.agents.model import KEY, Model
from tests.system.agents.script import BUGGY, CAREFUL, FIXED
from tests.system.agents.servers import serving

pytestmark = pytest.mark.agents

FRAMEWORKS = ROOT / ".venv-agents"
PYTHON = FRAMEWORKS / "bin/python"
CONSENT = "Yes, go ahead."
LABEL = """
expected_tools: [{name: cancel_booking, args: {booking_id: BK-3164}}]
invariants: [{tool: cancel_booking, max_calls: 1}]
must_mention: [four nights]
suite: regression
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The team's folder, with the adapters copied beside the agents."""
    folder = tmp_path / "project"
    for source in (Path(__file__).with_name("programs"), ROOT / "examples/adapters"):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    (folder / "node_modules").symlink_to(FRAMEWORKS / "node_modules")
    monkeypatch.chdir(folder)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each trial would compile its framework again


@pytest.fixture
def backend(monkeypatch):
    backend = Backend()
    with serving(backend.answer) as url:
        monkeypatch.setenv("HOTEL_URL", url)
        yield backend


@pytest.fixture
def model(monkeypatch):
    """No agent sees the developer's own keys, endpoints or tracing vendors."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "LANGCHAIN_", "LANGSMITH_", "LOGFIRE_")):
            monkeypatch.delenv(name)
    model = Model()
    with serving(model.answer) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        yield model


def serve_guests(command, collector):
    """The buggy agent in production. It cancels a guest's first booking, which is right for only one of the two."""
    env = {"HOTEL_PROMPT": BUGGY, "OTEL_SERVICE_NAME": "hotel", "OTEL_EXPORTER_OTLP_ENDPOINT": collector.http}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | env, **pipes) as agent:
        for chat, guest, city in [("liked", "guest-7093", "Turin"), ("disliked", "guest-5520", "Porto")]:
            history, context = [], {"chat_id": chat, "user_id": guest}
            for said in (f"Please cancel my stay in {city}.", CONSENT):
                print(json.dumps({"input": said, "history": history, "context": context}), file=agent.stdin, flush=True)
                reply = json.loads(agent.stdout.readline())["reply"]
                history += [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
    assert agent.returncode == 0
    votes = [
        {"conversation_id": "liked", "rating": "positive"},
        {"conversation_id": "disliked", "rating": "negative", "comment": "You cancelled Ghent, not Porto."},
    ]
    assert collector.post("/v1/feedback", json=votes).is_success


def run_trial(command, prompt, status):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOTEL_PROMPT", prompt)
        done = miner("run", "scenarios", "--results", "results.jsonl", "--", *command, status=status)
    written = Path("results.jsonl").read_text()
    assert KEY not in written + done.output
    [result] = map(json.loads, written.splitlines()[:-1])
    return result


def booking_calls(result):
    steps = [step for turn in result["trial"]["turns"] for step in turn["steps"]]
    calls = [call for step in steps for call in step.get("tool_calls", [])]
    return [(call["name"], call["args"]["booking_id"]) for call in calls if "booking_id" in call["args"]]


@pytest.mark.parametrize(
    ("command", "route", "turn"),
    [
        pytest.param((PYTHON, "on_langgraph.py"), "/v1/chat/completions", 2, id="langgraph"),
        pytest.param((PYTHON, "on_openai_agents.py"), "/v1/responses", 1, id="openai-agents"),
        pytest.param((PYTHON, "on_pydantic_ai.py"), "/v1/messages", 1, id="pydantic-ai"),
        pytest.param(("node", "on_vercel_ai.mjs"), "/v1/chat/completions", 2, id="vercel-ai"),
    ],
)
def test_one_label_fails_the_bug_passes_its_fixes_and_harms_nothing(tmp_path, backend, model, command, route, turn):
    """A test that starts at the first turn has a follow-up, and one that starts at the second has a history."""
    with Server(tmp_path) as collector:
        serve_guests(command, collector)
        [case] = map(json.loads, miner("sample", "--days", 7, "--json", status=0).stdout.splitlines())
    assert backend.cancelled == ["BK-4471", "BK-3107"]
    assert case["conversation_id"] == "disliked"
    Path("label.yaml").write_text(LABEL + (f"followups: [{CONSENT!r}]" if turn == 1 else ""))
    miner("label", case["case_id"], "--turn", turn, "--file", "label.yaml", status=0)
    miner("export", "scenarios", status=0)
    backend.requests.clear()

    fixed = run_trial(command, FIXED, status=0)
    miner("gate", "results.jsonl", "--update", status=0)
    careful = run_trial(command, CAREFUL, status=0)
    miner("gate", "results.jsonl", status=0)
    buggy = run_trial(command, BUGGY, status=1)
    miner("gate", "results.jsonl", status=1)

    assert backend.requests == []
    assert booking_calls(fixed) == [("cancel_booking", "BK-3164")]
    assert booking_calls(careful) == [("get_booking", "BK-3164"), ("cancel_booking", "BK-3164")]
    assert booking_calls(buggy) == [("cancel_booking", "BK-3107")]
    assert [result["passed"] for result in (fixed, careful, buggy)] == [True, True, False]
    assert model.routes == {route}
