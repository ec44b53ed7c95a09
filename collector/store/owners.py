"""Hashes that tie users to traces and conversations, kept when retention takes the data that did."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import Connection, select

from collector.store.catalog import Catalog
from collector.store.database import chunks
from collector.store.tables.upkeep import owners


class Ownership(NamedTuple):
    trace_id: str
    owner: str
    conversation: str
    started_at: datetime


def save(catalog: Catalog, db: Connection, rows: Iterable[Ownership]) -> None:
    now = datetime.now(UTC)
    for chunk in chunks(rows):
        db.execute(
            catalog.insert(owners).on_conflict_do_nothing(), [row._asdict() | {"needed_at": now} for row in chunk]
        )


def having(catalog: Catalog, column: str, values: Iterable[str]) -> Iterator[Ownership]:
    columns = select(*(owners.c[name] for name in Ownership._fields))
    for chunk in chunks(values):
        with catalog.read() as db:
            rows = db.execute(columns.where(owners.c[column].in_(chunk))).all()
        yield from map(Ownership._make, rows)
