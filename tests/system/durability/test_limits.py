"""Input far past each limit, given to real processes that the kernel caps in memory and CPU time."""

import gzip
import json
import os
import socket
import sys
import zlib

import grpc
import httpx
import psutil
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from collector.common.zstd import zstd
from tests.support.server import Server, run
from tests.support.traffic import request, span, trace_id, turn

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's resource limits")]

MIB = 2**20
MEMORY_BYTES, CPU_SECONDS = 768 * MIB, 30
PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json"}
VOTE = {"conversation_id": "c", "rating": "negative"}


def cap(pid=None):
    psutil.Process(pid).rlimit(psutil.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    psutil.Process(pid).rlimit(psutil.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def deflated(mib):
    stream = zlib.compressobj()
    first, other = (stream.compress(bytes(MIB)) + stream.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + other * mib


def nested_attribute():
    made = request(turn("a"))
    value = made.resource_spans[0].scope_spans[0].spans[0].attributes.add(key="deep").value
    for _ in range(200):
        value = value.array_value.values.add()
    return made.SerializeToString()


def many_spans(count, **resource):
    return request([span(trace_id("a"), 0, {}, 1)] * count, **resource).SerializeToString()


def many_scopes():
    made = ExportLogsServiceRequest()
    group = made.resource_logs.add()
    group.resource.attributes.add(key="note").value.string_value = "x" * MIB
    for _ in range(10_000):
        group.scope_logs.add()
    return made.SerializeToString()


def encoded(name, kind=PROTOBUF):
    return kind | {"content-encoding": name}


REQUESTS = {
    "gzip": ("/v1/traces", encoded("gzip"), lambda: gzip.compress(bytes(MIB)) * 4096, 413, "64 MiB"),
    "deflate": ("/v1/traces", encoded("deflate"), lambda: deflated(4096), 413, "64 MiB"),
    "zstd": ("/v1/logs", encoded("zstd"), lambda: zstd.compress(bytes(MIB)) * 4096, 413, "64 MiB"),
    "chunks": ("/v1/traces", PROTOBUF, lambda: (bytes(MIB) for _ in range(80)), 413, "64 MiB"),
    "JSON nesting": ("/v1/traces", JSON, lambda: b"[" * 20 * MIB, 400, "nested deeper than 200"),
    "protobuf nesting": ("/v1/traces", PROTOBUF, nested_attribute, 400, "nested too deep"),
    "spans": ("/v1/traces", PROTOBUF, lambda: many_spans(1) * 250_000, 413, "200,000"),
    "a repeated resource": ("/v1/traces", PROTOBUF, lambda: many_spans(10_000, note="x" * MIB), 413, "resource"),
    "scopes of a resource": ("/v1/logs", PROTOBUF, many_scopes, 413, "resource"),
    "feedback size": ("/v1/feedback", encoded("gzip", JSON), lambda: gzip.compress(bytes(MIB)) * 4096, 413, "MiB"),
    "votes": ("/v1/feedback", JSON, lambda: json.dumps([{}] * 2_000_000), 413, "feedback.max_votes"),
    "a comment": ("/v1/feedback", JSON, lambda: json.dumps(VOTE | {"comment": "x" * MIB}), 400, "comment"),
    "feedback nesting": ("/v1/feedback", JSON, lambda: b"[" * MIB, 400, "nested deeper than 200"),
}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    (folder / "failmine.toml").write_text(
        "data = 'data'\nreceiver.role = 'receiver'\nreceiver.feedback_per_second = 1e6"
    )
    own = {name: "" for name in os.environ if name.startswith("FAILMINE_")}
    with Server(folder, env=own | {"FAILMINE_CONFIG": str(folder / "failmine.toml")}) as server:
        cap(server.process.pid)
        yield server


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_past_a_limit_is_refused_with_the_limit_named(capped, name):
    path, headers, body, status, named = REQUESTS[name]
    answer = capped.post(path, content=body(), headers=headers)
    assert (answer.status_code, named in answer.text) == (status, True), answer.text
    assert capped.export(request(turn("a"))).status_code == 200


def test_a_grpc_message_is_not_decompressed_far_past_the_limit(capped):
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(capped.grpc.removeprefix("http://"), options) as channel:
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        with pytest.raises(grpc.RpcError) as refused:
            export(bytes(MEMORY_BYTES), compression=grpc.Compression.Gzip, timeout=280)
        assert refused.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
        assert export(request(turn("a")).SerializeToString(), timeout=60) == b""


def test_endless_headers_are_cut_off(capped):
    with socket.create_connection(("127.0.0.1", httpx.URL(capped.http).port), 60) as client:
        client.sendall(b"POST /v1/traces HTTP/1.1\r\nnote: ")
        with pytest.raises(ConnectionError):
            for _ in range(64):
                client.sendall(b"x" * MIB)
    assert capped.export(request(turn("a"))).status_code == 200


def aliases():
    levels = [f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["id: a", "input: b", "context:", "  l0: &l0 x", *levels]).encode()


def endless():
    return gzip.compress(b"x" * MIB) * 1024


FILES = {
    "aliases": ("s.yaml", aliases, ("miner", "check"), "aliases"),
    "YAML nesting": ("s.yaml", lambda: b"id: a\ninput: b\ncontext: " + b"[" * MIB, ("miner", "check"), "100"),
    "a scenario file": ("s.yaml", lambda: b"#" * 33 * MIB, ("miner", "check"), "32 MiB"),
    "a row of traces": ("t.gz", lambda: gzip.compress(b'{"a":"') + endless(), ("collector", "import"), "64 MiB"),
    "a row of votes": ("v.csv.gz", endless, ("collector", "feedback"), "limit"),
    "settings": ("f.toml", lambda: b"#" * 2 * MIB, ("collector", "status", "--config"), "1 MiB"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused_with_the_limit_named(tmp_path, name):
    file, content, argv, named = FILES[name]
    (tmp_path / file).write_bytes(content())
    done = run(*argv, tmp_path / file, status=1 if "check" in argv else 2, preexec_fn=cap)
    assert named in done.stdout + done.stderr
