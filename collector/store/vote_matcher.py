"""Which turn a vote is about."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from schemas.feedback import Feedback


class MatchedTurn(NamedTuple):
    id: str
    service: str
    conversation_id: str | None
    user_id: str | None
    started: float  # seconds since the epoch
    conversation_key: str | None  # where it was found by its conversation id


# For each of a vote's target fields, the turns that have each value, in start order.
Candidates: TypeAlias = Mapping[str, Mapping[str, Sequence[MatchedTurn]]]


class VoteMatcher:
    def __init__(self, candidates: Candidates) -> None:
        self._candidates = candidates
        # By conversation id, service and user, with None for any: the conversations, in start order.
        self._conversations: dict[tuple[str | None, ...], dict[tuple[str, str | None], list[MatchedTurn]]] = (
            defaultdict(dict)
        )
        for conversation_id, turns in candidates["conversation_id"].items():
            whole = self._conversations[conversation_id, None, None]
            for turn in turns:
                key = (turn.service, turn.conversation_key)
                whole.setdefault(key, []).append(turn)
                for service, user in product((turn.service, None), (turn.user_id, None)):
                    self._conversations[conversation_id, service, user][key] = whole[key]

    def match(self, vote: Feedback) -> MatchedTurn | None:
        def having(field: str) -> list[MatchedTurn]:
            turns = self._candidates[field].get(getattr(vote, field), ())
            narrows = vote.service and field == "response_id"  # trace and span ids cannot clash
            return [turn for turn in turns if not narrows or turn.service == vote.service]

        in_trace, with_span, answered = having("trace_id"), having("span_id"), having("response_id")
        # The response comes first: an event emitted in a feedback handler carries that request's trace.
        choices = (
            [turn for turn in answered if turn in in_trace],
            answered,
            [turn for turn in with_span if turn in in_trace],
            in_trace,
            with_span,
        )
        turns = next(filter(None, (_in_one_service(vote, turns) for turns in choices)), None)
        turns = turns or self._conversation(vote)
        return _latest_before(vote, turns) if turns else None

    def _conversation(self, vote: Feedback) -> Sequence[MatchedTurn]:
        """Of several conversations with the vote's id: its user's, or with no user the only one that had begun."""
        named = iter(self._conversations.get((vote.conversation_id, vote.service, None), {}).values())
        first, second = next(named, []), next(named, None)
        if second is None:
            return first
        if vote.user_id:
            own = self._conversations.get((vote.conversation_id, vote.service, vote.user_id), {})
            return next(iter(own.values())) if len(own) == 1 else ()
        moment = (vote.plausible_timestamp or vote.received_at).timestamp()
        return first if first[0].started <= moment < second[0].started else ()


def _in_one_service(vote: Feedback, turns: Sequence[MatchedTurn]) -> Sequence[MatchedTurn]:
    """No turns where the target could be in either of two services."""
    if len({turn.service for turn in turns}) > 1 and not vote.trace_id:
        turns = [turn for turn in turns if vote.user_id and turn.user_id == vote.user_id]
        if len({turn.service for turn in turns}) > 1:
            return ()
    return turns


def _latest_before(vote: Feedback, turns: Sequence[MatchedTurn]) -> MatchedTurn:
    # A timestamp in the future, or before every turn, is likely in the wrong zone. Its vote's arrival says more.
    for moment in (vote.plausible_timestamp, vote.received_at, vote.timestamp):
        if moment and (begun := bisect_right(turns, moment.timestamp(), key=lambda turn: turn.started)):
            return turns[begun - 1]
    return turns[0]
