"""An agent that is already running as an HTTP service, with the real OpenTelemetry SDK."""

import json
import os
import shlex
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from collector.store import Store
from miner.runner import spans
from schemas.settings import Settings
from tests.support.commands import miner
from tests.support.running import python_agent, replies, run
from tests.support.server import Server
from tests.support.stored import runs

pytestmark = pytest.mark.slow

SERVICE = """
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
    from failmine_adapter import export_trials
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.propagate import extract
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

    provider = TracerProvider()
    if sys.argv[1:]:
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
        export_trials(provider, sys.argv[1])
    else:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    span = provider.get_tracer("service").start_as_current_span

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            title = self.rfile.read(int(self.headers["content-length"])).decode()
            tool = {"gen_ai.tool.name": "reserve_book", "gen_ai.tool.call.arguments": json.dumps({"title": title})}
            with span("run", extract(self.headers), attributes={"gen_ai.operation.name": "invoke_agent"}):
                with span("tool", attributes={"gen_ai.operation.name": "execute_tool", **tool}):
                    pass
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"Reserved {title}".encode())

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
"""
ADAPTER = """
    from urllib.request import Request, urlopen

    def respond(turn):
        title = f"{turn['input']} {turn['trial']}".encode()
        return urlopen(Request(sys.argv[1], title, {"traceparent": turn["traceparent"]})).read().decode()

    serve(respond)
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_each_trial_is_graded_on_its_own_spans_and_none_reaches_production(tmp_path, port):
    with ExitStack() as running:
        production = running.enter_context(Server(tmp_path))
        command = [*python_agent(SERVICE, "service.py"), f"http://127.0.0.1:{port}"]
        environment = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": production.http}
        service = running.enter_context(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True))
        running.callback(service.kill)
        url = service.stdout.readline().strip()
        httpx.post(url, content="A real request", trust_env=False)
        calls = [{"name": "reserve_book", "args": {"title": title}} for title in ("Emma 2", "Ulysses 2")]
        scenario = {"input": "Emma", "followups": ["Ulysses"], "expected_tools": calls, "match": "strict"}
        options = ("--own-tools", "--service-port", port, "--trials", "2", "--jobs", "2")
        results = run(scenario, [*python_agent(ADAPTER), url], *options)
    assert [result["passed"] for result in results] == [False, True]
    assert replies(results[1]) == ["Reserved Emma 2", "Reserved Ulysses 2"]
    with Store(Settings(data=os.environ["FAILMINE_DATA"])) as store:
        [kept] = runs(store)
    assert "A real request" in kept.model_dump_json()


def test_a_service_that_the_setup_hook_starts_needs_no_change():
    setup = shlex.join(python_agent(SERVICE, "service.py")) + " > url & until [ -s url ]; do sleep 0.05; done"
    adapter = python_agent("""
        from urllib.request import urlopen
        serve(lambda turn: urlopen(open("url").read().strip(), b"Emma").read().decode())
    """)
    assert run({"expected_tools": ["reserve_book"]}, adapter, "--setup", setup)[0]["passed"]


def test_no_scenario_runs_if_the_greetings_spans_do_not_come(port, monkeypatch):
    monkeypatch.setattr(spans, "SERVICE_WAIT_SECONDS", 0.1)
    Path("s.json").write_text(json.dumps({"id": "s", "input": "Emma"}))
    done = miner("run", "s.json", "--service-port", port, "--", "echo", "Hello", status=2)
    assert "no scenario was run" in done.stderr
    assert "traceparent" in done.stderr


def test_a_port_that_is_taken_is_named():
    Path("s.json").write_text(json.dumps({"id": "s", "input": "Emma"}))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = miner("run", "s.json", "--service-port", taken.getsockname()[1], "--", "echo", status=2)
    assert "choose another with --service-port" in done.stderr
