"""Phoenix's annotations on spans, traces and sessions, and its notes."""

from datetime import datetime
from typing import Self

from pydantic import model_validator

from collector.feedback.endpoint import FeedbackEndpoint, FeedbackRequest, FeedbackResponse
from collector.feedback.fields import Body, Comment, Number, SpanId, Text, TraceId, derived_id, parse
from collector.feedback.from_otlp import annotator_rater
from schemas.feedback import Feedback

_VERSION_WITH_SESSIONS = "12.0.0"  # the client asks before it annotates a session


class _Targeted(Body):
    span_id: SpanId = None
    trace_id: TraceId = None
    session_id: Text = None

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if not (self.span_id or self.trace_id or self.session_id):
            raise ValueError("no target: give span_id, trace_id or session_id")
        return self

    def about(self, received_at: datetime, *key: str | None) -> Feedback:
        return Feedback(
            id=derived_id("phoenix", self.span_id, self.trace_id, self.session_id, *key),
            source="phoenix",
            span_id=self.span_id,
            trace_id=self.trace_id,
            conversation_id=self.session_id,
            received_at=received_at,
        )


class _Result(Body):
    label: Text = None
    score: Number | None = None
    explanation: Comment = None


class _Annotation(_Targeted):
    name: Text
    annotator_kind: Text = None
    identifier: Text = None
    result: _Result

    def as_feedback(self, received_at: datetime) -> Feedback:
        stated = {
            "name": self.name or "annotation",
            "value": self.result.score,
            "label": self.result.label,
            "comment": self.result.explanation,
            "user_id": self.identifier,  # what tells one person's vote from another's
            "stated_rater": annotator_rater(self.annotator_kind),
        }
        # On a session, the same annotation again may be about a later turn, so it must not replace by its id.
        occasion = () if self.span_id or self.trace_id else (received_at.isoformat(),)
        return self.about(received_at, self.name, self.identifier, *occasion).model_copy(update=stated)


class _Annotations(Body):
    data: list[_Annotation]


class _Note(_Targeted):
    note: Comment


class _Noted(Body):
    data: _Note


def _annotate(call: FeedbackRequest) -> FeedbackResponse:
    votes = [annotation.as_feedback(call.received_at) for annotation in parse(_Annotations, call.body).data]
    return FeedbackResponse(votes, {"data": [{"id": vote.id} for vote in votes]})


def _note(call: FeedbackRequest) -> FeedbackResponse:
    note = parse(_Noted, call.body).data
    vote = note.about(call.received_at, note.note).model_copy(update={"name": "note", "comment": note.note})
    return FeedbackResponse([vote], {"data": {"id": vote.id}})


ENDPOINTS = (
    *(FeedbackEndpoint("POST", f"/v1/{level}_annotations", _annotate) for level in ("span", "trace", "session")),
    *(FeedbackEndpoint("POST", f"/v1/{level}_notes", _note) for level in ("span", "trace", "session")),
    FeedbackEndpoint("GET", "/arize_phoenix_version", lambda call: FeedbackResponse([], _VERSION_WITH_SESSIONS)),
)
