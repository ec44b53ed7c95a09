"""Makes the store conform to its tombstones. It can be run again from the start after a crash at any point."""

from datetime import UTC, datetime

from sqlalchemy import Connection, delete, select, update

from collector.store import Store, files, marks, parquet, tombstones, votes
from collector.store.database import chunks
from collector.store.publishing import touch
from collector.upkeep.collecting import collect
from collector.upkeep.erasure_scope import Scope, find
from collector.upkeep.id_search import Search
from collector.upkeep.rewriting import listed, rewrite
from schemas.catalog import all_tables
from schemas.catalog.feedback import feedback
from schemas.catalog.store import traces


def purge(store: Store) -> None:
    """The caller holds the `upkeep` lock."""
    with store.catalog.lock("pipeline"):
        with store.catalog.read() as db:
            if not (pending := marks.read(db, tombstones.PENDING)):
                return
            stones, search_from = tombstones.every(db), marks.read(db, tombstones.SEARCH_FROM)
        found = find(store, stones, datetime.now(UTC), Search(int(search_from)) if search_from else None)
        with store.catalog.write() as db:
            tombstones.note(db, {key: at for key, at in found.stones.items() if stones.get(key) != at})
        # The catalog's rows go last: they are how a second run finds the files.
        _drop_reports(store, found)
        for name in _raw_files(store, found):
            rewrite(store, "raw", [name], without=found.trace_ids)
        for name in _trajectory_files(store, found):
            rewrite(store, "trajectories", [name], without=found.trace_ids)
        with store.catalog.write() as db:
            _drop_rows(db, found)
        votes.match_stale(store)
        collect(store, at_once=True)
        store.inbox.scrub()
        store.catalog.scrub()
        with store.catalog.write() as db:
            if marks.read(db, tombstones.PENDING) == pending:
                marks.write(db, tombstones.PENDING, "")
                marks.write(db, tombstones.SEARCH_FROM, "")


def _raw_files(store: Store, found: Scope) -> set[str]:
    with store.catalog.read() as db:
        queries = (
            select(traces.c.raw_batches).where(traces.c.trace_id.in_(chunk)) for chunk in chunks(found.trace_ids)
        )
        numbers = " ".join(listed_batches for query in queries for listed_batches in db.scalars(query))
        return set(files.holding(db, map(int, numbers.split())).values())


def _trajectory_files(store: Store, found: Scope) -> list[str]:
    with store.files.connect(threads=1) as connection:
        connection.register("erased", parquet.table({"trace_id": "VARCHAR"}, [(id_,) for id_ in found.trace_ids]))
        query = "SELECT 1 FROM {} WHERE left(id, 32) IN (SELECT trace_id FROM erased) LIMIT 1"
        return [
            file.name
            for file in listed(store, "trajectories")
            if connection.execute(query.format(store.files.source([file.name]))).fetchall()
        ]


def _drop_rows(db: Connection, found: Scope) -> None:
    for table in reversed(all_tables()):
        for column, values in (("trace_id", found.trace_ids), ("case_id", found.case_ids), ("vote_id", found.vote_ids)):
            for chunk in chunks(values) if column in table.c else ():
                db.execute(delete(table).where(table.c[column].in_(chunk)))
    for chunk in chunks(found.vote_ids):
        db.execute(delete(feedback).where(feedback.c.id.in_(chunk)))
    for chunk in chunks(found.misplaced_vote_ids):
        db.execute(update(feedback).where(feedback.c.id.in_(chunk)).values(stale=feedback.c.stale + 1))
    touch(db, "feedback")
    touch(db, "cases")


def _drop_reports(store: Store, found: Scope) -> None:
    named = {*found.trace_ids, *found.case_ids}
    for report in (store.folder / "reports").glob("*"):
        text = report.read_bytes()
        if any(name.encode() in text for name in named):
            report.unlink()
