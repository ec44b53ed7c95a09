"""Small named values in the catalog."""

from __future__ import annotations

import secrets
from typing import TYPE_CHECKING

from sqlalchemy import Connection, insert, select, update

from collector.store.tables.store import marks

if TYPE_CHECKING:
    from collector.store import Store


def read_all(db: Connection) -> dict[str, str]:
    return {row.name: row.value for row in db.execute(select(marks))}


def read(db: Connection, name: str) -> str | None:
    value: str | None = db.scalar(select(marks.c.value).where(marks.c.name == name))
    return value


def write(db: Connection, name: str, value: object) -> None:
    if not db.execute(update(marks).where(marks.c.name == name).values(value=str(value))).rowcount:
        db.execute(insert(marks).values(name=name, value=str(value)))


def advance(db: Connection, name: str) -> int:
    count = int(read(db, name) or 0) + 1
    write(db, name, count)
    return count


def marking_key(store: Store) -> bytes:
    with store.catalog.read() as db:
        if key := read(db, "scrub:key"):
            return key.encode()
    with store.catalog.write() as db:
        key = read(db, "scrub:key") or secrets.token_hex(32)
        write(db, "scrub:key", key)
    return key.encode()
