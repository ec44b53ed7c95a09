"""What an erasure takes, what it refuses afterwards, and whom it leaves alone."""

import time
from datetime import UTC, datetime, timedelta

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from sqlalchemy import func, select, update

from collector.admin.erase import ErasureTarget, erase, plan
from collector.admin.status import report
from collector.importers.otlp import key_values
from collector.maintenance import upkeep
from collector.maintenance.erasure.owners import prune
from collector.receiver.receiver import Receiver
from collector.store import quarantine, tombstones
from collector.store.tables.erasure import owners
from collector.store.tables.feedback import feedback
from collector.store.tables.queue import case_transcripts
from collector.store.transcripts import pack
from collector.worker.pipeline import Pipeline
from miner.queue import case_queue
from schemas.case import Transcript
from tests.support.cases import label, pick
from tests.support.commands import collector
from tests.support.stored import holders, reopened, runs, sql
from tests.support.traffic import SECOND, ingest, request, span, trace_id, turn, vote

pytestmark = pytest.mark.slow

SECRET, OTHER = "the violet walrus", "a question of my own"


def erase_now(store, **subject):
    erasure = plan(store, ErasureTarget(**subject))
    erase(store, erasure)
    return erasure


def left(store):
    return {run.trace_ids[0] for run in runs(store)}


def traces(*names):
    return set(map(trace_id, names))


def comments(store):
    return {comment for (comment,) in sql(store, "SELECT comment FROM feedback")}


def handler(name, attributes):
    """A trace with no agent's work in it."""
    return [span(trace_id(name), 0, attributes, time.time_ns() - 60 * SECOND)]


def under_a_gateway(spans, attributes):
    gateway = span(spans[0].trace_id.hex(), "gateway", attributes, spans[-1].start_time_unix_nano)
    spans[-1].parent_span_id = gateway.span_id
    return [*spans, gateway]


def expire(store, **retention):
    with reopened(store, retention=retention) as limited:
        upkeep.run(limited)


def test_what_is_stored_goes_whatever_its_clock_says(store):
    ingest(store, turn("a", SECRET, user="ann", hours_ago=-5), turn("b", user="bo"))
    vote(store, trace_id=trace_id("b"), user_id="ann", comment=SECRET, timestamp=datetime.now(UTC) + timedelta(days=9))
    erasure = plan(store, ErasureTarget(user="ann"))
    ingest(store, under_a_gateway(turn("while asking", SECRET, hours_ago=-5), {"baggage": "userId=ann"}))
    erase(store, erasure)
    assert left(store) == traces("b")
    assert holders(store, SECRET) == []


def test_a_damaged_vote_stops_no_erasure_and_goes_if_it_is_the_subject_s(store):
    ingest(store, turn("a", user="ann"), turn("b", user="bo"))
    vote(store, id="by ann", trace_id=trace_id("b"), user_id="ann", comment=SECRET)
    vote(store, id="on ann", trace_id=trace_id("a"), comment=SECRET)
    vote(store, id="by bo", trace_id=trace_id("b"), user_id="bo", comment=OTHER)
    with store.catalog.write() as db:
        db.execute(update(feedback).values(vote=feedback.c.vote + "}"))
    assert erase_now(store, user="ann").counts["votes"] == 2
    with store.catalog.read() as db:
        assert list(db.scalars(select(feedback.c.id))) == ["by bo"]
    assert (left(store), holders(store, SECRET)) == (traces("b"), [])


def send_in_every_place(store):
    event = turn("event", SECRET)
    event[0].events.add(name="login").attributes.add(key="enduser.id").value.int_value = 42
    logs = ExportLogsServiceRequest()
    record = logs.resource_logs.add().scope_logs.add().log_records.add(trace_id=bytes.fromhex(trace_id("log")))
    record.event_name, record.time_unix_nano = "gen_ai.note", time.time_ns() - 60 * SECOND
    record.body.string_value = f'{{"user": {{"id": 42}}, "note": "{SECRET}"}}'
    Receiver(store).export("logs", logs)
    Receiver(store).export("traces", request(handler("resource", {"note": SECRET}), **{"app.user_id": "42"}))
    together = [
        *event,
        *under_a_gateway(turn("nested", SECRET), {"metadata": {"auth": {"customer": {"id": "42"}}}}),
        *under_a_gateway(turn("baggage", SECRET), {"http.request.header.baggage": "tier=gold,user.id=42"}),
        *under_a_gateway(turn("alias", SECRET, user="internal"), {"enduser.id": "42"}),
        *turn("argument", SECRET, calls=[("profile", {"user_id": 42}, "found")]),
        *handler("cut short", {"metadata": f'{{"note": "{SECRET}", "userId": "42", "pl'}),
        *handler("url", {"url.path": "/users/42/orders", "note": SECRET}),
    ]
    Receiver(store).export("traces", request(together))
    large = under_a_gateway(turn("set aside", SECRET, calls=[("look", {}, "")] * 5), {"user.id": "42"})
    Receiver(store).export("traces", request(large))


@pytest.mark.parametrize("late", [False, True])
def test_the_id_is_found_in_any_field_that_holds_a_user_s_and_in_no_other(store, late):
    numbers = {"gen_ai.usage.input_tokens": 42, "thread.id": 42, "session.id": "42", "user.age": 42, "account.id": 42}
    with reopened(store, worker={"max_trace_spans": 10}) as store:
        if late:
            erase_now(store, user="42")
        send_in_every_place(store)
        Receiver(store).export("traces", request(under_a_gateway(turn("numbers", "User: 42"), numbers)))
        Receiver(store).export("traces", request(turn("clerk", calls=[("profile", {"user_id": 42}, "")], user="bo")))
        Receiver(store).export("traces", request(handler("counts", {"tokens": {"user": 42}, "note": OTHER})))
        if late:
            Pipeline(store).drain()
            assert sql(store, "SELECT count(*) FROM trajectories") == [(2,)]
        else:
            assert erase_now(store, user="42").scope.mentioned_in == traces("clerk")
        assert left(store) == traces("numbers", "clerk")
        assert holders(store, SECRET) == []
        assert holders(store, OTHER)


def test_an_unusual_id_is_found_under_any_name(store):
    ingest(store, handler("a", {"cache.key": "cart:ann@example.org", "note": SECRET}), turn("b"))
    ingest(store, handler("c", {"cache.key": "cart:joann@example.org", "note": OTHER}))
    erase_now(store, user="ann@example.org")
    assert (holders(store, SECRET), left(store)) == ([], traces("b"))
    assert holders(store, OTHER)


def test_late_children_votes_and_linked_traces_are_dropped_and_counted(store):
    spans = turn("a", SECRET, calls=[("note", {}, SECRET)], user="ann", conversation="c")
    ingest(store, spans[1:])
    erase_now(store, user="ann")
    linked = [span(trace_id("thanks"), 0, {"note": SECRET}, time.time_ns())]
    linked[0].links.add(trace_id=spans[0].trace_id)
    ingest(store, spans[:1] + linked + turn("nameless", SECRET, conversation="c"))
    vote(store, span_id=spans[-1].span_id.hex(), comment=SECRET)
    vote(store, conversation_id="c", comment=SECRET)
    vote(store, conversation_id="d", user_id="ann", comment=SECRET, timestamp=datetime.now(UTC) - timedelta(hours=1))
    assert holders(store, SECRET) == []
    (finding,) = (f for f in report.report_status(store).findings if f.code == "erased_refused")
    assert finding.count == 6


def test_a_late_turn_takes_the_rest_of_its_conversation_but_not_the_user_s_return(store):
    ingest(store, turn("nameless", SECRET, conversation="c", hours_ago=2))
    erase_now(store, user="ann")
    ingest(store, turn("back", user="ann", conversation="c", hours_ago=0))
    ingest(store, turn("late", user="ann", conversation="c"))
    assert left(store) == traces("back")


@pytest.mark.parametrize("named_in", ["user.id", "app.customerId"])
@pytest.mark.parametrize("expired", [["raw_days"], ["trajectory_days"], ["raw_days", "trajectory_days"]])
def test_a_nameless_turn_goes_after_what_tied_it_to_the_user_has_expired(store, expired, named_in):
    first = under_a_gateway(turn("first", SECRET, conversation="c", hours_ago=72), {named_in: "ann"})
    ingest(store, first + turn("second", SECRET, conversation="c") + turn("other", conversation="d"))
    expire(store, **{name: {"raw_days": 1e-9, "trajectory_days": 1}[name] for name in expired})
    erase_now(store, user="ann")
    assert left(store) == traces("other")
    assert holders(store, SECRET) == []


def test_a_set_aside_trace_ties_its_conversation_to_the_user(store):
    with reopened(store, worker={"max_trace_spans": 3}) as store:
        large = turn("large", calls=[("look", {}, "")], user="ann", conversation="c")
        ingest(store, large + turn("second", SECRET, conversation="c"))
        assert left(store) == traces("second")
        erase_now(store, user="ann")
        assert holders(store, SECRET) == []


def test_what_retention_noted_is_kept_only_while_its_conversation_is(store):
    old = [s for name in "cd" for s in turn(name, user=name, conversation=name, hours_ago=72)]
    ingest(store, old)
    expire(store, raw_days=1e-9, trajectory_days=1)
    ingest(store, turn("goes on", SECRET, conversation="c", hours_ago=0))
    prune(store, datetime.now(UTC) + timedelta(days=40))
    with store.catalog.read() as db:
        assert db.scalar(select(func.count()).select_from(owners)) == 1
    erase_now(store, user="c")
    assert holders(store, SECRET) == []


def test_a_trace_takes_the_turns_after_its_earliest(store):
    first, third = turn("t", SECRET, conversation="c", hours_ago=4), turn("v", conversation="c", hours_ago=1)
    for each in third:
        each.trace_id = first[0].trace_id
    ingest(
        store, turn("before", conversation="c", hours_ago=5), first + third, turn("u", conversation="c", hours_ago=3)
    )
    assert len(runs(store)) == 4
    erase_now(store, trace=trace_id("t"))
    ingest(store, turn("repeats", history=[(SECRET, "Yes")], conversation="c", hours_ago=0))
    assert left(store) == traces("before")


def shared(name, ask="Where is order 7?", **options):
    return turn(name, ask, **{"conversation": "lobby", "user": name, "hours_ago": 2} | options)


@pytest.mark.parametrize("subject", [{"user": "ann"}, {"trace": trace_id("ann")}])
def test_under_a_shared_id_only_the_subject_s_turns_and_their_repeats_go(store, subject):
    repeating = {"history": [(SECRET, "Noted.")], "user": None}
    ingest(
        store,
        shared("ann", SECRET, hours_ago=3) + shared("bo") + shared("nobody", user=None) + shared("r", **repeating),
    )
    vote(
        store, conversation_id="lobby", user_id="bo", comment="bo's", timestamp=datetime.now(UTC) - timedelta(hours=2.5)
    )
    vote(store, conversation_id="lobby", user_id="ann", comment=SECRET)
    erase_now(store, **subject)
    ingest(store, shared("cy") + shared("ann again", user="ann", hours_ago=0) + shared("r2", **repeating, hours_ago=0))
    vote(store, conversation_id="lobby", user_id="cy", comment="cy's")
    assert left(store) == traces("bo", "nobody", "cy", "ann again")
    assert comments(store) == {"bo's", "cy's"}
    assert holders(store, SECRET) == []


def test_users_named_only_in_metadata_are_told_apart_under_a_shared_id(store):
    for name in ("ann", "bo"):
        ingest(store, under_a_gateway(shared(name, user=None), {"baggage": f"user_id={name}"}))
    erase_now(store, user="ann")
    assert left(store) == traces("bo")


def test_a_response_id_that_everyone_has_is_not_erased(store):
    ann, bo = shared("ann"), shared("bo", hours_ago=1)
    bo[0].ClearField("attributes")
    bo[0].attributes.extend(ann[0].attributes)
    ingest(store, ann + bo)
    erase_now(store, user="ann")
    vote(store, trace_id=trace_id("bo"), response_id="resp-ann", comment="bo's")
    assert comments(store) == {"bo's"}


@pytest.mark.parametrize("subject", [{"user": "ann"}, {"conversation": "lobby"}, "a tombstone with no members"])
def test_others_may_use_an_id_whose_only_conversation_was_erased(store, subject):
    if isinstance(subject, dict):
        ingest(store, shared("ann", SECRET))
        erase_now(store, **subject)
    else:
        with store.catalog.write() as db:
            tombstones.add(db, {tombstones.digest("conversation", "lobby", "support"): datetime.now(UTC)})
    ingest(store, shared("repeats", history=[(SECRET, "Noted.")], user=None, hours_ago=0))
    ingest(store, shared("bo", OTHER, hours_ago=0))
    ingest(store, shared("bo 2", history=[(OTHER, "It ships today.")], user="bo", hours_ago=0))
    ingest(store, shared("slow clock") + shared("nobody", user=None, hours_ago=0))
    vote(store, conversation_id="lobby", user_id="bo", comment="bo's")
    vote(store, conversation_id="lobby", service="support", comment="nobody's")
    assert left(store) == traces("bo", "bo 2", "slow clock", "nobody")
    assert comments(store) == {"bo's", "nobody's"}
    assert case_queue.enqueue(store, [pick(store, "bo 2")])
    assert holders(store, SECRET) == []


def test_a_shared_id_that_is_erased_takes_every_turn_so_far_and_no_later_one(store):
    ingest(store, shared("ann", SECRET) + shared("bo") + shared("nobody", user=None))
    assert erase_now(store, conversation="lobby").other_users == 1
    ingest(store, shared("late", user="ann") + shared("cy") + shared("bo again", user="bo", hours_ago=0))
    assert left(store) == traces("cy", "bo again")


@pytest.mark.parametrize("quoted", [False, True])
def test_another_user_s_case_loses_only_the_erased_stranger_that_it_froze(store, quoted):
    ingest(store, shared("ann", SECRET) + shared("bo", OTHER))
    (case,) = case_queue.enqueue(store, [pick(store, "bo")])
    label(store, case, rubric=f"Says nothing of {SECRET if quoted else 'the weather'}")
    everyone = pack(Transcript(turns=runs(store), feedback=[]))
    with store.catalog.write() as db:
        db.execute(update(case_transcripts).values(body=everyone))
    erase_now(store, user="ann")
    assert [case.status for case in case_queue.cases(store, status=None)] == ([] if quoted else ["labelled"])
    assert holders(store, SECRET) == []


@pytest.mark.parametrize("late", [False, True])
def test_requests_that_were_set_aside_are_searched(store, late):
    if late:
        erase_now(store, user="42")
    for user, words in (("42", SECRET), ("420", OTHER)):
        spans = request(handler(user, {"user.id": int(user), "n": 42, "note": words})).SerializeToString()
        store.inbox.append("traces", spans + b"\xff")
        store.inbox.append("feedback", f'[{{"user_id":"{user}","comment":"{words}","id'.encode())
    if late:
        runs(store)
    else:
        assert erase_now(store, user="42").counts["set_aside"] == 2
    assert [OTHER.encode() in held.entry.body for held in quarantine.entries(store)] == [True, True]
    assert holders(store, SECRET) == []


@pytest.mark.embedded
@pytest.mark.parametrize("kind", ["raw", "trajectories"])
@pytest.mark.parametrize("put_back", [False, True])
def test_a_damaged_file_does_not_stop_an_erasure_nor_pass_as_erased(store, kind, put_back):
    ingest(store, turn("a", SECRET, user="ann") + turn("b", user="bo"))
    (path,) = (store.folder / kind).iterdir()
    ingest(store, turn("c", OTHER, user="ann"))
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    result = collector("erase", "--user", "ann", "--yes")
    assert (result.exit_code, "Erased" in result.output) == (2, False)
    assert f"{kind}/{path.name} is damaged" in result.output
    assert trace_id("c") not in left(store)
    if put_back:
        path.write_bytes(whole)
    else:
        assert collector("rebuild", "--drop-damaged").exit_code == 0
    assert "Erased" in collector("erase", "--user", "ann", "--yes").output
    assert left(store) == traces("b")
    assert holders(store, SECRET) == holders(store, OTHER) == []


@pytest.mark.parametrize("late", [False, True])
def test_a_vote_is_cut_out_of_the_trace_of_the_user_whom_it_judged(store, late):
    def judge(comment, seconds_ago):
        logs = ExportLogsServiceRequest()
        record = logs.resource_logs.add().scope_logs.add().log_records.add(trace_id=spans[0].trace_id)
        record.event_name, record.time_unix_nano = "gen_ai.evaluation.result", time.time_ns() - seconds_ago * SECOND
        record.attributes.extend(key_values({"user.id": "ann", "gen_ai.evaluation.explanation": comment}))
        Receiver(store).export("logs", logs)
        runs(store)

    spans = turn("b", calls=[("look", {}, "")], user="bo")
    ingest(store, spans[:1] + spans[-1:])
    if late:
        erase_now(store, user="ann")
    judge(SECRET, 60)
    if not late:
        erase_now(store, user="ann")
    judge("I am back", 0)
    ingest(store, spans[1:-1])
    assert [run.final_response for run in runs(store)] == ["It ships today."]
    assert (comments(store), holders(store, SECRET)) == ({"I am back"}, [])
