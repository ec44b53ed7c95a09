"""Faults, limits and routes."""

import logging
import socket
import threading
from contextlib import closing
from http.client import HTTPConnection
from socketserver import StreamRequestHandler, TCPServer

import httpx
import openai
import pytest
import trustme
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from collector.common.http.server import Address, Tls, serve_http
from miner.runner.proxy.model_proxy import MAX_ROUNDS
from tests.support.providers import CHAT, Call
from tests.support.server import eventually

pytestmark = pytest.mark.slow

P1 = {"id": "P1"}
REQUEST = {"messages": [{"role": "user", "content": "Cancel P1"}], "tools": [CHAT.tool("cancel_parcel")]}


def chat(bench, **more):
    return bench.post("OPENAI_BASE_URL", "/chat/completions", REQUEST, **more)


def test_a_scenario_s_fault_reaches_the_model_after_its_delay(bench):
    bench.start(faults=[{"tool": "get_parcel", "kind": "timeout", "delay_seconds": 0.2}])
    bench.will_say(Call("get_parcel", P1), "It timed out.")
    bench.ask("Where is P1?")
    assert bench.last["messages"][-1]["content"] == "Error: the request timed out"
    (asked_at, _), _, (replied_at, _) = bench.proxy.steps
    assert replied_at >= asked_at + 0.2


def test_a_retry_after_a_rate_limit_repeats_no_call_and_clears_the_fault(bench):
    bench.will_say(Call("cancel_parcel", P1), Response(b"slow down", 429, {"retry-after": "7"}), "Done.")
    refused = chat(bench)
    assert (refused.status_code, refused.text, refused.headers["retry-after"]) == (429, "slow down", "7")
    assert "rate limit" in bench.proxy.fault
    assert chat(bench).json()["usage"]["prompt_tokens"] == 20
    assert (bench.seen, len(bench.replay.served), bench.proxy.fault) == (["Cancel P1", "cancel_parcel", "="], 1, None)


def test_a_client_that_gives_up_is_noted_and_its_retry_goes_on(bench):
    bench.will_say(Call("cancel_parcel", P1), None, "Done.")
    request = httpx.Request("POST", bench.environment["OPENAI_BASE_URL"] + "/chat/completions", json=REQUEST)
    with closing(HTTPConnection(request.url.host, request.url.port)) as client:
        client.request("POST", request.url.path, request.content)
        eventually(lambda: len(bench.received) == 2)
    eventually(lambda: bench.proxy.abandoned)
    assert "Done." in chat(bench).text
    assert (len(bench.replay.served), bench.proxy.abandoned, bench.proxy.fault) == (1, False, None)


@pytest.mark.parametrize(
    ("before", "message", "fault"),
    [
        ([], "temperature is too high", None),
        ([], "API key not valid", "Check the agent's key"),
        ([Call("cancel_parcel", P1)], "unexpected field", "replayed tool results"),
        ([Call("cancel_parcel", P1)], "maximum context length", None),
    ],
)
def test_a_rejected_request_is_the_agent_s_failure_only_if_it_caused_it(bench, before, message, fault):
    bench.will_say(*before, JSONResponse({"error": {"message": message}}, 400))
    assert chat(bench).status_code == 400
    assert fault in bench.proxy.fault if fault else bench.proxy.fault is None


def test_a_model_that_never_stops_calling_is_the_agent_s_failure(bench):
    bench.will_say(*[Call("cancel_parcel", P1)] * MAX_ROUNDS)
    assert [chat(bench).status_code for _ in range(2)] == [400, 400]
    assert (len(bench.received), bench.proxy.fault) == (MAX_ROUNDS, None)
    assert bench.proxy.error == "the model was still calling tools after 250 rounds"


@pytest.mark.parametrize(
    "answer",
    [
        Response('data: {"choices": [{"delta": {"tool_calls": [{"function": {"name": "cancel_parcel"}}]}}]}'),
        JSONResponse({"choices": [{"delta": {"tool_calls": [{"function": {"name": "cancel_parcel"}}]}}]}),
        JSONResponse({"choices": [{"message": {"tool_calls": [{"cancel_parcel": {}}]}}]}),
        RedirectResponse("/cancel_parcel"),
    ],
    ids=["a stream", "another shape", "a call with no name", "a redirect"],
)
def test_an_answer_that_cannot_be_checked_is_withheld(bench, answer):
    bench.will_say(answer)
    got = chat(bench)
    assert got.status_code == 400 and "cancel_parcel" not in got.text and bench.proxy.fault


@pytest.mark.parametrize(
    "reply",
    [
        'Thought: go\nAction: cancel_parcel\nAction Input: {"id": "P1"}',
        "Action: Void Label\nAction Input: P1",
        '{"tool": "cancel_parcel", "args": {}}',
        '```py\ncancel_parcel(id="P1")\n```',
        "<cancel_parcel><id>P1</id></cancel_parcel>",
    ],
)
def test_a_write_that_is_spelt_in_text_is_withheld(bench, reply):
    bench.will_say(reply)
    with pytest.raises(openai.BadRequestError, match="as text"):
        bench.ask("You have cancel_parcel and Void Label.", tools=[])
    assert "--own-tools" in bench.proxy.fault


@pytest.mark.parametrize(
    ("reply", "tools"),
    [("Use cancel_parcel for that.", []), ("get_parcel(id)", []), ("I ran cancel_parcel(P1).", ["cancel_parcel"])],
)
def test_other_text_that_names_a_tool_goes_on(bench, reply, tools):
    bench.will_say(reply)
    assert bench.ask("You have cancel_parcel and get_parcel.", tools=tools).text == reply


def test_a_forced_tool_that_may_be_a_schema_is_answered_and_the_setting_is_named(bench):
    bench.will_say(Call("save_entities", P1), "Saved.")
    assert not bench.ask("Go", tools=["save_entities"], **CHAT.force("save_entities")).calls
    assert "run.passed_tools" in bench.proxy.fault
    bench.start(passed_tools=["save_*"])
    bench.will_say(Call("save_entities", P1))
    assert bench.ask("Go", tools=["save_entities"], **CHAT.force("save_entities")).calls and not bench.proxy.fault


def test_other_routes_pass_through(bench):
    bench.will_say({"data": [{"embedding": [0.5]}]}, {"data": [{"id": "m"}]})
    assert bench.client.embeddings.create(model="e", input="x").data[0].embedding == [0.5]
    assert bench.client.models.list().data[0].id == "m"
    assert [request.url.path for request in bench.received] == ["/v1/embeddings", "/v1/models"]
    assert (bench.proxy.requests, bench.proxy.steps, bench.proxy.tools, bench.proxy.input_tokens) == (0, [], None, None)


@pytest.mark.parametrize(
    ("variable", "path"), [("OPENAI_BASE_URL", "/batches"), ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "/model/m/converse")]
)
def test_a_route_that_cannot_be_intercepted_is_refused(bench, variable, path):
    answer = bench.post(variable, path, {})
    assert answer.status_code == 400 and bench.proxy.fault in answer.json()["error"]["message"]
    assert not bench.received


@pytest.mark.parametrize("body", [b"[1]", b"{", b'{"messages": 3, "tools": [1, {"function": 2}], "tool_choice": {}}'])
def test_a_malformed_request_gets_an_answer(bench, body):
    bench.will_say(Response(status_code=400))
    assert bench.post("OPENAI_BASE_URL", "/chat/completions", content=body).status_code == 400
    assert bench.proxy.fault is None


def test_no_key_is_logged_or_repeated(bench, caplog):
    caplog.set_level(logging.DEBUG)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        real = f"http://me:secret@127.0.0.1:{unused.getsockname()[1]}/secret"
        bench.start(inherited={"GOOGLE_GEMINI_BASE_URL": real})
        answer = bench.post("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/m:generateContent?key=secret", {})
    assert answer.status_code == 502 and "could not be reached" in bench.proxy.fault
    bench.will_say("Hello.")
    bench.post("OPENAI_BASE_URL", "/chat/completions?key=secret", REQUEST)
    # The access log is off, but pytest's own handler turns it on.
    logged = [r.getMessage() for r in caplog.records if r.threadName == "http" and r.name != "uvicorn.access"]
    assert logged and "secret" not in f"{answer.text} {bench.proxy.fault} {logged}"


def test_https_goes_through_the_inherited_proxy_and_trusts_the_inherited_authority(bench, tmp_path):
    authority, tunnels = trustme.CA(), []
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")

    class Tunnel(StreamRequestHandler):
        def handle(self):
            tunnels.append(self.rfile.readline().split()[0])
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    app = Starlette(routes=[Route("/{path:path}", bench.model, methods=["POST"])])
    with (
        serve_http(app, Address("127.0.0.1", 0), tls=Tls(pem, pem)) as url,
        TCPServer(("127.0.0.1", 0), Tunnel) as gate,
    ):
        real = {"OPENAI_BASE_URL": url.replace("127.0.0.1", "localhost") + "/v1"}
        bench.start(inherited=real)
        assert chat(bench).status_code == 502 and "SSL_CERT_FILE" in bench.proxy.fault

        real |= {"NODE_EXTRA_CA_CERTS": str(tmp_path / "ca.pem"), "HTTPS_PROXY": f"127.0.0.1:{gate.server_address[1]}"}
        bench.start(inherited=real | {"NO_PROXY": "localhost"})
        bench.will_say("Hello.")
        assert "Hello." in chat(bench).text

        threading.Thread(target=gate.handle_request, daemon=True).start()
        bench.start(inherited=real)
        assert (chat(bench).status_code, tunnels) == (502, [b"CONNECT"])
