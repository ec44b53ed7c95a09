"""Publishing: `failmine.duckdb` is written anew and replaces the old one by rename."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from sqlalchemy import Connection

from collector.common.files import replace_atomically
from collector.store import files, integrity, state
from collector.store.state import PLACE, Topic, unpublished
from schemas.errors import FailmineError, UnavailableError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from collector.store import Store


MENDED = "mended"  # when a damaged copy or views file was last written again, and its name

_VIEWS_SHA256 = "views:sha256"

log = logging.getLogger(__name__)
mark_changed = state.mark_changed


def views_are_intact(store: Store, marked: Mapping[str, str]) -> bool:
    """Whether the views file is as published. A cluster has none, as stock DuckDB needs a download to read S3."""
    try:
        whole = store.shared or files.checksum(store.views_file) == marked.get(_VIEWS_SHA256)
    except OSError:
        return False
    return whole and marked.get(PLACE) == store.place


def publish(store: Store) -> None:
    """Bring the views up to date, if they are not. A copy that cannot be written holds up nothing else."""
    with store.catalog.lock("publish"), store.files.delete_on_failure(store.catalog):
        if not store.shared:
            integrity.check(store, kinds=integrity.VIEWED)
        marked = state.load_all(store.catalog)
        changed = unpublished(marked)
        if not changed and views_are_intact(store, marked):
            return
        faults: dict[Topic, Exception] = {}
        for topic in changed:
            try:
                if topic != "trajectories":
                    _write_mirror(store, topic)
            except Exception as fault:  # noqa: BLE001 - raised once the rest is published
                faults[topic] = fault
        done = {f"published:{topic}": marked[f"changed:{topic}"] for topic in changed if topic not in faults}
        if not store.shared:
            _write_views(store)
            done[_VIEWS_SHA256] = files.checksum(store.views_file)
        with store.catalog.write() as db:
            for name, value in (done | {PLACE: store.place}).items():
                state.write(db, name, value)
            if not changed and marked.get(PLACE) == store.place and _VIEWS_SHA256 in marked:
                _note_mended(db, store.views_file.name)
        if faults:
            raise next(iter(faults.values()))


def _write_mirror(store: Store, topic: Literal["feedback", "cases"]) -> None:
    from collector.store import parquet_mirror

    written = parquet_mirror.write(store, topic)
    with store.catalog.write() as db:
        old = files.live(db, topic)
        for name in integrity.recorded(db).keys() & old:
            _note_mended(db, name)
        files.retire(db, old)
        files.register(db, written)


def _note_mended(db: Connection, name: str) -> None:
    log.warning("%s was damaged or missing, and has been written again", name)
    state.write(db, MENDED, f"{datetime.now(UTC).isoformat()} {name}")


def _write_views(store: Store) -> None:
    from collector.store import views

    now = views.current_files(store)
    with (
        integrity.detect_damage(store),
        store.files.connect(threads=1) as connection,
        new_database(connection, store.views_file, _empty_views()),
    ):
        connection.execute("USE failmine; BEGIN")
        views.point_at(connection, now)
        connection.execute("COMMIT")


@cache
def _empty_views() -> bytes:
    """A views file over no data. Planning the views takes most of a publish, so a process does it once."""
    from collector.store import duckdb_engine, views

    with (
        TemporaryDirectory() as folder,
        duckdb_engine.DuckDbPool(Path(folder)).connect(threads=1, reuse=False) as connection,
    ):
        with new_database(connection, target := Path(folder, "empty.duckdb")):
            connection.execute("USE failmine")
            views.create_empty(connection)
        return target.read_bytes()


@contextmanager
def new_database(connection: DuckDBPyConnection, target: Path, start: bytes = b"") -> Iterator[None]:
    """Attach, as `failmine`, a DuckDB file that older releases can open. It replaces `target` when the block ends."""
    from collector.store import duckdb_engine

    if "?" in str(target):
        raise FailmineError(f"DuckDB cannot write {target}, as its path has a `?`. Choose another name or folder.")
    try:
        with replace_atomically(target, target.name + ".new") as draft:
            if start:
                draft.touch(0o600)
                draft.write_bytes(start)
            options = "STORAGE_VERSION 'v1.0.0', RECOVERY_MODE 'no_wal_writes'"  # a crash leaves only a draft
            connection.execute(f"ATTACH {duckdb_engine.literal(draft)} AS failmine ({options})")
            draft.chmod(0o600)
            yield
            connection.execute("CHECKPOINT failmine; USE scratch; DETACH failmine")
    except OSError as error:
        raise UnavailableError(f"{target} could not be written: {error.strerror}") from error
