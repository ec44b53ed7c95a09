"""Credentials in attributes, under default settings."""

import json

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from collector.importers.sender import Sender
from collector.messages.transcript import exchanges
from collector.otlp import codec
from collector.otlp.records import decode_attributes
from collector.otlp.scanner import scan_request
from collector.receiver.credentials import CredentialFilter
from collector.receiver.receiver import Receiver
from collector.store import Store
from schemas.settings import Settings
from schemas.settings.collector import NormalizeSettings
from tests.support.captures import captures
from tests.support.stored import runs
from tests.support.traffic import request, turn

KEY = "5be1c07d93aa42f6b8d01e7c"


def encode(value):
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": pairs(value)})
    if isinstance(value, list):
        return AnyValue(array_value={"values": map(encode, value)})
    return AnyValue(**{{str: "string_value", int: "int_value", bytes: "bytes_value"}[type(value)]: value})


def pairs(attributes):
    return [KeyValue(key=key, value=encode(value)) for key, value in attributes.items()]


def filtered(attributes, **settings):
    """As the receiver does it: nothing is removed unless the survey has seen a need."""
    sent, credentials = request(turn("a")[:1]), CredentialFilter(NormalizeSettings(**settings))
    sent.resource_spans[0].scope_spans[0].scope.attributes.extend(pairs(attributes))
    if credentials.finds_any(scan_request("traces", sent.SerializeToString(), credentials.suspects).picked):
        credentials.remove(sent)
    return decode_attributes(sent.resource_spans[0].scope_spans[0].scope.attributes)


@pytest.mark.parametrize(
    "attributes",
    [
        {"http.request.header.authorization": [KEY]},
        {"http.response.header.set-cookie": KEY},
        {"http.request.header.x_shop_token": KEY},
        {"http.request.header.x-custom": f"Bearer {KEY}"},
        {"llm.openai.apiKey": KEY},
        {"db.password": KEY},
        {"app": {"client": [{"secret": KEY, "region": "eu"}]}},
        {"app.sent": [{"name": "X-Api-Key", "value": KEY}]},
        {"http.request.headers": [["accept", "*/*"], ["x-api-key", KEY]]},
        {"url.full": f"https://shop.example/a?page=2&sig={KEY}"},
        {"url.query": f"key={KEY}&page=2"},
        {"http.target": f"/a?page=2&code={KEY}"},
        {"db.connection_string": f"Server=db;Password={KEY};User Id=app"},
        {"llm.invocation_parameters": f'{{"api_key":"{KEY}","max_tokens":9}}'},
        {"process.command_args": ["agent", "--token", KEY]},
    ],
)
def test_the_secret_goes_and_the_rest_stays(attributes):
    assert filtered(attributes) == json.loads(json.dumps(attributes).replace(KEY, "REDACTED"))


def test_a_credential_may_be_a_number_or_bytes():
    found = filtered({"db.password": 4711, "signing_key": KEY.encode(), "metadata": '{"cvv":123}'})
    assert found == {"db.password": "REDACTED", "signing_key": "REDACTED", "metadata": '{"cvv":"REDACTED"}'}


def test_counts_ids_and_the_conversation_are_left():
    attributes = {
        "llm.token_count.prompt": 900,
        "usage.input_token": 900,
        "session.id": KEY,
        "app.thread_key": KEY,
        "metadata": json.dumps({"thread_key": KEY, "ls_max_tokens": 9}),
        "swap.token": "USDC",
        "gen_ai.tool.call.arguments": {"password": KEY},
        "input.value": json.dumps({"password": KEY}),
    }
    assert filtered(attributes, conversation_attributes=["thread_key"]) == attributes


@pytest.mark.parametrize("holder", ["resource", "scope", "span", "event", "link", "log", "log body", "long span"])
def test_no_holder_brings_one_into_the_inbox(tmp_path, holder):
    traces, logs = request(turn("a")), ExportLogsServiceRequest()
    group = traces.resource_spans[0]
    span = group.scope_spans[0].spans[0]
    record = logs.resource_logs.add().scope_logs.add().log_records.add(event_name="gen_ai.choice")
    held = {"resource": group.resource, "scope": group.scope_spans[0].scope, "event": span.events.add()}
    held |= {"link": span.links.add(), "log": record}
    attributes = record.body.kvlist_value.values if holder == "log body" else held.get(holder, span).attributes
    attributes.extend(pairs({"cookie": KEY * (10_000 if holder == "long span" else 1)}))
    with Store(Settings(data=tmp_path)) as store:
        Receiver(store).export("traces", traces.SerializeToString())
        Receiver(store).export("logs", logs.SerializeToString())
        kept = b"".join(entry.body for entry in store.inbox.entries(store.inbox.next_batch(1 << 30).ids))
    assert (KEY.encode() in kept, kept.count(b"REDACTED")) == (False, 1)


def test_an_import_loses_the_header_and_keeps_the_call(tmp_path):
    spans = turn("a", calls=[("sign_in", {"password": "Tr0ub4dor"}, "ok")])
    spans[0].attributes.extend(pairs({"http.request.header.authorization": KEY}))
    with Store(Settings(data=tmp_path)) as store:
        sender = Sender(store, lambda _: None)
        sender.export("traces", request(spans))
        sender.finish()
        [entry] = store.inbox.entries([store.inbox.last_id()])
        assert KEY.encode() not in entry.body
        assert exchanges(runs(store)[0].steps)[0].call.args == {"password": "Tr0ub4dor"}


@pytest.mark.slow
def test_what_frameworks_send_reads_the_same_afterwards():
    credentials = CredentialFilter(NormalizeSettings())
    for name, body in (each for capture in captures().values() for each in capture.bodies):
        signal = "logs" if ".logs." in name else "traces"
        read = codec.from_json if name.endswith(".json") else codec.from_protobuf
        credentials.remove(sent := read(signal, body))
        assert sent == read(signal, body)
