"""An agent that sends one conversation id for everybody."""

from sqlalchemy import update

from collector.admin.status.report import report_status
from collector.store import queries
from collector.store.tables.queue import case_transcripts, cases
from collector.store.transcripts import pack
from miner.queue import case_queue, review, transcripts
from schemas.case import Transcript
from tests.support.cases import label, pick
from tests.support.commands import miner
from tests.support.stored import runs, sql
from tests.support.traffic import ingest, trace_id, turn, vote


def visit(name, user, hours_ago=1.0, conversation="main", **more):
    return turn(
        name, f"Where is the parcel of {name}?", conversation=conversation, user=user, hours_ago=hours_ago, **more
    )


def asked(frozen):
    return [one.user_message.split()[-1].rstrip("?") for one in frozen.turns]


def test_each_user_has_a_conversation_and_a_case_of_their_own(store):
    held = [("Where is the parcel of bob?", "It ships today.")]
    ingest(store, visit("ann", "ann", 4), visit("bob", "bob", 3), visit("ann2", "ann", 2))
    ingest(store, visit("clerk", "clerk", history=held), visit("nobody", None))
    added = case_queue.enqueue(store, [pick(store, name) for name in ("ann2", "bob", "nobody", "ann", "clerk")])
    assert [asked(transcripts.read_transcript(store, case.case_id)) for case in added] == [
        ["ann", "ann2"],
        ["bob", "clerk"],
        ["nobody"],
    ]
    assert case_queue.enqueue_by_hand(store, trace_id("clerk"), by="ana") == (added[1], False)
    assert sql(store, "SELECT conversation_id, turns FROM conversations ORDER BY started_at") == [
        ("main", 2),
        ("main", 2),
        ("main", 1),
    ]
    assert [one.user_id for one in queries.conversation(store, runs(store)[0])] == ["ann", "ann"]
    assert "bob" not in miner("show", trace_id("ann")).stdout
    [service] = report_status(store).services
    [finding] = [found for found in service.findings if found.code == "shared_conversation_id"]
    assert (service.conversations, finding.count, finding.example) == (3, 5, "main")


def test_a_case_made_before_the_id_was_shared_stays_its_users_one_case(store):
    ingest(store, visit("ann", "ann", 3), visit("nobody", None, 2))
    [case] = case_queue.enqueue(store, [pick(store, "ann")])
    ingest(store, visit("bob", "bob"), visit("ann2", "ann"))
    assert [new.trace_id for new in case_queue.enqueue(store, [pick(store, "ann2"), pick(store, "bob")])] == [
        trace_id("bob")
    ]
    assert review.refresh(store, case.case_id)
    assert asked(review.review(store, case.case_id).transcript) == ["ann", "ann2"]


def test_a_strangers_case_with_the_same_key_holds_nobody_back(store):
    ingest(store, visit("ann", "ann", conversation="earlier"), visit("bob", "bob"))
    [case] = case_queue.enqueue(store, [pick(store, "ann")])
    [expired] = transcripts.read_transcript(store, case.case_id).turns
    expired.conversation_id = "main"
    with store.catalog.write() as db:  # as if it had been alone under the id, and had expired since
        db.execute(update(cases).values(conversation_id="main", conversation_key="main"))
        db.execute(update(case_transcripts).values(body=pack(Transcript(turns=[expired]))))
    assert len(case_queue.enqueue(store, [pick(store, "bob"), pick(store, "bob")])) == 1


def test_a_copy_that_holds_strangers_is_shown_and_exported_without_them(store, tmp_path):
    ingest(store, visit("bob", "bob", 3), visit("ann", "ann", 2), visit("cy", "cy"))
    vote(store, trace_id=trace_id("cy"), comment="the parcel of cy is lost")
    [case] = case_queue.enqueue(store, [pick(store, "ann")])
    everyone = runs(store)
    whole = Transcript(turns=everyone, feedback=queries.feedback_on(store, [one.id for one in everyone]))
    with store.catalog.write() as db:
        db.execute(update(case_transcripts).values(body=pack(whole)))
    seen = review.review(store, case.case_id)
    assert (asked(seen.transcript), seen.complaint) == (["ann"], None)
    label(store, case)
    assert miner("export", tmp_path / "repo", "--no-redact").exit_code == 0
    [exported] = [path.read_text() for path in (tmp_path / "repo/support").glob("*.yaml")]
    assert "of ann" in exported and "of bob" not in exported and "of cy" not in exported


def test_users_who_say_the_same_in_one_trace_are_two_runs(store):
    spans = []
    for user in ("ann", "bob"):
        chat, root = turn(user, conversation="main", user=user)
        chat.attributes.extend(pair for pair in root.attributes if pair.key != "gen_ai.operation.name")
        chat.trace_id, chat.parent_span_id = bytes.fromhex(trace_id("batch")), b""
        spans.append(chat)
    ingest(store, spans)
    assert [one.user_id for one in runs(store)] == ["ann", "bob"]
