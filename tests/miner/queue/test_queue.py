from concurrent.futures import ThreadPoolExecutor

import pytest

from collector.store import files, publisher, queries
from collector.store.state import mark_changed
from miner.queue import case_queue, decisions, review, transcripts
from schemas.errors import FailmineError, NotFoundError
from tests.support.cases import label, pick, refund_case, refund_turns
from tests.support.stored import sql
from tests.support.traffic import ingest, trace_id, turn, vote


def test_a_case_freezes_its_conversation_and_is_published(store):
    case = refund_case(store)
    frozen = transcripts.read_transcript(store, case.case_id)
    assert frozen.turns == queries.conversation(store, queries.find(store, case.trajectory_id))
    assert (len(frozen.turns), frozen.position(case.anchor)) == (3, 1)
    assert frozen.complaint(1).startswith("Wrong order.")
    assert sql(store, "SELECT case_id, conversation_id, status FROM cases") == [(case.case_id, "chat-a", "open")]


def test_a_turn_is_one_case_queued_twice_at_once_or_after_labelling(store):
    ingest(store, *refund_turns())
    chosen = pick(store, "a2")
    with ThreadPoolExecutor(4) as pool:
        added = [
            case
            for cases in pool.map(lambda _: case_queue.enqueue(store, [chosen, chosen]), range(4))
            for case in cases
        ]
    assert len(added) == 1
    label(store, added[0])
    assert case_queue.enqueue(store, [chosen]) == []
    [(case, kept)] = case_queue.labels(store)
    assert (case.case_id, kept.expected_calls[0].name) == (added[0].case_id, "create_refund")


def test_a_conversation_has_one_open_case_and_can_come_back(store):
    case = refund_case(store)
    assert case_queue.enqueue(store, [pick(store, "a3")]) == []
    label(store, case)
    assert [new.trace_id for new in case_queue.enqueue(store, [pick(store, "a3")])] == [trace_id("a3")]


def test_a_conversation_id_is_its_services_own(store):
    ingest(store, turn("x", conversation="1"), service="shop")
    ingest(store, turn("y", conversation="1"), service="bank")
    added = case_queue.enqueue(store, [pick(store, "x"), pick(store, "y")])
    assert [len(transcripts.read_transcript(store, case.case_id).turns) for case in added] == [1, 1]


def test_the_turn_first_queued_does_not_return_after_the_focus_moves(store):
    case = refund_case(store)
    label(store, decisions.move_focus(store, case.case_id, pick(store, "a1").trajectory_id, by="ana", version=1))
    assert case_queue.enqueue(store, [pick(store, "a2"), pick(store, "a1")]) == []


def test_a_label_survives_a_late_root(store):
    *children, root = refund_turns()[1]
    ingest(store, children[2:])
    [case] = case_queue.enqueue(store, [pick(store, "a2")])
    before = label(store, case)[1].text
    ingest(store, [*children[:2], root])
    live = queries.find(store, trace_id("a2"))
    assert (case.conversation_id, live.conversation_id) == (None, "chat-a")
    assert case_queue.enqueue(store, [pick(store, "a2")]) == []
    assert not review.refresh(store, case.case_id)
    seen = review.review(store, case.case_id)
    assert (seen.case.trajectory_id, seen.case.status) == (live.id, "labelled")
    assert review.preview(store, seen, seen.label).text.split("labelled_at")[0] == before.split("labelled_at")[0]


def test_a_label_survives_a_merge_of_two_traces(store):
    asking, _, answering, _ = turn("m", calls=[("lookup_order", {"order_id": "7"}, {"ok": True})])
    asking.parent_span_id = answering.parent_span_id = b""
    answering.trace_id = bytes.fromhex(trace_id("n"))
    ingest(store, [answering])
    [case] = case_queue.enqueue(store, [pick(store, "n")])
    label(store, case)
    ingest(store, [asking])
    merged = queries.find(store, trace_id("m"))
    assert merged.trace_ids == [trace_id("m"), trace_id("n")]
    assert case_queue.enqueue(store, [pick(store, "m")]) == []
    [(kept, _)] = case_queue.labels(store)
    assert (kept.case_id, kept.trajectory_id) == (case.case_id, merged.id)


def test_an_unlabelled_case_takes_in_late_turns_and_votes(store):
    case = refund_case(store)
    assert not review.refresh(store, case.case_id)
    ingest(store, turn("a4", "Thanks", conversation="chat-a", hours_ago=0.5))
    vote(store, trace_id=trace_id("a4"), comment="slow")
    assert review.refresh(store, case.case_id)
    seen = review.review(store, case.case_id)
    assert (len(seen.transcript.turns), len(seen.transcript.feedback), seen.case.version) == (4, 2, 2)


def test_a_case_outlives_its_trajectories(store):
    case = refund_case(store)
    with store.catalog.write() as db:
        files.retire(db, files.live(db, "trajectories"))
        mark_changed(db, "trajectories")
    publisher.publish(store)
    assert queries.find(store, case.trajectory_id) is None
    assert not review.refresh(store, case.case_id)
    first = review.review(store, case.case_id).transcript.turns[0]
    decisions.move_focus(store, case.case_id, first.id, by="ana", version=1)
    decisions.undo(store, case.case_id, by="ana", version=2)
    assert label(store, case)[1].proved.proof == "fails_source"


def test_any_trajectory_can_be_queued_by_hand(store):
    ingest(store, *refund_turns())
    case, new = case_queue.enqueue_by_hand(store, trace_id("a1"), by="ana")
    assert (new, case.origin) == (True, "manual")
    assert case_queue.enqueue_by_hand(store, trace_id("a3"), by="bo") == (case, False)
    with pytest.raises(NotFoundError, match="no trajectory"):
        case_queue.enqueue_by_hand(store, "nothing", by="ana")


def test_entries_are_searched_as_text(store):
    case = refund_case(store)
    [entry] = case_queue.entries(store, "open", search="WRONG 4521")
    assert (entry.case_id, entry.request) == (case.case_id, "Refund order 4521, I am jane@acme.com")
    assert case_queue.entries(store, search="%") == case_queue.entries(store, service="other") == []


def test_a_case_is_found_by_any_of_its_ids(store):
    case = refund_case(store)
    for typed in (case.case_id, f" {case.case_id[:5].upper()}", case.trajectory_id, case.trace_id, "chat-a"):
        assert case_queue.find(store, typed) == case
    assert case_queue.find(store, "%%%%") is None
    label(store, case)
    case_queue.enqueue(store, [pick(store, "a3")])
    with pytest.raises(FailmineError, match="several cases"):
        case_queue.find(store, "chat-a")
