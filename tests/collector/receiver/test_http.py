import base64
import gzip
import json
import random
import socket
import sqlite3
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from google.protobuf.json_format import MessageToDict
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from collector.common.http import protocol
from collector.common.zstd import zstd
from collector.store.inbox import Inbox
from schemas.jsontext import dumps
from tests.support.stored import files_with, runs
from tests.support.traffic import request, trace_id, turn

PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json"}
BODY = request(turn("a")).SerializeToString()


def as_json(spans, spell=bytes.hex):
    document = MessageToDict(request(spans), use_integers_for_enums=True)
    for span in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in {"traceId", "spanId", "parentSpanId"} & span.keys():
            span[key] = spell(base64.b64decode(span[key]))
    return document


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd.compress)],
)
@pytest.mark.parametrize("kind", ["application/x-protobuf", "application/json; charset=utf-8"])
def test_every_encoding_sent_in_chunks_gives_the_same_run(listen, kind, encoding, compress):
    collector = listen()
    body = compress(BODY if "protobuf" in kind else json.dumps(as_json(turn("a"))).encode())
    headers = {"content-type": kind, "content-encoding": encoding}
    answer = collector.http.post("/v1/traces", content=iter([body[:9], body[9:]]), headers=headers)
    assert (answer.status_code, answer.headers["content-type"]) == (200, kind.partition(";")[0])
    assert answer.content == (b"" if "protobuf" in kind else b"{}")
    assert [(run.trace_ids, run.final_response) for run in runs(collector.store)] == [
        ([trace_id("a")], "It ships today.")
    ]


@pytest.mark.parametrize("spell", [lambda raw: raw.hex().upper(), lambda raw: base64.b64encode(raw).decode()])
def test_ids_in_capitals_or_base64_are_not_mangled(listen, spell):
    collector = listen()
    assert collector.http.post("/v1/traces", json=as_json(turn("a"), spell)).json() == {}
    assert runs(collector.store)[0].trace_ids == [trace_id("a")]


@pytest.mark.parametrize("bad", ["0" * 32, "abc", "z" * 32, "ab" * 12, 7, ""])
def test_an_invalid_span_is_refused_and_its_neighbours_are_kept(listen, bad):
    collector, document = listen(), as_json([*turn("a"), turn("b")[0]])
    document["resourceSpans"][0]["scopeSpans"][0]["spans"][-1]["traceId"] = bad
    answer = collector.http.post("/v1/traces", json=document)
    assert answer.status_code == 200
    assert int(answer.json()["partialSuccess"]["rejectedSpans"]) == 1
    assert "trace id" in answer.json()["partialSuccess"]["errorMessage"]
    assert [run.final_response for run in runs(collector.store)] == ["It ships today."]


def test_a_partial_success_is_answered_in_protobuf_too(listen):
    spans = turn("a")
    spans[0].span_id = bytes(8)
    answer = listen().http.post("/v1/traces", content=request(spans).SerializeToString(), headers=PROTOBUF)
    assert ExportTraceServiceResponse.FromString(answer.content).partial_success.rejected_spans == 1


def test_half_an_emoji_and_non_finite_numbers_harm_nothing(listen):
    collector = listen()
    spans = [*turn("a", answer="HALF", calls=[("count", {"x": float("inf"), "y": "\ud83e"}, "ok")]), *turn("b")]
    spans[0].attributes.add(key="odd").value.double_value = float("nan")
    spans[-1].attributes.add(key="user.id").value.string_value = "LONE"
    body = json.dumps(as_json(spans)).replace('"NaN"', "NaN").replace("LONE", "\\ud83e")
    assert collector.http.post("/v1/traces", content=body, headers=JSON).status_code == 200
    found = {run.trace_ids[0]: json.loads(dumps(run), parse_constant=pytest.fail) for run in runs(collector.store)}
    assert found[trace_id("a")]["steps"][0]["tool_calls"][0]["args"] == {"x": None, "y": "\ufffd"}
    assert found[trace_id("b")]["user_id"] == "\ufffd"


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"{", JSON, 400, "not valid JSON"),
        (b"[]", JSON, 400, "one object"),
        (b"\xff\xfe", JSON, 400, "not valid JSON"),
        (b'{"resourceSpans": 3}', JSON, 400, "not OTLP/JSON"),
        (b"[" * 100_000, JSON, 400, "nested deeper"),
        (b"not gzip", JSON | {"content-encoding": "gzip"}, 400, "gzip"),
        (zlib.compress(b"{}")[:-3], JSON | {"content-encoding": "deflate"}, 400, "deflate"),
        (b"{}", JSON | {"content-encoding": "br"}, 400, "not supported"),
        (b"{}", {"content-type": "text/plain"}, 415, "Content-Type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_body_is_refused_with_its_cause(listen, body, headers, status, cause):
    answer = listen().http.post("/v1/traces", content=body, headers=headers)
    assert answer.status_code == status
    assert cause in answer.json()["message"]


def test_malformed_protobuf_gets_a_protobuf_status(listen):
    answer = listen().http.post("/v1/traces", content=b"\xff\xff\xff", headers=PROTOBUF)
    assert (answer.status_code, Status.FromString(answer.content).code) == (400, 3)


@pytest.mark.parametrize("how", ["declared", "chunked", "gzip", "deflate", "zstd"])
def test_the_size_limit_holds_at_its_boundary_after_decompression(listen, how):
    collector = listen(receiver={"max_body_mib": 1})
    compress = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}.get(how)
    for size, status in ((2**20, 200), (2**20 + 1, 413)):
        body = b"{}".ljust(size)
        content = compress(body) if compress else iter([body]) if how == "chunked" else body
        headers = JSON | ({"content-encoding": how} if compress else {})
        assert collector.http.post("/v1/traces", content=content, headers=headers).status_code == status


def test_metrics_and_ordinary_logs_are_accepted_and_not_kept(listen):
    collector, logs = listen(), ExportLogsServiceRequest()
    logs.resource_logs.add().scope_logs.add().log_records.add(trace_id=b"x" * 16).body.string_value = "a plain line"
    assert collector.http.post("/v1/logs", content=logs.SerializeToString(), headers=PROTOBUF).status_code == 200
    assert collector.http.post("/v1/metrics", json={"resourceMetrics": []}).json() == {}
    assert collector.http.get("/v1/traces").status_code == 405
    assert collector.http.post("/v1/traces/", content=BODY, headers=PROTOBUF).status_code == 404
    assert files_with(collector.store.folder, "a plain line") == []


@pytest.mark.slow
def test_a_locked_inbox_gets_a_status_that_exporters_retry_and_then_recovers(listen):
    collector = listen()
    with closing(sqlite3.connect(collector.store.inbox.database.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        answer = collector.http.post("/v1/traces", content=BODY, headers=PROTOBUF)
    assert (answer.status_code, answer.headers["retry-after"]) == (503, "1")
    assert collector.http.get("/readyz").status_code == 200
    assert collector.http.post("/v1/traces", content=BODY, headers=PROTOBUF).status_code == 200
    metrics = collector.http.get("/metrics").text
    assert 'failmine_refused_requests_total{cause="unavailable"} 1.0' in metrics
    assert 'failmine_accepted_total{kind="traces"} 2.0' in metrics


def test_an_unforeseen_fault_is_never_a_500_and_its_text_is_not_logged(listen, monkeypatch, caplog):
    collector = listen()
    monkeypatch.setattr(Inbox, "append", lambda *_: {}["what the customer said"])
    assert collector.http.post("/v1/traces", content=BODY, headers=PROTOBUF).status_code == 503
    assert "KeyError" in caplog.text
    assert "customer" not in caplog.text


def test_a_backlog_pushes_back_until_the_worker_has_caught_up(listen):
    collector = listen(receiver={"max_backlog_mib": 1})
    noise = base64.b64encode(random.Random(0).randbytes(2**21)).decode()
    large = request(turn("large", answer=noise)).SerializeToString()
    assert collector.http.post("/v1/traces", content=large, headers=PROTOBUF).status_code == 200
    assert collector.http.post("/v1/traces", content=BODY, headers=PROTOBUF).status_code == 503
    health = collector.http.get("/readyz")
    assert (health.status_code, health.json()["lag_seconds"] > 0) == (503, True)
    assert len(runs(collector.store)) == 1
    assert collector.http.post("/v1/traces", content=BODY, headers=PROTOBUF).status_code == 200
    assert collector.http.get("/readyz").status_code == 200


def test_simultaneous_requests_for_one_trace_are_all_kept(listen):
    collector, spans = listen(), turn("a", calls=[("look", {"n": n}, "ok") for n in range(20)])

    def send(span):
        return collector.http.post("/v1/traces", content=request([span]).SerializeToString(), headers=PROTOBUF)

    with ThreadPoolExecutor(16) as pool:
        assert {answer.status_code for answer in pool.map(send, spans * 2)} == {200}
    assert [(run.llm_calls, run.input_tokens) for run in runs(collector.store)] == [(21, 2100)]


@pytest.mark.parametrize(
    "sent",
    [b"", b"POST /v1/tra", b"POST /v1/traces HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{"],
)
@pytest.mark.slow
def test_stalled_clients_hold_nobody_up_and_are_let_go(listen, monkeypatch, sent):
    monkeypatch.setattr(protocol, "HEADER_SECONDS", 1)
    monkeypatch.setattr("collector.common.http.body.SILENCE_SECONDS", 1)
    collector = listen()
    stalled = [socket.create_connection(("127.0.0.1", collector.port), 60) for _ in range(100)]
    for client in stalled:
        client.sendall(sent)
    assert collector.http.post("/v1/traces", content=BODY, headers=PROTOBUF).status_code == 200
    for client in stalled:
        with client:
            assert client.recv(12) == (b"HTTP/1.1 503" if sent.endswith(b"{") else b"")
