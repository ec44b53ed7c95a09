import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import count, pairwise

import pytest

from collector.store import conversations
from schemas.trajectory import Message, ToolCall, Trajectory

_numbers = count(1)


def turn(user, ask=None, say=None, after=(), conversation="everyone", **more) -> Trajectory:
    """A turn that starts later than all before it, and whose history holds the turns in `after`."""
    number = next(_numbers)
    history = [
        Message(role=role, content=content)
        for earlier in after
        for role, content in (("user", earlier.user_message), ("assistant", earlier.final_response))
    ]
    return Trajectory(
        id=f"{number:032x}-{number:016x}",
        trace_ids=[f"{number:032x}"],
        conversation_id=conversation,
        user_id=user,
        started_at=datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=number),
        user_message=ask or f"Where is parcel {number}?",
        final_response=say or "It is on its way.",
        **{"service": "shop", "history": history} | more,
    )


def assert_grouped(*expected: list[Trajectory]) -> None:
    found = defaultdict(set)
    for id_, key in conversations.group(one for turns in expected for one in turns).items():
        found[key].add(id_)
    assert sorted(map(sorted, found.values())) == sorted(sorted(one.id for one in turns) for turns in expected)


def test_ordinary_conversations_are_keyed_by_their_ids():
    own = [turn("ann", conversation="c1"), turn(None, conversation="c1"), turn("guest", conversation="c1")]
    elsewhere, alone = turn("bob", conversation="c1", service="bank"), turn("ann", conversation=None)
    nameless = [turn(None, conversation="c2") for _ in range(6)]
    keys = conversations.group([*own, elsewhere, alone, *nameless])
    assert keys == {one.id: one.conversation_id or one.id for one in [*own, elsewhere, alone, *nameless]}
    assert conversations.group([]) == {}


def test_users_who_share_an_id_have_a_conversation_each_keyed_by_its_first_turn():
    ann, bob, again, nobody = turn("ann"), turn("bob"), turn("ann"), turn(None)
    keys = conversations.group([again, bob, nobody, ann])
    assert keys == {ann.id: ann.id, again.id: ann.id, bob.id: bob.id, nobody.id: nobody.id}


def test_a_hand_over_is_one_conversation_and_keeps_its_id():
    first = turn("ann", ' Is "größe" \\ 42\x00 in stock?\n', "Ja.\u2028👍 ")
    second = turn("bob", after=[first])
    call = ToolCall(id="1", name="track", args=[{"role": "user", "content": "?"}])
    second.history[1:1] = [Message(role="assistant", content="Looking.", tool_calls=[call]), Message(role="tool")]
    assert set(conversations.group([first, second, turn("bob", history=None)]).values()) == {"everyone"}
    assert_grouped([first, second], [turn("cy")])


def test_turns_with_no_user_go_where_histories_put_them():
    before = turn(None)
    signed_in = turn("ann", after=[before])
    assert_grouped([before, signed_in, turn(None, after=[signed_in])], [turn("bob")], [turn(None)], [turn(None)])


@pytest.mark.parametrize("ask", ["Hi", "I would like some help with my order"])
def test_a_common_opening_joins_nobody(ask):
    ann, bob = turn("ann", ask, "How can I help?"), turn("bob", ask, "How can I help?")
    assert_grouped([ann, turn("ann", after=[ann])], [bob, turn("bob", after=[bob])], [turn("cy", after=[ann])])


def test_an_opening_that_was_traced_only_once_joins_nobody():
    greeting = turn("ann", "Hi", "How can I help?")
    assert_grouped([greeting], [turn("bob", after=[greeting])])
    cached = turn("ann", "What are your opening hours?", "Nine to five.")
    assert_grouped([cached], *([turn(user, after=[cached])] for user in "bcde"))


def test_a_history_cannot_hold_a_later_turn():
    early = turn("ann", after=[turn("ann", "Do you ship to Norway?")])
    assert_grouped([early], [turn("bob", "Do you ship to Norway?")])


def test_someone_who_takes_over_from_two_users_does_not_join_them():
    ann, bob = turn("ann"), turn("bob")
    for_ann = turn("clerk", after=[ann])
    assert_grouped([ann, for_ann, turn("clerk", after=[for_ann])], [bob, turn("clerk", after=[bob])])


@pytest.mark.parametrize("placeholder", ["default", "Default_Session", "0", "00000000-0000-0000-0000-000000000000"])
def test_a_placeholder_joins_no_turns_of_nobodys(placeholder):
    first, other, named = (turn(user, conversation=placeholder) for user in (None, None, "ann"))
    assert_grouped([first, turn(None, after=[first], conversation=placeholder)], [other], [named])


def test_any_id_is_shared_if_many_turns_of_nobodys_start_afresh():
    openings = [turn(None) for _ in range(conversations.MANY_TURNS // 2)]
    assert_grouped(*([first, turn(None, after=[first])] for first in openings))


def test_a_long_conversation_with_no_user_stays_whole():
    turns = [turn(None), turn(None)]
    for _ in range(conversations.MANY_TURNS):
        turns.append(turn(None, "yes", after=turns[-2:]))
    assert_grouped(turns)
    assert_grouped([turn(None, missing=["history"]) for _ in turns])


def test_chains_and_merges_of_any_shape_are_followed():
    chance, threads = random.Random(1), []
    for size in (1, 2, 30, 300):
        turns = []
        for _ in range(size):  # a turn may hold none, until the last holds all that nothing else does
            turns.append(turn(None, after=turns[-1:] if chance.random() < 0.9 else ()))
        ends = [one for one, following in pairwise([*turns, turn(None)]) if not following.history]
        threads.append([*turns, turn(None, after=ends)])
    assert_grouped(*threads)
