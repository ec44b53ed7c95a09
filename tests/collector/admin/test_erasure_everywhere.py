"""Erasure from a store that every feature has written to."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from collector.admin.backups import back_up
from collector.admin.erase import ErasureTarget, erase, plan
from collector.admin.restore import restore
from collector.maintenance import compaction, upkeep
from collector.receiver.receiver import Receiver
from collector.store import queries
from miner import schedule
from miner.judge import records
from miner.judge.subjects import subject_of_trajectory
from miner.mining.findings import findings_of
from miner.queue import case_queue, claims, mode_states, proposals, transcripts
from miner.scenarios.loader import load_scenarios
from schemas.case import Label
from schemas.judge import Judgement
from tests.support.cases import half_write, label, pick
from tests.support.commands import miner
from tests.support.server import lines
from tests.support.stored import files_with, reopened, runs
from tests.support.traffic import ingest, request, span, trace_id, turn, vote
from tests.support.trials import record, write_lines

pytestmark = pytest.mark.embedded

SECRET, USER = "walrus", "user-7731"
# These hold no text of any conversation. Every other table must be shown to lose the subject's rows.
TEXTLESS = {"alembic_version", "batches", "evaluations", "files", "marks", "modes", "outside_copies", "tombstones"}
TEXTLESS |= {"links", "owners", "sessions", "superseded"}
TEXTLESS |= {"mode_changes", "mode_states"}  # a name that holds the subject's id goes, and its row stays


def refund(name, order, note, **options):
    calls = [("lookup_order", {"order": order}, {"note": note}), ("create_refund", {"order": order}, "done")]
    return turn(name, f"Please refund my order {order}, the {note}", f"Refunded the {note}.", calls, **options)


def row_counts(store):
    with closing(sqlite3.connect(store.catalog.path)) as db:
        names = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        return {name: db.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in names - TEXTLESS}


def erase_user(store):
    erase(store, plan(store, ErasureTarget(user=USER)))


def judge(store, name):
    subject = subject_of_trajectory(queries.find(store, trace_id(name)), ["Polite"], 10_000)
    return subject, Judgement(item="Polite", verdict="fail", reason=f"It said {SECRET}.", judge_model="m")


def keep_a_trial(folder):
    (scenario,) = load_scenarios(folder / "scenarios")
    trials = write_lines(folder / "runs.jsonl", [record(reply=SECRET, scenario_id=scenario.id)])
    assert miner("grade", folder / "scenarios", "--runs", trials, "--keep").exit_code == 1


@pytest.fixture
def used(store, tmp_path, monkeypatch):
    """The subject has a failed run that was labelled, exported and judged, and a liked one that others learn from."""
    failed = turn("failed", SECRET, calls=[("note", {"text": SECRET}, ValueError(SECRET))], user=USER, conversation="t")
    ingest(store, failed[:2], refund("liked", "A-1001", SECRET, user=USER))
    ingest(store, failed[2:], turn("bystander", "Please refund my order A-1002, the heron", "No.", user="u2"))
    logs = ExportLogsServiceRequest()
    event = logs.resource_logs.add().scope_logs.add().log_records.add(trace_id=failed[0].trace_id)
    event.event_name, event.body.string_value = "gen_ai.note", SECRET
    Receiver(store).export("logs", logs)
    for name, rating in (("failed", "negative"), ("liked", "positive")):
        vote(store, rating, trace_id=trace_id(name), comment=SECRET)
    vote(store, trace_id=trace_id("bystander"))
    vote(store, conversation_id="never seen", user_id=USER, comment=SECRET)

    schedule.run_due(store, datetime.now(UTC) - timedelta(days=8))
    assert schedule.run_due(store)
    cases = {case.trace_id: case for case in case_queue.cases(store)}
    assert findings_of(store, cases[trace_id("bystander")]).similar.trajectory_id.startswith(trace_id("liked"))
    label(store, cases[trace_id("failed")], rubric=f"Never says {SECRET}", expected_tools=["lookup_order"])
    (by_hand,) = case_queue.enqueue(store, [pick(store, "liked")])
    claims.claim(store, by_hand.case_id, by="ana")
    half_write(store, by_hand.case_id, {"rubric": SECRET}, by="ana", version=by_hand.version)
    proposals.propose(store, by_hand.case_id, Label(rubric=SECRET), by="agent", origin="model")
    copied = f"From the label of case {cases[trace_id('failed')].case_id}."
    proposals.propose(
        store, cases[trace_id("bystander")].case_id, Label(rubric=SECRET), by="ana", origin="mode", note=copied
    )
    mode_states.rename(store, cases[trace_id("failed")].mode_id, f"The {SECRET} of {USER}", by="ana")
    assert miner("export", tmp_path / "scenarios").exit_code == 0
    keep_a_trial(tmp_path)
    subject, judgement = judge(store, "liked")
    records.save_judgement(store, subject, judgement, "request")
    records.record_verdict(store, subject.subject_id, "Polite", "fail", "ana", note=SECRET)

    store.inbox.append("traces", request(failed).SerializeToString() + b"\xff")
    runs(store)  # which sets it aside
    assert miner("snapshot", tmp_path / "snapshot.duckdb").exit_code == 0
    back_up(store, tmp_path / "backup.tar")
    monkeypatch.setattr(compaction, "FAN_IN", 2)
    upkeep.run(store)  # the files that it replaces stay, for their grace period
    (store.folder / "spill-left").mkdir()
    (store.folder / "spill-left" / "block").write_text(SECRET)
    Receiver(store).export("traces", request(failed))
    return store


def assert_erased(store):
    assert [(run.user_id, run.user_feedback) for run in runs(store)] == [("u2", "negative")]
    (case,) = case_queue.cases(store)
    assert "heron" in transcripts.read_transcript(store, case.case_id).turns[0].user_message
    assert files_with(store.folder, SECRET) == files_with(store.folder, USER) == []


@pytest.mark.slow
def test_no_file_and_no_table_keeps_a_byte_and_a_restore_brings_none_back(used, tmp_path):
    holding = files_with(used.folder, SECRET)
    places = [name.partition("/")[0].removesuffix("-wal") for name in holding]
    assert set(places) == {"cases", "catalog.sqlite", "feedback", "inbox.sqlite", "raw", "spill-left", "trajectories"}
    assert places.count("trajectories") > 2
    assert len(list(used.folder.glob("reports/*"))) == 2
    before = row_counts(used)

    (result,) = lines("collector", "erase", "--user", USER, "--yes", "--json")
    assert_erased(used)
    assert [name for name, count in row_counts(used).items() if count >= before[name]] == []
    (scenario,) = load_scenarios(tmp_path / "scenarios")
    assert result["scenarios"] == [f"support/{scenario.id}"]
    assert result["copies"] == [f"snapshot {tmp_path / 'snapshot.duckdb'}", f"backup {tmp_path / 'backup.tar'}"]

    restore(used.settings, tmp_path / "backup.tar", replace=True)
    assert_erased(used)
    keep_a_trial(tmp_path)  # from the scenario that its owner has yet to delete
    assert_erased(used)


def test_work_that_began_before_an_erasure_does_not_store_the_text_after_it(store, monkeypatch):
    ingest(store, turn("a", SECRET, user=USER))
    (subject, judgement), freeze = judge(store, "a"), transcripts.freeze

    def freeze_then_erase(*arguments):
        frozen = freeze(*arguments)
        erase_user(store)
        return frozen

    monkeypatch.setattr(transcripts, "freeze", freeze_then_erase)
    assert case_queue.enqueue(store, [pick(store, "a")]) == []
    records.save_judgement(store, subject, judgement, "request")
    assert files_with(store.folder, SECRET) == []


def test_a_restore_erases_a_trace_with_no_trajectory_that_only_the_backup_still_has(store, tmp_path):
    ingest(store, [span(trace_id("handler"), 0, {"user.id": USER, "http.body": SECRET}, 1)])
    back_up(store, tmp_path / "backup.tar")
    with reopened(store, retention={"raw_days": 1e-9}) as limited:
        upkeep.run(limited)
    erase_user(store)
    restore(store.settings, tmp_path / "backup.tar", replace=True)
    assert files_with(store.folder, SECRET) == []
