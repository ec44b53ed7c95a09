"""Files that are cut short, changed, deleted or out of reach."""

import os
import shutil
from functools import partial

import pytest
from click.testing import CliRunner
from sqlalchemy import update

from collector.admin import repair
from collector.admin.backups import back_up
from collector.admin.rebuild import rebuild
from collector.admin.restore import open_backup, restore
from collector.admin.status.report import report_status
from collector.cli.commands.rebuild import command
from collector.maintenance import compaction, upkeep
from collector.maintenance.retention import expire_damaged
from collector.store import Store, files, integrity
from collector.store.tables import store as tables
from collector.worker.flush import flush
from miner.queue import case_queue
from schemas.errors import FailmineError
from schemas.settings import Settings
from tests.support.cases import pick
from tests.support.parquet import negate_offset
from tests.support.stored import reopened, runs, sql
from tests.support.traffic import ingest, trace_id, turn, vote


def cut(content):
    return content[: len(content) // 2]


def flip(content):
    return content[:100] + bytes(byte ^ 255 for byte in content[100:400]) + content[400:]


def delete(_):
    return None


def replace(store, name, change):
    """Returns what puts the file back."""
    with store.files.local(name) as path:
        content = path.read_bytes()
    changed = change(content)
    if changed is None:
        store.files.delete(name)
    else:
        store.files.put(name, lambda path: path.write_bytes(changed))
    return partial(store.files.put, name, lambda path: path.write_bytes(content))


def first(store, kind):
    with store.catalog.read() as db:
        return files.live(db, kind)[0]


def asked(store):
    return sorted(run.user_message for run in runs(store))


def findings(store):
    return {finding.code: finding.message for finding in report_status(store).findings}


def change_rows(store, **values):
    with store.catalog.write() as db:
        db.execute(update(tables.files).values(values))


@pytest.fixture
def filled(store):
    for name in "ab":
        ingest(store, turn(name, name))
    return store


@pytest.mark.parametrize("change", [cut, flip, delete])
@pytest.mark.slow
def test_a_damaged_trajectories_file_is_named_left_out_and_mended(filled, change):
    name = first(filled, "trajectories")
    replace(filled, name, change)
    assert name in findings(filled)["damaged_file"]
    vote(filled, trace_id=trace_id("a"))
    vote(filled, trace_id=trace_id("b"))
    assert sql(filled, "SELECT user_message, user_feedback FROM trajectories") == [("b", "negative")]
    assert f"Mended from raw spans: {name}" in CliRunner().invoke(command).stdout
    assert sql(filled, "SELECT count(user_feedback) FROM trajectories") == [(2,)]
    assert ("damaged_file" in findings(filled), name in filled.files.listing()) == (False, False)


@pytest.mark.parametrize("kind", ["raw", "trajectories"])
@pytest.mark.slow
def test_compaction_goes_round_a_file_that_changed_without_a_sign(filled, monkeypatch, kind):
    ingest(filled, turn("c", "c"))
    name = first(filled, kind)
    put_back = replace(filled, name, flip)
    with filled.catalog.write() as db:
        stamp = filled.files.stat([name], few=True)[name].stamp
        db.execute(update(tables.files).where(tables.files.c.name == name).values(stamp=stamp))
    monkeypatch.setattr(compaction, "FAN_IN", 2)
    upkeep.run(filled)
    with filled.catalog.read() as db:
        assert (integrity.recorded(db), len(files.live(db, kind))) == ({name: "changed"}, 2)
    put_back()
    assert (asked(filled), integrity.check(filled)) == (["a", "b", "c"], {})


def test_a_query_that_meets_such_a_file_names_it_and_the_next_goes_without(filled):
    name = first(filled, "trajectories")
    replace(filled, name, lambda content: content[:4] + bytes(len(content) - 4))
    with filled.catalog.write() as db:
        stamp = filled.files.stat([name], few=True)[name].stamp
        db.execute(update(tables.files).where(tables.files.c.name == name).values(stamp=stamp))
    with pytest.raises(integrity.DamagedFileError, match=name):
        runs(filled)
    assert asked(filled) == ["b"]


@pytest.mark.slow
def test_files_that_come_back_after_a_rebuild_lose_nothing_that_arrived_meanwhile(store):
    spans = turn("a", calls=[("look", {}, "found")])
    ingest(store, spans[1:])
    returns = [replace(store, first(store, kind), delete) for kind in ("raw", "trajectories")]
    ingest(store, spans[:1])
    vote(store, trace_id=trace_id("a"))
    assert CliRunner().invoke(command).stdout.count("Not mended") == 2
    assert runs(store) == []
    for put_back in returns:
        put_back()
    assert [(run.input_tokens, run.user_feedback) for run in runs(store)] == [(200, "negative")]


@pytest.mark.embedded
@pytest.mark.slow
def test_a_file_that_may_not_be_read_is_never_given_up(filled, monkeypatch):
    name = first(filled, "raw")
    with monkeypatch.context() as patch:  # the tests may run as root, whom no mode stops
        patch.setattr(os, "access", lambda path, _: path != filled.files.path(name))
        assert f"Not mended: {name} cannot be read" in CliRunner().invoke(command, "--drop-damaged").stdout
    assert (integrity.check(filled), asked(filled)) == ({}, ["a", "b"])


@pytest.mark.slow
def test_what_cannot_be_mended_is_given_up_when_asked(filled, tmp_path):
    for kind in ("raw", "trajectories"):
        replace(filled, first(filled, kind), cut)
    assert CliRunner().invoke(command, "--drop-damaged").stdout.count("Given up") == 2
    back_up(filled, tmp_path / "backup.tar")
    ingest(filled, turn("a", "a"))
    assert (asked(filled), integrity.check(filled)) == (["a", "b"], {})


def test_retention_reaches_a_damaged_file(filled):
    replace(filled, first(filled, "raw"), flip)
    for days, left in ((1, 1), (1e-9, 0)):
        with reopened(filled, retention={"raw_days": days}) as limited:
            flush(limited)
            expire_damaged(limited)
        assert (len(integrity.check(filled)), asked(filled)) == (left, ["a", "b"])


@pytest.mark.parametrize(("kind", "change"), [("feedback", flip), ("cases", delete)])
@pytest.mark.slow
def test_a_damaged_copy_is_written_again(filled, kind, change):
    vote(filled, trace_id=trace_id("a"))
    case_queue.enqueue(filled, [pick(filled, "a")])
    flush(filled)
    name = first(filled, kind)
    replace(filled, name, change)
    flush(filled)
    assert (sql(filled, f"SELECT count(*) FROM {kind}"), name in findings(filled)["file_mended"]) == ([(1,)], True)


@pytest.mark.embedded
def test_a_damaged_views_file_is_written_again_when_the_store_is_opened(filled):
    filled.views_file.write_bytes(cut(filled.views_file.read_bytes()))
    reopened(filled).close()
    assert sql(filled, "SELECT count(*) FROM trajectories") == [(2,)]
    assert "failmine.duckdb" in findings(filled)["file_mended"]


@pytest.mark.slow
def test_a_backup_of_a_damaged_store_does_not_pass_as_whole_nor_replace_one_that_is(filled, tmp_path):
    whole, rest, new = tmp_path / "b.tar", tmp_path / "b.tar.damaged", Settings(data=tmp_path / "new")
    back_up(filled, whole)
    kept, name = whole.read_bytes(), first(filled, "trajectories")
    replace(filled, name, flip)
    with pytest.raises(FailmineError, match=name):
        back_up(filled, whole)
    assert whole.read_bytes() == kept
    with pytest.raises(FailmineError, match=name), open_backup(new, rest):
        pass
    restore(new, rest, replace=False, allow_damaged=True)
    with Store(new) as restored:
        list(rebuild(restored))
        assert (repair.mend(restored), asked(restored)) == ([], ["a", "b"])


@pytest.mark.parametrize(("kind", "damage"), [("raw", flip), ("trajectories", flip), ("raw", negate_offset)])
@pytest.mark.slow
def test_a_file_with_no_checksum_is_decoded_and_then_given_one(filled, kind, damage):
    vote(filled, trace_id=trace_id("a"))
    change_rows(filled, sha256=None, stamp=None)
    name = first(filled, kind)
    replace(filled, name, damage)
    while integrity.reread_once(filled):
        pass
    assert integrity.check(filled) == {name: "changed"}
    with filled.catalog.read() as db:
        assert [row.name for row in db.execute(tables.files.select()) if not row.sha256] == [name]


@pytest.mark.embedded
@pytest.mark.slow
def test_a_copied_folder_is_whole(filled, tmp_path):
    shutil.copytree(filled.folder, tmp_path / "copy")
    with Store(Settings(data=tmp_path / "copy")) as copy:
        assert (asked(copy), findings(copy).keys() & {"damaged_file", "file_mended"}) == (["a", "b"], set())
