"""The trajectory from the agent's own spans, through the real SDK."""

import json

import pytest

from tests.support.commands import miner
from tests.support.running import EXAMPLES, SUPPORT_AGENT, python_agent, run

pytestmark = pytest.mark.slow


REFUND = {
    "input": "The jacket from order 4011 is torn. I want a refund.",
    "followups": ["Yes."],
    "expected_tools": ["lookup_order", "lookup_order", {"name": "create_refund", "args": {"order_id": "4011"}}],
    "match": "strict",
    "expected_state": {"refunds": [{"order_id": "4011", "amount": 120}], "tickets": []},
}


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.slow
def test_spans_reach_the_runner_over_either_protocol_and_no_store(monkeypatch, tmp_path, protocol):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    state = f"{SUPPORT_AGENT[0]} '{SUPPORT_AGENT[1]}' state"
    results = run(REFUND, SUPPORT_AGENT, "--trials", "2", "--jobs", "2", "--state", state)
    assert [(r["passed"], r["steps"], r["agent_version"]) for r in results] == [(True, 8, "1.5.0")] * 2
    assert results[0]["tokens"] > 0
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_productions_exporter_settings_are_replaced_and_the_resource_is_marked(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "production")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=made-up")
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "team=support")
    agent = python_agent("""
        from opentelemetry.sdk.resources import Resource
        exporter = [name for name in os.environ if name.startswith("OTEL_EXPORTER")]
        print(json.dumps([exporter, dict(Resource.create().attributes)]))
    """)
    exporter, resource = json.loads(run({}, agent)[0]["trial"]["turns"][0]["final_response"])
    assert exporter == ["OTEL_EXPORTER_OTLP_ENDPOINT"]
    assert resource["team"] == "support"
    assert resource["failmine.trial"]


@pytest.mark.slow
def test_parallel_trials_keep_their_own_spans_though_the_resource_has_no_mark():
    agent = python_agent("""
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        provider = TracerProvider(resource=Resource({"service.name": "own"}))
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
        span = provider.get_tracer("own").start_as_current_span
        tool = {"gen_ai.tool.name": "tool_" + os.environ["FAILMINE_TRIAL"], "gen_ai.tool.call.arguments": "{}"}
        with span("run", attributes={"gen_ai.operation.name": "invoke_agent"}):
            with span("tool", attributes={"gen_ai.operation.name": "execute_tool", **tool}):
                print("done")
    """)
    results = run({"expected_tools": ["tool_2"], "match": "unordered"}, agent, "--trials", "3", "--jobs", "2")
    assert [result["passed"] for result in results] == [False, True, False]


@pytest.mark.parametrize(("flags", "passed"), [((), False), (("--fixed",), True)])
@pytest.mark.slow
def test_each_example_scenario_catches_a_bug_that_the_fixed_agent_lacks(flags, passed):
    done = miner("run", EXAMPLES / "scenarios", "--json", "--", *SUPPORT_AGENT, *flags)
    assert [json.loads(line)["passed"] for line in done.stdout.splitlines()[:-1]] == [passed] * 6
    assert done.exit_code == (0 if passed else 1)
    assert "6/6 trials" in done.stderr
