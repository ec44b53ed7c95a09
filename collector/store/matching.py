"""Which turn a vote is about."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from schemas.feedback import Feedback


class Turn(NamedTuple):
    id: str
    service: str
    conversation_id: str | None
    user_id: str | None
    started: float  # seconds since the epoch


# For each of a vote's target fields, the turns that have each value, in start order.
Candidates: TypeAlias = Mapping[str, Mapping[str, Sequence[Turn]]]


def match(vote: Feedback, candidates: Candidates) -> Turn | None:
    def having(field: str) -> list[Turn]:
        turns = candidates[field].get(getattr(vote, field), ())
        narrows = vote.service and field in ("conversation_id", "response_id")  # trace and span ids cannot clash
        return [turn for turn in turns if not narrows or turn.service == vote.service]

    in_trace, with_span, answered = having("trace_id"), having("span_id"), having("response_id")
    # The response comes first: an event emitted in a feedback handler carries that request's trace.
    choices = (
        [turn for turn in answered if turn in in_trace],
        answered,
        [turn for turn in with_span if turn in in_trace],
        in_trace,
        with_span,
        having("conversation_id"),
    )
    return next(filter(None, (_latest_before(vote, turns) for turns in choices)), None)


def _latest_before(vote: Feedback, turns: Sequence[Turn]) -> Turn | None:
    """None also where the target could be in either of two services."""
    if len({turn.service for turn in turns}) > 1 and not vote.trace_id:
        turns = [turn for turn in turns if vote.user_id and turn.user_id == vote.user_id]
        if len({turn.service for turn in turns}) > 1:
            return None
    if not turns:
        return None
    # A timestamp in the future, or before every turn, is likely in the wrong zone. Its vote's arrival says more.
    moments = (moment.timestamp() for moment in (vote.plausible_timestamp, vote.received_at, vote.timestamp) if moment)
    return next((turn for moment in moments for turn in reversed(turns) if turn.started <= moment), turns[0])
