import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from collector.common.configuration import load_settings
from collector.store import Store
from collector.store.tables.feedback import feedback
from miner.mining import backlog
from miner.queue import case_queue
from schemas.case import Pick
from schemas.feedback import Feedback
from schemas.selection import Selection
from tests.support.stored import runs, sql
from tests.support.traffic import ingest, trace_id, turn, vote

FIRST, SECOND = turn("a", conversation="c", hours_ago=3), turn("b", conversation="c", user="u1", hours_ago=1)
B = {"trace_id": trace_id("b")}


def verdicts(store):
    return [run.user_feedback for run in runs(store)]


def ago(hours):
    return datetime.now(UTC) - timedelta(hours=hours)


ON_CONVERSATION = {"trace_id": None, "conversation_id": "c"}
SPANS = [{"span_id": span.span_id.hex()} for span in SECOND]
V_THEN = {"id": "v", "timestamp": ago(0.2)}


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({"trace_id": trace_id("a")}, ["negative", None]),
        ({"span_id": FIRST[0].span_id.hex()}, ["negative", None]),
        ({"span_id": FIRST[-1].span_id.hex(), "trace_id": trace_id("a")}, ["negative", None]),
        ({"response_id": "resp-a", **B}, ["negative", None]),
        ({"conversation_id": "c"}, [None, "negative"]),
        ({"conversation_id": "c", "timestamp": ago(2)}, ["negative", None]),
        ({"conversation_id": "c", "service": "another"}, [None, None]),
    ],
)
def test_a_vote_finds_its_turn_whichever_comes_first(store, target, expected, early):
    if early:
        vote(store, **target)
        assert sql(store, "SELECT trajectory_id, polarity FROM feedback") == [(None, "negative")]
    ingest(store, FIRST)
    ingest(store, SECOND)
    if not early:
        vote(store, **target)
    assert verdicts(store) == expected


def test_a_conversation_id_in_two_services_needs_a_service_or_a_user(store):
    ingest(store, FIRST, service="one")
    ingest(store, SECOND, service="two")
    vote(store, conversation_id="c")
    assert verdicts(store) == [None, None]
    vote(store, conversation_id="c", service="one")
    vote(store, "positive", conversation_id="c", user_id="u1")
    assert verdicts(store) == ["negative", "positive"]


@pytest.mark.parametrize(
    ("votes", "expected"),
    [
        ([("negative", {"user_id": "x"}), ("positive", {"user_id": "x"})], "positive"),
        ([("negative", {"user_id": "x"}), ("positive", {"user_id": "y"})], "negative"),
        ([("negative", {"name": "tone"}), ("positive", {})], "negative"),
        ([("positive", {"timestamp": ago(0.1)}), ("negative", {"timestamp": ago(0.2)})], "positive"),
        (
            [("positive", {"id": "v", "timestamp": ago(0.1)}), ("negative", {"id": "v", "timestamp": ago(0.2)})],
            "positive",
        ),
        ([("negative", {"id": "v"}), (None, {"id": "v", "trace_id": None})], None),
        ([("negative", {"id": "v"}), (None, {"id": "v"}), ("negative", {"id": "v"})], "negative"),
        ([("negative", {}), ("a remark", {})], "negative"),
        ([("negative", {"stated_rater": "judge"})], None),
        # One user, however the turn is named.
        ([("negative", {"user_id": "x"}), ("positive", {"user_id": "x", **ON_CONVERSATION})], "positive"),
        ([("negative", {"user_id": "x", "response_id": "resp-b"}), ("positive", {"user_id": "x"})], "positive"),
        ([("negative", {"user_id": "x"}), ("positive", {"user_id": "x", "response_id": "resp-b"})], "positive"),
        ([("negative", {"user_id": "x", **SPANS[0]}), ("positive", {"user_id": "x", **SPANS[1]})], "negative"),
        # Nobody is named.
        ([("negative", ON_CONVERSATION), ("positive", ON_CONVERSATION)], "positive"),
        ([("negative", {}), ("positive", ON_CONVERSATION)], "negative"),
        ([("negative", {}), ("positive", {"source": "langfuse"})], "negative"),
        ([("negative", {"user_id": "x"}), ("positive", {})], "negative"),
        ([("negative", {"id": "v", "user_id": "x"}), ("positive", {"id": "v", "user_id": "y"})], "negative"),
        # A clock that is ahead.
        ([("positive", {"timestamp": ago(-24)}), ("negative", {})], "negative"),
        (
            [("positive", {"id": "v", "timestamp": ago(-24)}), ("negative", {"id": "v", "timestamp": ago(0)})],
            "negative",
        ),
        # Retractions.
        ([("negative", {}), ("negative", {"id": "v"}), (None, {"id": "v"})], None),
        ([("negative", {}), ("a remark", {"id": "v"}), (None, {"id": "v"})], "negative"),
        ([("positive", {"id": "v"}), ("negative", {}), (None, {"id": "v", "timestamp": ago(-0.07)})], "negative"),
        ([("negative", V_THEN), (None, {"id": "v", "timestamp": ago(0.1)}), ("negative", V_THEN)], None),
    ],
)
def test_which_votes_stand(store, votes, expected):
    ingest(store, SECOND)
    for rating, fields in votes:
        vote(store, rating, **B | fields)
    assert verdicts(store) == [expected]
    assert sql(store, "SELECT user_feedback FROM conversations") == [(expected,)]


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize(("user", "hours_ahead"), [(None, None), ("u1", 0), (None, 9), ("u1", -9)])
def test_a_vote_on_a_later_turn_leaves_the_complaint(store, user, hours_ahead, early):
    turns = turn("a", conversation="c", user=user, hours_ago=3), turn("b", conversation="c", user=user)
    if not early:
        ingest(store, *turns)
    for rating, hours in (("negative", 2), ("positive", 0.5)):
        stamp = None if hours_ahead is None else ago(hours - hours_ahead)
        vote(store, rating, conversation_id="c", user_id=user, received_at=ago(hours), timestamp=stamp)
    if early:
        ingest(store, *turns)
    assert verdicts(store) == ["negative", "positive"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"user_id": "ana"}, ["negative", None]),
        ({"user_id": "cy"}, [None, None]),
        ({}, [None, None]),
        ({"timestamp": ago(2)}, ["negative", None]),
    ],
)
def test_a_vote_on_an_id_that_users_share_never_goes_to_a_stranger(store, fields, expected):
    ingest(store, turn("a", conversation="c", user="ana", hours_ago=3))
    vote(store, conversation_id="c", **fields)
    ingest(store, turn("b", conversation="c", user="ben"))
    vote(store, "positive", conversation_id="c")
    assert verdicts(store) == expected
    assert sql(store, "SELECT count(*) FROM feedback WHERE standing") == [(2,)]


def test_an_id_used_again_on_another_target_is_another_vote(store):
    ingest(store, FIRST, SECOND)
    vote(store, id="1", trace_id=trace_id("a"))
    for rating in ("negative", "positive"):
        vote(store, rating, id="1", **B)
    assert verdicts(store) == ["negative", "positive"]
    vote(store, None, id="1", **B)
    assert verdicts(store) == ["negative", None]


def test_a_damaged_row_holds_up_no_other_vote(store):
    vote(store, id="damaged", trace_id=trace_id("a"))
    with store.catalog.write() as db:
        db.execute(feedback.update().values(vote='{"id": '))
    ingest(store, FIRST, SECOND)
    vote(store, **B)
    assert verdicts(store) == [None, "negative"]


@pytest.mark.slow
def test_votes_and_samples_of_the_first_format_get_the_present_rules(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / "released" / "0001.tar.xz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    with Store(load_settings()) as store, store.catalog.read() as db:
        rows = db.execute(feedback.select()).all()
        assert rows and all(row.received_at == Feedback.model_validate_json(row.vote).received_at for row in rows)
        assert all(row.stale for row in rows)
        (window,) = backlog.sampled_before(store, Selection())
        assert window.since < min(case.created_at for case in case_queue.cases(store))


def test_the_same_vote_again_changes_nothing(store):
    vote(store, id="v", **B)
    before = sql(store, "FROM feedback")
    vote(store, id="v", **B)
    assert sql(store, "FROM feedback") == before


def test_ids_too_long_for_an_index_still_tell_votes_and_cases_apart(store):
    long = "".join(trace_id(str(n)) for n in range(200))
    ingest(store, turn("a", conversation=long + "a", hours_ago=2), turn("b", conversation=long + "b"))
    for end, rating in (("a", "positive"), ("b", "positive"), ("b", "negative")):
        vote(store, rating, id=long + end, conversation_id=long + end)
    assert verdicts(store) == ["positive", "negative"]
    picks = [Pick(service="support", trajectory_id=run.id, reason="wrong") for run in runs(store)]
    assert [case.conversation_id for case in case_queue.enqueue(store, picks)] == [long + "a", long + "b"]
    assert case_queue.enqueue(store, picks) == []
