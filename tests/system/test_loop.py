"""The weekly loop as a team runs it: the real SDK, a running collector, and the real commands."""

import json
import subprocess
from pathlib import Path

import duckdb
import pytest
import yaml
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.support.server import Server, lines, run

TOKEN, EMAIL = "a-token-for-sending-spans", "dana.reyes@mailbox.org"
ASKED, ANSWERED = f"Refund order 0451. I am {EMAIL}.", "Order 0451 is refunded."
LABEL = f"""
expected_tools:
  - lookup_order
  - {{name: create_refund, args: {{order_id: "0451", email: {EMAIL}}}}}
rubric: Claims no refund that it has not made.
"""


def said(role, **part):
    return {"role": role, "parts": [part]}


def answer(provider, conversation):
    """One turn of an agent that looks the order up, and then claims a refund. Returns its trace id."""
    tracer, history = provider.get_tracer("agent"), [said("user", type="text", content=ASKED)]

    def span(operation, attributes):
        stated = {f"gen_ai.{key}": value for key, value in {"operation.name": operation, **attributes}.items()}
        return tracer.start_as_current_span(operation, attributes=stated)

    def chat(reply):
        with span("chat", {"input.messages": json.dumps(history), "output.messages": json.dumps([reply])}):
            history.append(reply)

    with span("invoke_agent", {"conversation.id": conversation}) as root:
        chat(said("assistant", type="tool_call", id="c1", name="lookup_order", arguments={"order_id": "0451"}))
        with span("execute_tool", {"tool.name": "lookup_order", "tool.call.id": "c1", "tool.call.result": "paid"}):
            history.append(said("tool", type="tool_call_response", id="c1", response="paid"))
        chat(said("assistant", type="text", content=ANSWERED))
    return f"{root.get_span_context().trace_id:032x}"


def git(*arguments):
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("exporter", "endpoint"), [(GrpcExporter, "grpc"), (HttpExporter, "http")])
@pytest.mark.slow
def test_a_thumbs_down_becomes_a_committed_scenario(tmp_path, monkeypatch, exporter, endpoint):
    monkeypatch.chdir(tmp_path)
    Path("label.yaml").write_text(LABEL)
    git("init", "repo")
    git("-C", "repo", "config", "user.name", "failmine")
    git("-C", "repo", "config", "user.email", "failmine@example.com")

    with Server(tmp_path, env={"FAILMINE_ACCESS__SEND_TOKEN": TOKEN}) as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", getattr(server, endpoint))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"authorization=Bearer%20{TOKEN}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        provider = TracerProvider(resource=Resource.create({"service.name": "support"}))
        provider.add_span_processor(BatchSpanProcessor(exporter(timeout=120)))
        disliked, liked, _ = (answer(provider, name) for name in ("disliked", "liked", "unrated"))
        provider.shutdown()
        votes = [
            {"trace_id": disliked, "rating": "negative", "comment": "No refund came."},
            {"trace_id": liked, "rating": "positive"},
        ]
        assert server.post("/v1/feedback", json=votes, headers={"authorization": f"Bearer {TOKEN}"}).is_success

        [case] = lines("miner", "sample", "--days", 7, "--json")
        assert (case["service"], case["conversation_id"], case["trace_id"]) == ("support", "disliked", disliked)
        assert lines("miner", "sample", "--days", 7, "--json") == []
        shown = run("miner", "show", case["case_id"]).stdout
        assert all(text in shown for text in (ASKED, "lookup_order", ANSWERED, "No refund came."))
        run("miner", "label", case["case_id"], "--file", "label.yaml")
        run("miner", "export", "repo", "--commit")
        run("miner", "export", "repo", "--commit")

        with duckdb.connect(str(tmp_path / "data/failmine.duckdb"), read_only=True) as views:
            rated = "SELECT conversation_id, total_steps, user_feedback FROM trajectories ORDER BY 1"
            assert views.sql(rated).fetchall() == [
                ("disliked", 3, "negative"),
                ("liked", 3, "positive"),
                ("unrated", 3, None),
            ]
            assert views.sql("SELECT case_id, status FROM cases").fetchall() == [(case["case_id"], "labelled")]

    [file] = Path("repo/support").iterdir()
    assert (git("-C", "repo", "rev-list", "--count", "HEAD"), git("-C", "repo", "status", "--short")) == ("1\n", "")
    scenario = yaml.safe_load(file.read_text())
    arguments = scenario["expected_tools"][1]["args"]
    assert (scenario["trace_id"], arguments["order_id"]) == (disliked, "0451")
    assert scenario["input"] == ASKED.replace(EMAIL, arguments["email"])
    assert EMAIL not in file.read_text()
    assert EMAIL not in server.log.read_text()
