"""What sampling worked out about each case, kept so that showing a case needs no mining."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from collector.store import Store
from collector.store.tables.queue import cases, findings
from miner.mining.conversation import Conversation
from miner.mining.signals.builtin import detect
from miner.tools.effects import Effects
from schemas.case import Case
from schemas.jsontext import dumps
from schemas.mining import Findings, Signal
from schemas.trajectory import Trajectory


def save_by_case(store: Store, by_case: Mapping[str, Findings]) -> None:
    if by_case:
        rows = [{"case_id": case_id, "body": dumps(found)} for case_id, found in by_case.items()]
        with store.catalog.write() as db:
            db.execute(store.catalog.insert(findings).on_conflict_do_nothing(), rows)


def save_for_turn(store: Store, found: Findings) -> None:
    """Save them under their turn's case, if it has one."""
    with store.catalog.write() as db:
        if case_id := db.scalar(select(cases.c.case_id).where(cases.c.trajectory_id == found.trajectory_id)):
            insert = store.catalog.insert(findings).values(case_id=case_id, body=dumps(found))
            db.execute(insert.on_conflict_do_nothing())


def findings_of(store: Store, case: Case) -> Findings | None:
    """None for a case that was queued by hand, until someone asks for its draft."""
    with store.catalog.read() as db:
        body = db.scalar(select(findings.c.body).where(findings.c.case_id == case.case_id))
    return Findings.model_validate_json(body) if body else None


def findings_for_turn(store: Store, conversation: Sequence[Trajectory], focus: Trajectory) -> Findings | None:
    """The findings of the case on a turn, or else of its conversation's latest case."""
    ids = [turn.id for turn in conversation]
    query = select(findings.c.body).join(cases).where(cases.c.picked_id.in_(ids[-5000:]))
    on_focus = (cases.c.trajectory_id == focus.id).desc()
    with store.catalog.read() as db:
        body = db.scalar(query.order_by(on_focus, cases.c.created_at.desc()).limit(1))
    return Findings.model_validate_json(body) if body else None


def signals_of(store: Store, conversation: Sequence[Trajectory]) -> list[Signal]:
    """The built-in signals that a conversation shows by itself, strongest first."""
    settings = store.settings.mining
    return detect(Conversation(conversation, Effects.of(settings, conversation)), settings.muted_signals)
