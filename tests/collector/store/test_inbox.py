"""The inbox of a data folder, whose write-ahead log is safe only while its writers take turns."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from filelock import FileLock

from collector.store.sqlite import Sqlite
from schemas.errors import UnavailableError
from tests.support.stored import bytes_of


@pytest.fixture
def inbox(store):
    if store.shared:
        pytest.skip("a cluster's inbox is in PostgreSQL")
    return store.inbox


def clear(inbox):
    with inbox.claim(1 << 30) as waiting, inbox.commit_and_remove(waiting.ids):
        pass


def test_a_writer_waits_for_its_turn_and_then_gives_up(tmp_path):
    with closing(Sqlite(tmp_path / "a.sqlite", 0.01, in_turns=True)) as database:
        with database.write() as db:
            assert db.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
            assert db.exec_driver_sql("PRAGMA synchronous").scalar() == 2
        refused = pytest.raises(UnavailableError, match=r"a\.sqlite cannot be used now: database is locked")
        with FileLock(tmp_path / "locks" / "a.sqlite"), refused, database.write():
            pass


def test_a_checkpoint_waits_for_its_turn(inbox, store):
    inbox.append("traces", b"a")
    with ThreadPoolExecutor(1) as thread:
        with FileLock(store.folder / "locks" / "inbox.sqlite"):
            emptying = thread.submit(inbox.database.empty_log)
            with pytest.raises(TimeoutError):
                emptying.result(0.2)
            assert inbox.database.log_bytes()
        emptying.result()
    assert not inbox.database.log_bytes()


def test_a_reader_holds_up_no_sender_and_the_backlog_falls_once_it_has_gone(inbox):
    inbox.append("traces", os.urandom(6 << 20))
    with closing(sqlite3.connect(inbox.database.path, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM inbox").fetchall()
        inbox.append("traces", b"a")
        clear(inbox)
        assert inbox.backlog_bytes() > 6 << 20
    clear(inbox)
    assert inbox.backlog_bytes() < 1 << 20


def test_what_is_cleared_is_not_left_in_the_log(inbox, store):
    inbox.append("traces", secret := os.urandom(200))
    assert any(secret in bytes_of(path) for path in store.folder.glob("inbox.sqlite*"))
    clear(inbox)
    assert not any(secret in bytes_of(path) for path in store.folder.glob("inbox.sqlite*"))
