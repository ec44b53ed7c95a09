"""Requests captured from real clients, all about the two turns in two_turns.json."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from collector.feedback import from_otlp
from collector.feedback.polarity import decide
from collector.otlp import codec
from collector.otlp.records import logs_of, spans_of
from collector.store import Store, queries
from collector.worker.flush import flush
from schemas.selection import Selection
from schemas.settings.collector import FeedbackRule, FeedbackSettings

HERE = Path(__file__).parent
SOURCES = sorted(path.name for path in (HERE / "captures").iterdir())
FIELDS = {"session_id": "conversation_id", "entity_id": "conversation_id"}
FIRST_TURN = {"8586076e3ef4f2a3a03a82364ab949a8", "d81676a2eac9f88f", "chatcmpl-vercel_ai7-two_turns-2"}


def load(source, name):
    return json.loads((HERE / "captures" / source / name).read_bytes())


def requests(source):
    for request in load(source, "request.json"):
        yield request, (HERE / "captures" / source / request["file"]).read_bytes() if request["file"] else None


def replay(client, request, body):
    headers = {name: value for name, value in request["headers"].items() if name != "transfer-encoding"}
    answer = client.request(request["method"], request["path"], content=body, headers=headers)
    assert answer.status_code == request["answered"]["status"], answer.text
    return answer


def carried(request, body):
    signal, now = request["path"].rpartition("/")[2], datetime.now(UTC)
    export = (codec.from_json if request["file"].endswith(".json") else codec.from_protobuf)(signal, body)
    if signal == "logs":
        return [vote for log in logs_of(export) for vote in from_otlp.from_log(log, now)]
    return [vote for span in spans_of(export) for vote in from_otlp.from_span(span, now)]


def rules_for(expected):
    needy = [vote for vote in expected if vote["needs_configured_scale"]]
    return FeedbackSettings(rules={vote["name"]: FeedbackRule(scale=vote["scale"] or (0, 1)) for vote in needy})


def meaning(reading):
    return "not_user_feedback" if reading.rater == "judge" else reading.polarity or "none"


@pytest.mark.parametrize("source", SOURCES)
def test_each_vote_has_its_target_and_polarity(source, client, accepted):
    for request, body in requests(source):
        if request["path"] in ("/v1/traces", "/v1/logs"):
            accepted += carried(request, body)
        else:
            replay(client, request, body)
    expected = load(source, "expected.json")["feedback"]
    for vote, wanted in zip(accepted, expected, strict=True):
        assert {key: getattr(vote, FIELDS.get(key, key)) for key in wanted["target"]} == wanted["target"]
        assert (vote.name, vote.value, vote.label) == (wanted["name"], wanted["value"], wanted["label"])
        assert vote.comment == (None if "comment" in wanted["absent"] else wanted["comment"])
        without_rule = "none" if wanted["needs_configured_scale"] else wanted["polarity"]
        assert meaning(decide(vote, FeedbackSettings())) == without_rule
        assert meaning(decide(vote, rules_for(expected))) == wanted["polarity"]


@pytest.mark.parametrize("source", SOURCES)
def test_each_vote_finds_its_turn_though_sent_twice_and_first(source, store, collector):
    for request, body in [*requests(source)] * 2:
        if request["path"] != "/info":
            replay(collector, request, body)
    flush(store)
    turns = (HERE / "two_turns.json").read_bytes()
    collector.post("/api/public/otel/v1/traces", content=turns, headers={"content-type": "application/json"})
    expected = load(source, "expected.json")["feedback"]
    with Store(store.settings.model_copy(update={"feedback": rules_for(expected)})) as ruled:
        flush(ruled)
    first, second = queries.trajectories(store, Selection())
    votes = [vote for vote in queries.feedback_on(store, [first.id, second.id]) if vote.standing]
    turn_of = [first.id if FIRST_TURN & set(vote["target"].values()) else second.id for vote in expected]
    assert sorted((vote.name, meaning(vote), vote.trajectory_id) for vote in votes) == sorted(
        (vote["name"], vote["polarity"], turn) for vote, turn in zip(expected, turn_of, strict=True)
    )
    # A span that carries a vote is no step, and does not stretch its turn.
    assert [(turn.total_steps, turn.duration_ms < 10_000) for turn in (first, second)] == [(3, True), (3, True)]


@pytest.mark.parametrize(
    ("source", "check"),
    [
        ("langfuse_single_score", lambda answer: answer.json()["id"]),
        ("langfuse_js", lambda answer: answer.json() == {"message": "Accepted"}),
        ("langfuse_web", lambda answer: answer.json()["successes"][0]["id"].startswith("f81ad711")),
        ("phoenix", lambda answer: answer.json()["data"]["id"]),
        ("mlflow", lambda answer: answer.json()["assessment"]["feedback"] == {"value": 5.0}),
    ],
)
def test_the_answer_is_what_the_client_reads(source, check, client):
    assert check([replay(client, request, body) for request, body in requests(source)][-1])
