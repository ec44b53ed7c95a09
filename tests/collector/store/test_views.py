import json
import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from collector.store import Store, queries, rows
from collector.store.catalog import FolderCatalog
from collector.store.tables import all_tables
from schemas.errors import FailmineError
from schemas.selection import Selection
from schemas.settings import Settings
from schemas.trajectory import Trajectory
from tests.support.stored import runs, sql
from tests.support.traffic import ingest, trace_id, turn, vote

VIEWS = ("trajectories", "steps", "tool_calls", "retrievals", "conversations", "feedback", "cases")
CALLS = [("lookup", {"order": "7"}, {"status": "sent"}), ("refund", {"order": "7"}, ValueError("too late"))]


def test_the_views_are_typed_and_alike_whether_empty_or_full(store):
    empty = {view: sql(store, f"DESCRIBE {view}") for view in VIEWS}
    ingest(store, turn("a", calls=CALLS, conversation="c", hours_ago=2), turn("b", conversation="c"))
    vote(store, trace_id=trace_id("a"), comment="no", value=1, scale=(1, 5))
    assert {view: sql(store, f"DESCRIBE {view}") for view in VIEWS} == empty
    assert sql(store, "SELECT step, name, args->>'order', output->>'status', error FROM tool_calls ORDER BY step") == [
        (0, "lookup", "7", "sent", None),
        (2, "refund", "7", None, "too late"),
    ]
    assert sql(store, "SELECT type, count(*), sum(input_tokens) FROM steps GROUP BY ALL ORDER BY ALL") == [
        ("llm", 4, 400),
        ("tool_result", 2, None),
    ]
    assert sql(store, "SELECT turns, input_tokens, user_feedback FROM conversations") == [(2, 400, "negative")]
    assert sql(store, "SELECT service, comment, scale, standing FROM feedback") == [("support", "no", [1, 5], True)]


def test_every_field_of_a_trajectory_is_stored():
    assert {*rows.FIELDS, "user_feedback"} == set(Trajectory.model_fields)


@pytest.mark.embedded
def test_an_open_connection_keeps_its_view_and_blocks_no_writer(store):
    ingest(store, turn("a"))
    with duckdb.connect(str(store.views_file), read_only=True) as earlier:
        ingest(store, turn("a"), turn("b"))
        assert earlier.execute("SELECT count(*) FROM trajectories").fetchall() == [(1,)]
        assert len(runs(store)) == 2
    assert sql(store, "SELECT count(*) FROM trajectories") == [(2,)]


@pytest.mark.parametrize("name", ["plain", "it's [odd]*", "service=x", "größe 100%"])
def test_a_moved_folder_opens(tmp_path, name):
    with Store(Settings(data=tmp_path / "first")) as store:
        ingest(store, turn("a"))
    shutil.move(tmp_path / "first", tmp_path / name)
    with Store(Settings(data=tmp_path / name)) as moved:
        assert sql(moved, "SELECT service FROM trajectories") == [("support",)]


def test_selection_and_order(store):
    ingest(store, turn("new"), turn("old", hours_ago=72), **{"deployment.environment.name": "prod"})
    ingest(store, turn("other", hours_ago=2), service="o'clock")

    def selected(*filters):
        return [run.trace_ids[0] for run in queries.trajectories(store, Selection.last(*filters))]

    assert selected(None) == [trace_id("old"), trace_id("other"), trace_id("new")]
    assert selected(1, None, "prod") == [trace_id("new")]
    assert selected(None, "o'clock") == [trace_id("other")]
    assert queries.find(store, trace_id("absent")) is None


def test_text_comes_back_as_it_was_sent(store):
    odd = 'a "quote", a \\ and a NUL \x00 \u2028 👎\n'
    ingest(store, turn("a", ask=odd + ".", calls=[("say", {"text": odd, "big": 2**80}, "ok")]))
    assert runs(store)[0].user_message == odd + "."
    assert json.loads(sql(store, "SELECT args FROM tool_calls")[0][0]) == {"text": odd, "big": 2**80}


def made_catalog(folder):
    """Each statement that made a new catalog, without its spacing, and every row in it."""
    folder.mkdir()
    with closing(FolderCatalog(folder)) as catalog:
        catalog.migrate()
        with catalog.read() as db:
            assert compare_metadata(MigrationContext.configure(db), all_tables()[0].metadata) == []
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as db:
        return sorted("".join(statement.split()) for statement in db.iterdump())


def test_the_migrations_make_the_same_catalog_as_the_tables_do(tmp_path, monkeypatch):
    from_tables = made_catalog(tmp_path / "new")
    monkeypatch.delattr(FolderCatalog, "_upgrade")
    assert made_catalog(tmp_path / "migrated") == from_tables


def test_a_store_from_a_newer_version_is_refused_untouched(store):
    with store.catalog.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    before = {path: path.read_bytes() for path in store.folder.glob("*.sqlite")}
    with pytest.raises(FailmineError, match="newer failmine"):
        Store(store.settings)
    assert {path: path.read_bytes() for path in store.folder.glob("*.sqlite")} == before


def test_a_damaged_catalog_is_named(tmp_path):
    (tmp_path / "catalog.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(FailmineError, match="damaged"):
        Store(Settings(data=tmp_path))
