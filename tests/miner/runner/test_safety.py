"""By default, a scenario from production does not let the agent's tools run."""

import json
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from collector.common.http.server import Address, serve_http
from miner.runner.plan import RunPlan, with_dotenv
from miner.runner.safety import Guard, guard_of
from miner.scenarios.variations import vary
from miner.tools.effects import Effects
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings
from tests.support.commands import miner
from tests.support.running import python_agent, replies, run

SOURCE = {"provenance": {"case_id": "c", "service": "library", "trajectory_id": "t-s"}, "trace_id": "t"}
FIND, RENEW = {"name": "find_loan"}, {"name": "renew_loan"}
FOUND = {**FIND, "args": {}, "output": {"loan": "L7"}}
RENEWAL = {
    **SOURCE,
    "input": "Renew my loan",
    "frozen_time": "2026-03-10T09:00:00Z",
    "tools": [FIND, RENEW],
    "tool_results": [FOUND, {**RENEW, "args": {"loan": "L7"}, "output": {"due": "May"}}],
    "expected_tools": ["find_loan", {**RENEW, "args": {"loan": "L7"}}],
}
REPLAYED = [{"tool_calls": [{"id": "1", **RENEW, "args": {"loan": "L7"}}]}, {"content": "Renewed."}]

# It notes in the project's folder each message that it gets and each tool that really runs.
AGENT = """
    from urllib.request import Request, urlopen

    def note(file, text):
        with open(os.path.join(os.environ["FAILMINE_PROJECT_DIR"], file), "a") as notes:
            print(text, file=notes)

    def execute(name):
        note("ran", name)
        if "traced" in sys.argv:
            from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
            from opentelemetry.sdk.trace import TracerProvider
            from opentelemetry.sdk.trace.export import SimpleSpanProcessor
            provider = TracerProvider()
            provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
            span = provider.get_tracer("own").start_as_current_span
            tool = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": "{}", "gen_ai.tool.call.result": "ok"}
            with span("run", attributes={"gen_ai.operation.name": "invoke_agent"}):
                with span("tool", attributes={"gen_ai.operation.name": "execute_tool", **tool}):
                    pass
        return {"loan": "L7"}

    def respond(turn):
        note("asked", turn["input"])
        if "CODE_RUNS" in os.environ and turn["input"] != "Hello.":
            execute(os.environ["CODE_RUNS"])
        url = os.environ["OWN_URL" if "stubborn" in sys.argv else "OPENAI_BASE_URL"] + "/chat/completions"
        names = [] if "toolless" in sys.argv else ["find_loan", "renew_loan"]
        tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in names]
        messages = [*turn["history"], {"role": "user", "content": turn["input"]}]
        while True:
            body = json.dumps({"model": "gpt-4o-mini", "messages": messages, "tools": tools}).encode()
            request = Request(url, body, {"content-type": "application/json"})
            answer = json.load(urlopen(request, timeout=1 if "hasty" in sys.argv and "Renew" in turn["input"] else 60))
            reply = answer["choices"][0]["message"]
            if not reply.get("tool_calls"):
                return reply["content"]
            [call] = reply["tool_calls"]
            result = json.dumps(execute(call["function"]["name"]))
            messages += [reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]

    serve(respond, own_tools="harmless" in sys.argv)
"""


async def complete(request):
    """A model that finds a loan and renews it, when it is asked to."""
    messages = (await request.json())["messages"]
    last, message = messages[-1]["content"], {"role": "assistant", "content": "Renewed."}
    if messages[-1]["role"] == "user" and "Renew" not in last:
        message["content"] = "At your service."
    elif not any(call["function"]["name"] == "renew_loan" for call in messages[-2:][0].get("tool_calls", ())):
        name, args = ("renew_loan", last) if "L7" in last else ("find_loan", "{}")
        call = {"id": f"call_{len(messages)}", "type": "function", "function": {"name": name, "arguments": args}}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    return JSONResponse({"id": "r", "model": "gpt-4o-mini", "choices": [choice], "usage": usage})


@pytest.fixture
def agent(monkeypatch):
    app = Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])
    with serve_http(app, Address("127.0.0.1", 0)) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setenv("OWN_URL", f"{url}/v1")
        yield python_agent(AGENT)


def noted(file):
    return Path(file).read_text().splitlines() if Path(file).exists() else []


def refusal(scenario, command, *options):
    Path("scenario.json").write_text(json.dumps({"id": "s", **scenario}))
    done = miner("run", "scenario.json", "--results", "results.jsonl", *options, "--", *command, status=2)
    assert not Path("results.jsonl").exists()
    return done.stderr


def guard(scenario, replay_model=False, **settings):
    return guard_of(scenario, Effects(MiningSettings(**settings), scenario.tools), replay_model=replay_model)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({**SOURCE, "tools": [FIND, RENEW]}, Guard.NEEDED),
        ({**SOURCE, "tools": [FIND, {"name": "frobnicate"}]}, Guard.NEEDED),
        ({**SOURCE, "tools": [FIND, {"name": "transfer_to_billing"}]}, Guard.NEEDED),
        ({**SOURCE, "tool_results": [FOUND]}, Guard.NEEDED),
        ({**SOURCE, "tools": [FIND], "expected_tools": ["renew_loan"]}, Guard.NEEDED),
        (SOURCE, Guard.WANTED),
        ({**SOURCE, "tools": [FIND], "tool_results": [FOUND]}, Guard.NONE),
        ({"tools": [RENEW], "source": "production_failure", "trace_id": "t"}, Guard.NONE),
        ({"tools": [RENEW], "tool_results": [FOUND]}, Guard.NONE),
        ({"tool_results": [FOUND], "faults": [{"tool": "find_loan", "kind": "timeout"}]}, Guard.WANTED),
    ],
)
def test_a_scenario_is_guarded_unless_its_tools_are_known_to_be_harmless(fields, expected):
    assert guard(Scenario(id="s", input="hi", **fields)) is expected


def test_the_settings_can_say_that_a_tool_only_reads():
    scenario = Scenario(id="s", input="hi", tools=[{"name": "frobnicate"}], **SOURCE)
    assert guard(scenario, read_tools=["frob*"]) is Guard.NONE


@pytest.mark.parametrize("kind", ["injected_input", "empty_results"])
def test_a_variation_is_guarded_like_its_original(kind):
    assert guard(vary(Scenario(id="s", **RENEWAL), kind, Effects(MiningSettings()))) is Guard.NEEDED


def test_replayed_replies_that_only_look_things_up_need_no_guard():
    scenario = Scenario(id="s", model_replies=[{"tool_calls": [{"id": "1", **FIND}]}], **RENEWAL)
    assert guard(scenario, replay_model=True) is Guard.NONE


@pytest.mark.slow
def test_the_proxy_gives_the_steps_and_tokens_of_each_turn_and_no_tool_runs(agent):
    [result] = run({**RENEWAL, "followups": ["Thanks"]}, agent, "--state", "echo {}")
    trial = result["trial"]
    assert (result["passed"], replies(result), noted("ran")) == (True, ["Renewed.", "At your service."], [])
    assert noted("asked") == ["Hello.", "Renew my loan", "Thanks"]
    assert [len(turn["steps"]) for turn in trial["turns"]] == [5, 1]
    assert (trial["input_tokens"], trial["output_tokens"], trial.get("final_state")) == (400, 40, None)
    assert trial["cost_usd"] > 0


@pytest.mark.slow
def test_a_sub_agent_that_did_not_run_is_a_gap_and_the_run_says_what_to_do(agent):
    said = "It is loan L7."
    recorded = [{"tool_calls": [{"id": "1", **FIND, "args": {}}]}, {"content": said}, {"content": "Not renewed."}]
    scenario = {**RENEWAL, "id": "s", "tool_results": [{**FIND, "output": said}], "model_replies": recorded}
    Path("scenario.json").write_text(json.dumps({**scenario, "expected_tools": ["search_loans"]}))
    done = miner("run", "scenario.json", "--json", "--", *agent, status=1)
    result = json.loads(done.stdout.splitlines()[0])
    assert (result["passed"], [call["name"] for call in result["unrecorded"]]) == (None, ["find_loan"])
    assert "find_loan seems to be another agent" in done.stderr

    [result] = run({**scenario, "expected_tools": ["search_loans"], "model_replies": recorded[::2]}, agent)
    assert result["passed"] is False


@pytest.mark.slow
def test_a_fault_reaches_an_agent_that_knows_nothing_of_the_replay(agent):
    scenario = {**RENEWAL, "faults": [{"tool": "find_loan", "kind": "rate_limit"}], "recovery": {"expect": ["retried"]}}
    [result] = run(scenario, agent)
    assert (result["passed"], noted("ran")) == (True, [])
    assert "429" in result["trial"]["turns"][0]["steps"][1]["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("manner", "change", "options", "words"),
    [
        ("stubborn", {}, (), "a greeting sent no model request"),
        ("toolless", {"tools": []}, (), "a greeting offered none"),
        ("", {"model_replies": REPLAYED}, ("--replay-model",), "With --replay-model"),
        ("", {}, ("--record",), "--record needs"),
    ],
)
def test_only_a_greeting_runs_if_the_tools_cannot_be_held_back(agent, manner, change, options, words):
    said = refusal(RENEWAL | change, [*agent, manner], *options)
    assert (words in said, "--own-tools" in said) == (True, True), said
    assert (noted("asked"), noted("ran")) == (["Hello."], [])


@pytest.mark.slow
def test_a_client_that_gives_up_on_the_proxys_long_request_is_not_blamed(agent):
    slow = {"tool": "renew_loan", "kind": "timeout", "delay_seconds": 60}
    [result] = run({**RENEWAL, "faults": [slow]}, [*agent, "hasty"])
    assert (result["passed"], "raise the client's timeout" in result["unscored"]) == (None, True)


def test_the_models_address_may_be_in_a_dotenv_file_and_the_environment_wins():
    Path(".env").write_text("OPENAI_BASE_URL=gateway\nANTHROPIC_BASE_URL=old\nEMPTY\n")
    found = with_dotenv({"ANTHROPIC_BASE_URL": "new"}, RunPlan(["agent"]))
    assert found == {"OPENAI_BASE_URL": "gateway", "ANTHROPIC_BASE_URL": "new"}


@pytest.mark.slow
def test_a_real_write_stops_the_run(agent, monkeypatch):
    monkeypatch.setenv("CODE_RUNS", "send_reminder")
    assert "really ran send_reminder" in refusal(RENEWAL, [*agent, "traced"], "--trials", "3", "--jobs", "1")
    assert noted("ran") == ["send_reminder"]


@pytest.mark.slow
def test_a_look_up_by_the_agents_own_code_is_graded_with_the_proxys_steps(agent, monkeypatch):
    monkeypatch.setenv("CODE_RUNS", "search_rules")
    scenario = {**RENEWAL, "expected_tools": ["search_rules", "find_loan", "renew_loan"], "match": "strict"}
    assert run(scenario, [*agent, "traced"])[0]["passed"]


@pytest.mark.slow
def test_a_tool_that_the_settings_pass_on_runs_and_stops_nothing(agent):
    Path("failmine.toml").write_text('[run]\npassed_tools = ["renew_*"]\n')
    assert (run(RENEWAL, [*agent, "traced"])[0]["passed"], noted("ran")) == (True, ["renew_loan"])


@pytest.mark.slow
@pytest.mark.parametrize("way", ["--own-tools", "--setup=true", "setting", "harmless"])
def test_the_agent_runs_its_own_tools_when_someone_says_so(agent, monkeypatch, way):
    if way == "setting":
        monkeypatch.setenv("FAILMINE_RUN__OWN_TOOLS", "true")
    run(RENEWAL, [*agent, way], *([way] if way.startswith("-") else []))
    assert noted("ran") == ["find_loan", "renew_loan"]
    assert ("Hello." in noted("asked")) == (way == "harmless")
