"""Half-written labels, one for each person and case. Deciding the case clears its author's."""

from datetime import UTC, datetime

from sqlalchemy import Connection, select

from collector.store import Store
from collector.store.tables.queue import unfinished_labels
from miner.queue.records import check_label_size, read_case
from schemas.case import UnfinishedLabel
from schemas.jsontext import Json, dumps, loads


def save(store: Store, case_id: str, content: dict[str, Json], *, by: str, version: int) -> None:
    check_label_size(text := dumps(content))
    saved = {"version": version, "content": text, "saved_at": datetime.now(UTC)}
    with store.catalog.write() as db:
        read_case(db, case_id)
        insert = store.catalog.insert(unfinished_labels).values(case_id=case_id, labeller=by, **saved)
        db.execute(insert.on_conflict_do_update(index_elements=["case_id", "labeller"], set_=saved))


def read(db: Connection, case_id: str, by: str) -> UnfinishedLabel | None:
    row = db.execute(select(unfinished_labels).filter_by(case_id=case_id, labeller=by)).first()
    return UnfinishedLabel.model_validate({**row._asdict(), "content": loads(row.content)}) if row else None


def discard(store: Store, case_id: str, *, by: str) -> None:
    with store.catalog.write() as db:
        db.execute(unfinished_labels.delete().filter_by(case_id=case_id, labeller=by))
