"""Small named values in the catalog, among them the counts of changes that are yet to be published."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from sqlalchemy import Connection, insert, select, update

from collector.store.database import Database
from collector.store.tables.store import marks

if TYPE_CHECKING:
    from collector.store import Store

Topic: TypeAlias = Literal["trajectories", "feedback", "cases"]

PLACE = "place"  # where the files were when they were last published
LAST_SAMPLE = "sample:last"  # an ISO time, which the miner writes


def read_all(db: Connection) -> dict[str, str]:
    return {row.name: row.value for row in db.execute(select(marks))}


def read(db: Connection, name: str) -> str | None:
    value: str | None = db.scalar(select(marks.c.value).where(marks.c.name == name))
    return value


def write(db: Connection, name: str, value: object) -> None:
    if not db.execute(update(marks).where(marks.c.name == name).values(value=str(value))).rowcount:
        db.execute(insert(marks).values(name=name, value=str(value)))


def load(catalog: Database, name: str) -> str | None:
    """Read a value in a transaction of its own."""
    with catalog.read() as db:
        return read(db, name)


def load_all(catalog: Database) -> dict[str, str]:
    with catalog.read() as db:
        return read_all(db)


def save(catalog: Database, name: str, value: object) -> None:
    """Write a value in a transaction of its own."""
    with catalog.write() as db:
        write(db, name, value)


def increment(db: Connection, name: str, by: int = 1) -> int:
    count = int(read(db, name) or 0) + by
    write(db, name, count)
    return count


def mark_changed(db: Connection, topic: Topic) -> None:
    """Note a change in the transaction that makes it, so that a crash cannot leave it unpublished for good."""
    increment(db, f"changed:{topic}")


def unpublished(marked: Mapping[str, str]) -> list[Topic]:
    return [topic for topic in get_args(Topic) if marked.get(f"changed:{topic}") != marked.get(f"published:{topic}")]


def marking_key(store: Store) -> bytes:
    """The store's secret for hashing the values that it hides. It is made at first use."""
    if key := load(store.catalog, "scrub:key"):
        return key.encode()
    with store.catalog.write() as db:
        key = read(db, "scrub:key") or secrets.token_hex(32)
        write(db, "scrub:key", key)
    return key.encode()
