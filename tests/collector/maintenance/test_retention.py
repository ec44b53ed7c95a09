from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from collector.admin.rebuild import rebuild
from collector.maintenance import upkeep
from collector.maintenance.rewrite import list_files
from collector.receiver.receiver import Receiver
from collector.store.tables.store import traces
from collector.worker.pipeline import BATCH_BYTES, Pipeline
from miner.queue import case_queue, transcripts
from schemas.case import Pick
from tests.support.stored import holders, reopened, runs, sql
from tests.support.traffic import ingest, request, trace_id, turn, vote

AN_INSTANT = 1e-9  # days


def keep_up(store, **retention):
    with reopened(store, retention=retention, worker={"grace_minutes": 0}) as limited:
        upkeep.run(limited)


def test_old_trajectories_go_with_their_votes_but_cases_stay(store):
    ingest(store, turn("old", answer="long ago", hours_ago=24 * 40), turn("new"))
    for name in ("old", "new"):
        vote(store, trace_id=trace_id(name), comment=name)
    vote(store, trace_id=trace_id("never sent"), received_at=datetime.now(UTC) - timedelta(days=40))
    (case,) = case_queue.enqueue(store, [Pick(service="support", trajectory_id=runs(store)[0].id, reason="wrong")])
    keep_up(store, trajectory_days=30)
    list(rebuild(store))
    assert [run.trace_ids for run in runs(store)] == [[trace_id("new")]]
    assert sql(store, "SELECT comment FROM feedback") == [("new",)]
    frozen = transcripts.read_transcript(store, case.case_id)
    assert (frozen.turns[0].final_response, frozen.feedback[0].comment) == ("long ago", "old")


def test_a_run_outlives_its_raw_spans_and_a_late_span_does_not_spoil_it(store):
    spans = turn("a", calls=[("look", {}, "ok")])
    ingest(store, spans)
    before = runs(store)
    keep_up(store, raw_days=AN_INSTANT)
    assert list_files(store, "raw") == []
    ingest(store, spans[:1])
    list(rebuild(store))
    assert runs(store) == before


def test_spans_that_wait_to_be_assembled_are_never_dropped(store):
    Receiver(store).export("traces", request(turn("a")[:-1]))
    Pipeline(store).seal(store.inbox.next_batch(BATCH_BYTES))
    keep_up(store, raw_days=AN_INSTANT)
    assert len(runs(store)) == 1


def test_a_size_limit_drops_the_oldest_first(store):
    ingest(store, *(turn(str(n), answer=trace_id(f"x{n}") * 9, hours_ago=400 - n) for n in range(300)))
    half = list_files(store, "trajectories")[0].bytes / 2
    keep_up(store, trajectory_gib=half / 2**30)
    kept = [run.trace_ids[0] for run in runs(store)]
    assert list_files(store, "trajectories")[0].bytes <= half
    assert 30 < len(kept) < 150
    assert kept == [trace_id(str(n)) for n in range(300 - len(kept), 300)]


def test_nothing_is_left_of_a_trace_once_both_limits_have_passed(store):
    ingest(store, turn("a", answer="a passing remark"))
    keep_up(store, raw_days=AN_INSTANT, trajectory_days=AN_INSTANT)
    assert holders(store, "a passing remark") == []
    with store.catalog.read() as db:
        assert db.execute(select(traces)).all() == []


def test_retention_drops_a_vote_that_found_no_turn_by_its_arrival(store):
    now, long = datetime.now(UTC), timedelta(days=9)
    vote(store, trace_id=trace_id("a"), comment="came today", timestamp=now - long)
    vote(store, trace_id=trace_id("b"), comment="came long ago", timestamp=now + long, received_at=now - long)
    with reopened(store, retention={"trajectory_days": 1}) as limited:
        upkeep.run(limited)
    assert sql(store, "SELECT comment FROM feedback") == [("came today",)]
