import shutil

import duckdb
import pytest

from collector.admin.backups import back_up
from collector.admin.restore import restore
from collector.store import Store
from schemas.errors import FailmineError
from schemas.settings import Settings
from tests.support.server import Server, run
from tests.support.stored import holders, runs, sql
from tests.support.traffic import ingest, request, trace_id, turn, vote


@pytest.fixture
def backup(store, tmp_path):
    ingest(store, turn("a"))
    vote(store, trace_id=trace_id("a"))
    back_up(store, tmp_path / "store.tar")
    return tmp_path / "store.tar"


@pytest.mark.slow
def test_a_backup_made_while_serving_holds_all_that_was_acknowledged(store, tmp_path):
    with Server(tmp_path) as server:
        server.export(request(turn("a")))
        run("collector", "backup", tmp_path / "b.tar")
        assert "Stop it" in run("collector", "restore", tmp_path / "b.tar", "--yes", status=2).stderr
    assert "is whole" in run("collector", "restore", tmp_path / "b.tar", "--check").stdout
    run("collector", "restore", tmp_path / "b.tar", "--data", tmp_path / "new", env={})
    with Store(Settings(data=tmp_path / "new")) as restored:
        assert runs(restored) == runs(store) != []


def test_restoring_over_a_store_needs_consent_and_leaves_nothing_newer(store, backup):
    before = runs(store)
    ingest(store, turn("b", answer="said later"))
    with pytest.raises(FailmineError, match="--yes"):
        restore(store.settings, backup, replace=False)
    restore(store.settings, backup, replace=True)
    assert runs(store) == before
    assert sql(store, "SELECT user_feedback FROM trajectories") == [("negative",)]
    assert holders(store, "said later") == []


@pytest.mark.embedded
def test_a_backup_repairs_a_damaged_catalog(store, backup):
    store.close()
    store.catalog.path.write_bytes(b"damaged" * 1000)
    assert not restore(store.settings, backup, replace=True).erasures_kept
    assert len(runs(store)) == 1


@pytest.mark.parametrize(
    "spoil", [lambda whole: whole[: len(whole) // 2], lambda whole: whole.replace(b"PAR1", b"PAR2"), lambda _: b"text"]
)
def test_a_spoilt_backup_changes_nothing(store, backup, spoil):
    ingest(store, turn("b"))
    backup.write_bytes(spoil(backup.read_bytes()))
    with pytest.raises(FailmineError, match="not a whole failmine backup"):
        restore(store.settings, backup, replace=True)
    assert len(runs(store)) == 2


@pytest.mark.slow
def test_a_snapshot_needs_nothing_else(store, tmp_path):
    ingest(store, turn("new", calls=[("look", {}, "ok")]), turn("old", hours_ago=100))
    for name in ("new", "old"):
        vote(store, trace_id=trace_id(name))
    run("miner", "snapshot", tmp_path / "week.duckdb", "--days", 1)
    shutil.rmtree(store.folder)
    with duckdb.connect(str(tmp_path / "week.duckdb"), read_only=True) as snapshot:
        tables = ("trajectories", "steps", "tool_calls", "conversations", "feedback", "cases")
        assert [snapshot.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables] == [
            1,
            3,
            1,
            1,
            1,
            0,
        ]
