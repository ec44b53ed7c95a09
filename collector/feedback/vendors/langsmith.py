"""LangSmith's feedback. `GET /info` stays a 404, which keeps the client on this route."""

from collector.feedback.endpoint import FeedbackEndpoint, FeedbackRequest, FeedbackResponse, delete_handler
from collector.feedback.fields import (
    Body,
    Comment,
    Number,
    RawValue,
    Text,
    Time,
    TraceId,
    derived_id,
    parse,
    value_and_label,
)
from schemas.errors import FailmineError
from schemas.feedback import Feedback, Rater
from schemas.jsontext import Json

_RATERS: dict[str | None, Rater] = {"model": "judge", "auto_eval": "judge", "app": "user"}


class _Range(Body):
    min: float | None = None
    max: float | None = None


class _Source(Body):
    type: Text = None
    user_id: Text = None
    metadata: dict[str, Json] | None = None


class _Feedback(Body):
    id: Text = None
    run_id: TraceId = None  # a UUID has the size of a trace id
    trace_id: TraceId = None
    key: Text
    score: Number | None = None
    value: RawValue = None
    comment: Comment = None
    feedback_config: _Range | None = None
    feedback_source: _Source | None = None
    created_at: Time = None


def _target(run_id: str | None, trace_id: str | None) -> tuple[str | None, str | None]:
    """The JavaScript client pads a span id with zeros; the Python exporter cuts a run's UUID down to one."""
    if not run_id or run_id == trace_id:
        return trace_id, None
    if run_id.startswith("0" * 16):
        return (None if trace_id and trace_id.startswith("0" * 16) else trace_id), run_id[16:]
    return trace_id or run_id, run_id[:16]


def _create(call: FeedbackRequest) -> FeedbackResponse:
    given = parse(_Feedback, call.body)
    trace_id, span_id = _target(given.run_id, given.trace_id)
    if not (trace_id or span_id):
        raise FailmineError("no target: give run_id or trace_id")
    ends, source = given.feedback_config or _Range(), given.feedback_source or _Source()
    verdict = value_and_label(given.value)
    user = (source.metadata or {}).get("user_id") or source.user_id
    vote_id = given.id or derived_id(given, given.created_at or call.received_at)
    vote = Feedback(
        id=f"langsmith:{vote_id}",
        source="langsmith",
        trace_id=trace_id,
        span_id=span_id,
        name=given.key or "feedback",
        value=verdict.get("value") if given.score is None else given.score,
        label=verdict.get("label"),
        scale=None if ends.min is None or ends.max is None else (ends.min, ends.max),
        comment=given.comment,
        user_id=str(user) if user else None,
        stated_rater=_RATERS.get(source.type),
        timestamp=given.created_at,
        received_at=call.received_at,
    )
    return FeedbackResponse([vote], {**call.body, "id": vote_id})


ENDPOINTS = (
    FeedbackEndpoint("POST", "/feedback", _create),
    FeedbackEndpoint("DELETE", "/feedback/{id}", delete_handler("langsmith")),
)
