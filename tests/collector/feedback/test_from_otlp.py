from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1 import trace_pb2

from collector.feedback import from_otlp
from collector.importers.otlp import key_values
from collector.otlp.records import Emitter, Log, Span

NOW, EMITTER = datetime.now(UTC), Emitter(b"", b"")
IDS = {"trace_id": b"t" * 16, "span_id": b"s" * 8}
EVENT = "gen_ai.evaluation.result"


def from_span(attributes, event=None, **fields):
    events = [trace_pb2.Span.Event(name=EVENT, attributes=key_values(event))] if event else []
    proto = trace_pb2.Span(**IDS, parent_span_id=b"p" * 8, attributes=key_values(attributes), events=events, **fields)
    return from_otlp.from_span(Span(proto, EMITTER), NOW)


def from_log(attributes, **fields):
    return from_otlp.from_log(Log(LogRecord(attributes=key_values(attributes), **fields), EMITTER), NOW)


def test_ordinary_records_carry_nothing():
    assert from_span({"gen_ai.operation.name": "chat"}) == []
    assert from_log({"gen_ai.system": "openai"}, event_name="gen_ai.choice") == []


def test_a_vote_on_a_span_of_the_run_is_about_that_span_despite_its_link():
    link = {"links": [trace_pb2.Span.Link(trace_id=b"x" * 16, span_id=b"y" * 8)]}
    [event] = from_span({"gen_ai.operation.name": "chat"}, {"gen_ai.evaluation.score.value": 0}, **link)
    inline = {f"annotations.{n}.annotation.{key}": f"v{n}" for n in (0, 1) for key in ("name", "label")}
    votes = from_span({"openinference.span.kind": "LLM", **inline}, **link)
    assert [vote.span_id for vote in (event, *votes)] == [IDS["span_id"].hex()] * 3


def test_the_events_name_may_be_its_body_and_its_scale_may_run_backwards():
    score = {"value": 4, "min": 0, "max": 5, "direction": "lower_is_better"}
    attributes = {f"gen_ai.evaluation.score.{key}": value for key, value in score.items()}
    [vote] = from_log(attributes | {"gen_ai.evaluation.evaluator.type": "llm_judge"}, body={"string_value": EVENT})
    assert (vote.scale, vote.stated_rater) == ((5, 0), "judge")


def test_a_score_that_is_not_finite_gives_no_vote():
    assert from_log({"gen_ai.evaluation.score.value": float("nan")}, event_name=EVENT) == []


KEYS = [
    *(f"gen_ai.evaluation.{key}" for key in ("name", "score.value", "score.label", "score.min", "score.max")),
    *(f"session.annotations.0.annotation.{key}" for key in ("name", "score", "label", "identifier", "annotator_kind")),
    *("internal_properties", "logfire.feedback.name", "logfire.msg", "user.id", "session.id", "x"),
]
VALUES = st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "{", "[1]", "1e999", "{}"])


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(KEYS), VALUES, min_size=3))
def test_whatever_the_attributes_a_resend_gives_the_same_votes(attributes):
    assert from_span(attributes, attributes) == from_span(attributes, attributes)
    assert from_log(attributes, event_name=EVENT) == from_log(attributes, event_name=EVENT)
