"""Cases and revisions as rows of the catalog."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Row, select

from collector.store import Store, publisher
from collector.store.state import mark_changed
from collector.store.tables.queue import case_revisions, cases
from schemas.case import Case, Label, Revision
from schemas.errors import NotFoundError, TooLargeError
from schemas.jsontext import dumps, loads

MAX_LABEL_BYTES = 8 * 2**20


@contextmanager
def changing_cases(store: Store) -> Iterator[Connection]:
    """A transaction that changes `cases`, followed by a new copy for the published view."""
    with store.catalog.write() as db:
        yield db
        mark_changed(db, "cases")
    publisher.publish(store)


def read_case(db: Connection, case_id: str, *, for_update: bool = False) -> Case:
    query = select(cases).where(cases.c.case_id == case_id)
    row = db.execute(query.with_for_update() if for_update else query).first()
    if row is None:
        raise NotFoundError(f"no case has the id {case_id!r}. `miner queue --status all` lists them.")
    return Case.model_validate(row._asdict())


def check_label_size(text: str) -> None:
    if len(text.encode()) > MAX_LABEL_BYTES:
        raise TooLargeError(f"the label is over the limit of {MAX_LABEL_BYTES // 2**20} MiB. Shorten its results.")


def read_revision(db: Connection, case_id: str, version: int | None = None) -> Revision:
    """A revision of a case that exists; without a version, its latest."""
    query = select(case_revisions).where(case_revisions.c.case_id == case_id)
    if version is not None:
        query = query.where(case_revisions.c.version == version)
    return as_revision(db.execute(query.order_by(case_revisions.c.version.desc()).limit(1)).one())


def as_revision(row: Row[*tuple[object, ...]]) -> Revision:
    return Revision.model_validate({**row._asdict(), "standing": loads(row.standing), "label": as_label(row.label)})


def as_label(stored: str | None) -> Label | None:
    return Label.model_validate_json(stored) if stored else None


def write_revision(db: Connection, revision: Revision) -> None:
    label = revision.label.model_dump_json(exclude_defaults=True) if revision.label else None
    plain = revision.model_dump(exclude={"standing", "label"})
    db.execute(case_revisions.insert().values(**plain, standing=dumps(revision.standing), label=label))
