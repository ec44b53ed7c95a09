"""MLflow's assessments."""

from collector.feedback.endpoint import FeedbackEndpoint, FeedbackRequest, FeedbackResponse, delete_handler, retraction
from collector.feedback.fields import (
    Body,
    Comment,
    RawValue,
    SpanId,
    Text,
    Time,
    TraceId,
    derived_id,
    parse,
    value_and_label,
)
from schemas.feedback import Feedback, Rater

_PATH = "/api/3.0/mlflow/traces/{trace_id}/assessments"
_RATERS: dict[str | None, Rater] = {"HUMAN": "user", "LLM_JUDGE": "judge", "AI_JUDGE": "judge"}  # CODE is the default


class _Path(Body):
    trace_id: TraceId


class _Source(Body):
    source_type: Text = None
    source_id: Text = None


class _Value(Body):
    value: RawValue = None


class _Assessment(Body):
    assessment_name: Text
    span_id: SpanId = None
    source: _Source = _Source()
    feedback: _Value | None = None
    expectation: _Value = _Value()
    rationale: Comment = None
    overrides: Text = None
    create_time: Time = None


class _Request(Body):
    assessment: _Assessment


def _create(call: FeedbackRequest) -> FeedbackResponse:
    trace_id, given = parse(_Path, dict(call.path)).trace_id, parse(_Request, call.body).assessment
    vote_id = f"a-{derived_id(trace_id, given, given.create_time or call.received_at)}"
    vote = Feedback(
        id=f"mlflow:{vote_id}",
        source="mlflow",
        trace_id=trace_id,
        span_id=given.span_id,
        name=given.assessment_name or "feedback",
        comment=given.rationale,
        user_id=None if given.source.source_id == "default" else given.source.source_id,
        # An expectation says what the answer should be, and is no one's complaint.
        stated_rater=_RATERS.get(given.source.source_type) if given.feedback else "judge",
        timestamp=given.create_time,
        received_at=call.received_at,
        **(value_and_label(given.feedback.value) if given.feedback else {"value": given.expectation.value}),
    )
    overridden = [retraction("mlflow", given.overrides, call.received_at)] if given.overrides else []
    return FeedbackResponse([*overridden, vote], {"assessment": {**call.body["assessment"], "assessment_id": vote_id}})


ENDPOINTS = (
    FeedbackEndpoint("POST", _PATH, _create),
    FeedbackEndpoint("DELETE", _PATH + "/{id}", delete_handler("mlflow")),
)
