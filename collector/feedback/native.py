"""failmine's own form of a vote, as `POST /v1/feedback` takes it."""

from datetime import datetime, timedelta
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, model_validator

from collector.feedback.fields import Body, Comment, Number, SpanId, Text, Time, TraceId, derived_id, parse
from schemas.feedback import Feedback, Rater
from schemas.jsontext import Json

TARGETS = ("trace_id", "span_id", "response_id", "conversation_id")

_lowered = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Vote(Body):
    """What a vote has besides its verdict, in a request and in a file alike."""

    model_config = ConfigDict(extra="forbid")

    id: Text = None
    trace_id: TraceId = None
    span_id: SpanId = None
    response_id: Text = None
    conversation_id: Text = None
    service: Text = None
    name: Text = None
    score: Number | None = None
    scale: tuple[float, float] | None = None
    comment: Comment = None
    user_id: Text = None
    rater: Annotated[Rater | None, _lowered] = None
    timestamp: Time = None
    rating: Text = None

    @property
    def retracts(self) -> bool:
        return bool(self.id) and "rating" in self.model_fields_set and self.rating is None and self.score is None

    @model_validator(mode="after")
    def _has_a_target_and_fits_its_scale(self) -> Self:
        if not (self.retracts or self.trace_id or self.span_id or self.response_id or self.conversation_id):
            raise ValueError(f"no target: give one of {', '.join(TARGETS)}")
        if self.scale:
            low, high = self.scale
            if low >= high:
                raise ValueError("scale: must be [min, max], with min below max")
            if self.score is not None and not low <= self.score <= high:
                raise ValueError(f"score: {self.score:g} is outside the scale [{low:g}, {high:g}]")
        return self

    def as_feedback(self, source: str, received_at: datetime) -> Feedback:
        stated = {
            "trace_id": self.trace_id,
            "span_id": self.span_id,
            "response_id": self.response_id,
            "conversation_id": self.conversation_id,
            "service": self.service,
            "name": self.name or "user_feedback",
            "value": self.score,
            "label": self.rating,
            "scale": self.scale,
            "comment": self.comment,
            "user_id": self.user_id,
            "stated_rater": self.rater or "user",
            "timestamp": self.timestamp,
        }
        # With no time of its own, the same vote again may be a change of mind and back, not a resend.
        vote_id = self.id or derived_id(stated, self.timestamp or received_at)
        known = {"id": vote_id, "source": source, "retracted": self.retracts}
        return Feedback.model_validate({**stated, **known, "received_at": received_at})


class PostedVote(Vote):
    rating: Annotated[Literal["positive", "negative"] | None, _lowered] = None

    @model_validator(mode="after")
    def _has_a_verdict(self) -> Self:
        if self.rating is None and self.score is None and not self.retracts:
            raise ValueError('rating: give "positive" or "negative", or a score; to retract, give the id and null')
        return self


def read_votes(document: Json, received_at: datetime) -> list[Feedback]:
    """One object or an array. A microsecond between votes keeps their order, which decides the one that stands."""
    if not isinstance(document, list):
        return [parse(PostedVote, document).as_feedback("api", received_at)]
    first = received_at - timedelta(microseconds=len(document))
    return [
        parse(PostedVote, item, f"[{index}] ").as_feedback("api", first + timedelta(microseconds=index + 1))
        for index, item in enumerate(document)
    ]
