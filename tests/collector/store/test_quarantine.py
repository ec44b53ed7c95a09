"""Acknowledged requests that cannot be sealed."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from sqlalchemy import update

from collector.admin.backups import back_up
from collector.admin.repair import retry_quarantined
from collector.admin.restore import restore
from collector.admin.status.report import report_status
from collector.cli.commands.rebuild import command
from collector.maintenance.retention import expire_damaged
from collector.receiver.receiver import Receiver
from collector.store import Store, quarantine, raw, votes
from collector.store.tables.store import inbox
from collector.worker import assembler
from collector.worker.flush import flush
from collector.worker.progress import FAILING_SINCE, PROGRESSED, stuck_since
from schemas.errors import UnavailableError
from schemas.feedback import Feedback
from schemas.settings import Settings
from tests.support.stored import reopened, runs, sql
from tests.support.traffic import ingest, request, trace_id, turn

FATAL_TRACE = f"""
import os
from collector.store import raw
rows_of = raw.rows_of
raw.rows_of = lambda trace: os.kill(os.getpid(), 9) if trace.trace_id == "{trace_id("bad")}" else rows_of(trace)
"""


class Death(BaseException):
    pass


def fail_at(monkeypatch, name, fault):
    def rows_of(trace, rows_of=raw.rows_of):
        if trace.trace_id == trace_id(name):
            raise fault
        return rows_of(trace)

    monkeypatch.setattr(raw, "rows_of", rows_of)


def give(store, *ids, **fields):
    stated = {"source": "api", "label": "negative", "conversation_id": "c", "received_at": datetime.now(UTC)}
    Receiver(store).accept_feedback([Feedback(id=id_, **stated | fields) for id_ in ids])


def asked(store):
    return sorted(run.user_message for run in runs(store))


def said(*names):
    return [span for name in names for span in turn(name, name)]


def test_ids_that_differ_only_in_how_nul_is_written_are_different_votes(store):
    ids = ["a\x00", "a\u2400", "a\uffff\u2400", "a\uffff\x00", "a\x00" * 700, "a\u2400" * 700]
    for _ in range(2):
        give(store, *ids)
        flush(store)
    stored = {id_ for (id_,) in sql(store, "SELECT id FROM feedback")}
    assert (len(stored), stored > set(ids[:4]), list(quarantine.entries(store))) == (6, True, [])


@pytest.mark.slow
def test_one_trace_of_a_request_is_set_aside_named_backed_up_and_tried_again(store, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        fail_at(patch, "bad", KeyError("violet walrus"))
        ingest(store, said("a"), said("b", "bad", "c"), said("d"))
        assert asked(store) == ["a", "b", "c", "d"]
        (finding,) = [each for each in report_status(store).findings if each.code == "requests_set_aside"]
        assert (finding.count, "KeyError" in finding.message, "walrus" in finding.message) == (1, True, False)
        retry_quarantined(store)
        back_up(store, tmp_path / "backup.tar")
    restore(Settings(data=tmp_path / "new"), tmp_path / "backup.tar", replace=False)
    with Store(Settings(data=tmp_path / "new")) as restored:
        retry_quarantined(restored)
        assert (asked(restored), list(quarantine.entries(restored))) == (["a", "b", "bad", "c", "d"], [])


def test_one_vote_of_a_request_is_set_aside_and_leaves_no_file_behind(store, monkeypatch):
    def save(db, given, rules, save=votes.save):
        assert "b" not in [vote.id for vote in given]
        save(db, given, rules)

    monkeypatch.setattr(votes, "save", save)
    give(store, "a", "b", "c")
    ingest(store, said("a"))
    assert sql(store, "SELECT id FROM feedback ORDER BY id") == [("a",), ("c",)]
    assert [b'"b"' in held.entry.body for held in quarantine.entries(store)] == [True]
    assert sum(name.startswith("raw/") for name in store.files.listing()) == 1


@pytest.mark.parametrize("kind", ["traces", "logs", "feedback", "unknown"])
def test_corrupt_entries_are_kept_until_retention_takes_them(store, kind):
    store.inbox.append("traces", request(said("lost")).SerializeToString())
    with store.inbox.database.write() as db:
        db.execute(update(inbox).values(kind=kind, body=b"no zstd"))
    store.inbox.append(kind, b"\xff\xff")
    ingest(store, said("a"))
    assert asked(store) == ["a"]
    for days, left in ((1, 2), (1e-9, 0)):
        with reopened(store, retention={"raw_days": days, "trajectory_days": days}) as limited:
            expire_damaged(limited)
        assert len(list(quarantine.entries(store))) == left


def test_rebuild_names_what_stays_set_aside_and_drops_it_only_when_told(store):
    store.inbox.append("feedback", b"{")
    assert "Not mended: 1 request is set aside" in CliRunner().invoke(command).stdout
    assert "Given up: 1 request" in CliRunner().invoke(command, "--drop-set-aside").stdout
    assert list(quarantine.entries(store)) == []


@pytest.mark.parametrize("fault", [UnavailableError("S3 is down"), OSError(28, "No space"), KeyboardInterrupt()])
@pytest.mark.parametrize(("owner", "step"), [(raw, "write"), (assembler, "commit")])
@pytest.mark.slow
def test_an_outage_sets_nothing_aside_however_long_it_lasts(store, monkeypatch, fault, owner, step):
    def fail(*_):
        raise fault

    Receiver(store).export("traces", request(said("a")))
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, fail)
        for _ in range(6):
            with pytest.raises(type(fault)):
                flush(store)
    assert isinstance(fault, KeyboardInterrupt) or len(store.files.listing()) <= 1
    assert (asked(store), list(quarantine.entries(store))) == (["a"], [])


def test_a_trace_whose_commit_always_fails_stops_no_flush(store, monkeypatch):
    commit = assembler.commit
    monkeypatch.setattr(
        assembler, "commit", lambda s, v, w: {}[0] if trace_id("bad") in v.snapshots else commit(s, v, w)
    )
    ingest(store, said("a", "bad", "b"))
    assert asked(store) == ["a", "b"]


def outlive_a_fatal_request(store, monkeypatch):
    for spans in (said("a"), said("b", "bad"), said("c")):
        Receiver(store).export("traces", request(spans))
    fail_at(monkeypatch, "bad", Death)
    for _ in range(4):
        with pytest.raises(Death):
            flush(store)
    assert (asked(store), [held.fatal for held in quarantine.entries(store)]) == (["a", "c"], [True])


def test_a_request_that_keeps_killing_the_worker_is_found_and_set_aside(store, monkeypatch):
    outlive_a_fatal_request(store, monkeypatch)
    assert list(store.folder.glob("locks/attempts/*")) == []


@pytest.mark.slow
def test_a_rebuild_survives_a_fatal_request_and_saves_its_other_traces(store, monkeypatch, tmp_path):
    outlive_a_fatal_request(store, monkeypatch)
    (tmp_path / "sitecustomize.py").write_text(FATAL_TRACE)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    retry_quarantined(store)
    assert (asked(store), [held.fatal for held in quarantine.entries(store)]) == (["a", "b", "c"], [True])


@pytest.mark.parametrize(
    ("marked", "unsealed", "stuck"),
    [
        ({PROGRESSED: 9000}, None, False),
        ({PROGRESSED: 9000}, 10, False),
        ({PROGRESSED: 10}, 9000, False),
        ({PROGRESSED: 100}, 100, True),
        ({}, 100, True),
        ({FAILING_SINCE: 1}, None, False),
        ({FAILING_SINCE: 30, PROGRESSED: 0}, None, True),
    ],
)
def test_a_worker_is_stuck_if_it_keeps_failing_or_leaves_due_work_alone(marked, unsealed, stuck):
    def ago(seconds):
        return datetime.now(UTC) - timedelta(seconds=seconds)

    times = {name: ago(seconds).isoformat() for name, seconds in marked.items()}
    assert bool(stuck_since(times, unsealed and ago(unsealed), None, Settings().worker)) == stuck
