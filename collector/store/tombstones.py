"""Hashes of what was erased, so that it is refused when it is sent again."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import Connection, delete, insert, select

from collector.store import marks
from collector.store.database import chunks
from schemas.catalog.upkeep import tombstones
from schemas.feedback import Feedback
from schemas.trajectory import Trajectory

Kind: TypeAlias = Literal["user", "conversation", "trace", "response", "vote"]

PENDING = "erasure:pending"  # counts additions that the store does not conform to yet
REFUSED = {"traces": "erasure:refused_traces", "votes": "erasure:refused_votes"}
REFUSED_AT = "erasure:refused_at"


class Identity(NamedTuple):
    """What erasure needs to know of a trajectory."""

    id: str
    service: str
    conversation_id: str | None
    user_id: str | None
    started_at: datetime
    trace_ids: Sequence[str]
    response_ids: Sequence[str]


def identity(run: Trajectory) -> Identity:
    return Identity(*(getattr(run, name) for name in Identity._fields))


def digest(kind: Kind, value: str, service: str | None = None) -> str:
    return hashlib.sha256(f"{kind}:{value}{chr(31) + service if service else ''}".encode()).hexdigest()


def add(db: Connection, stones: Mapping[str, datetime]) -> None:
    for chunk in chunks(stones):
        known = look_up(db, chunk)
        db.execute(delete(tombstones).where(tombstones.c.digest.in_(chunk)))
        rows = [{"digest": key, "erased_at": max(stones[key], known.get(key, stones[key]))} for key in chunk]
        db.execute(insert(tombstones), rows)
    if stones:
        marks.advance(db, PENDING)


def recheck(db: Connection) -> None:
    """Have the next flush or upkeep hold the store to its tombstones again."""
    if db.scalar(select(tombstones.c.digest).limit(1)):
        marks.advance(db, PENDING)


def count_refused(db: Connection, traces: int = 0, votes: int = 0) -> None:
    for name, count in (("traces", traces), ("votes", votes)):
        if count:
            marks.write(db, REFUSED[name], int(marks.read(db, REFUSED[name]) or 0) + count)
            marks.write(db, REFUSED_AT, datetime.now(UTC).isoformat())


def look_up(db: Connection, digests: Iterable[str]) -> dict[str, datetime]:
    """`digests` is not even read while nothing has been erased."""
    if not db.scalar(select(tombstones.c.digest).limit(1)):
        return {}
    queries = (select(tombstones).where(tombstones.c.digest.in_(chunk)) for chunk in chunks(digests))
    return {row.digest: row.erased_at for query in queries for row in db.execute(query)}


def every(db: Connection) -> dict[str, datetime]:
    return {row.digest: row.erased_at for row in db.execute(select(tombstones))}


class Claims(NamedTuple):
    """The tombstones that would cover something. A user's covers only what came before it: they may return."""

    always: list[str]
    user: str | None
    at: datetime

    def digests(self) -> list[str]:
        return [*self.always, self.user] if self.user else self.always

    def covered_by(self, stones: Mapping[str, datetime]) -> bool:
        before = self.user in stones and self.at <= stones[self.user or ""]
        return before or any(key in stones for key in self.always)


def _conversation(conversation_id: str | None, service: str | None) -> list[str]:
    # A later turn would send the erased history again, so an erased conversation stays erased.
    return [digest("conversation", conversation_id, scope) for scope in {None, service}] if conversation_id else []


def of_run(run: Identity) -> Claims:
    always = [*(digest("trace", id_) for id_ in run.trace_ids), *_conversation(run.conversation_id, run.service)]
    return Claims(always, digest("user", run.user_id) if run.user_id else None, run.started_at)


def of_vote(vote: Feedback) -> Claims:
    named: dict[Kind, str | None] = {"vote": vote.id, "trace": vote.trace_id, "response": vote.response_id}
    always = [digest(kind, value) for kind, value in named.items() if value]
    always += _conversation(vote.conversation_id, vote.service)
    return Claims(always, digest("user", vote.user_id) if vote.user_id else None, vote.given_at)


def covered(db: Connection, claims: Iterable[Claims]) -> set[int]:
    """The positions of the claims that a tombstone covers."""
    if not db.scalar(select(tombstones.c.digest).limit(1)):
        return set()
    listed = list(claims)
    stones = look_up(db, {key for claim in listed for key in claim.digests()})
    return {position for position, claim in enumerate(listed) if claim.covered_by(stones)}
