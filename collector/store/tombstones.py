"""Hashes of what was erased, so that it is refused when it is sent again."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, TypeAlias

from sqlalchemy import Connection, delete, func, insert, select

from collector.store import state
from collector.store.database import chunks
from collector.store.tables.erasure import tombstones
from schemas.feedback import Feedback
from schemas.trajectory import Trajectory

Kind: TypeAlias = Literal[
    "user",
    "trace",
    "span",
    "response",
    "vote",
    "conversation",  # in one service, or in any
    "session",  # a conversation id that no service has left, for what cannot name its service
    "member",  # of an erased conversation. With no user, it says that the members are known
    "reopened",  # an erased conversation's id that has been used again
    "voted",  # a trace that stays, in which an erased user's vote travelled
    "said",  # an erased message of a conversation. With no text, it says that the messages are known
]
Stones: TypeAlias = Mapping[str, datetime]  # when each digest was erased

PENDING = "erasure:pending"  # counts additions that the store does not conform to yet
SEARCH_FROM = "erasure:search_from"  # the first batch whose spans have yet to be searched for erased ids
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


def digest(kind: Kind, value: str, within: str | None = None) -> str:
    return hashlib.sha256(f"{kind}:{value}{chr(31) + within if within else ''}".encode(errors="replace")).hexdigest()


def add(db: Connection, stones: Stones) -> None:
    if stones:
        note(db, stones)
        state.increment(db, PENDING)


def adopt(db: Connection, stones: Stones, search_from: int = 0) -> None:
    """Add tombstones that were worked out without the batches from `search_from` on."""
    known = look_up(db, stones)
    if new := {key: at for key, at in stones.items() if key not in known or known[key] < at}:
        add(db, new)
        state.write(db, SEARCH_FROM, min(search_from, int(state.read(db, SEARCH_FROM) or search_from)))


def note(db: Connection, stones: Stones) -> None:
    """Add tombstones that ask for no purge."""
    for chunk in chunks(stones):
        known = look_up(db, chunk)
        db.execute(delete(tombstones).where(tombstones.c.digest.in_(chunk)))
        rows = [{"digest": key, "erased_at": max(stones[key], known.get(key, stones[key]))} for key in chunk]
        db.execute(insert(tombstones), rows)


def _any(db: Connection) -> bool:
    return bool(db.scalar(select(tombstones.c.digest).limit(1)))


def recheck(db: Connection) -> None:
    """Have the next flush or upkeep hold the store to its tombstones again."""
    if _any(db):
        state.increment(db, PENDING)


def count_refused(db: Connection, traces: int = 0, votes: int = 0) -> None:
    for name, count in (("traces", traces), ("votes", votes)):
        if count:
            state.increment(db, REFUSED[name], count)
            state.write(db, REFUSED_AT, datetime.now(UTC).isoformat())


def look_up(db: Connection, digests: Iterable[str]) -> dict[str, datetime]:
    """`digests` is not even read while nothing has been erased."""
    if not _any(db):
        return {}
    queries = (select(tombstones).where(tombstones.c.digest.in_(chunk)) for chunk in chunks(digests))
    return {row.digest: row.erased_at for query in queries for row in db.execute(query)}


def every(db: Connection) -> dict[str, datetime]:
    return {row.digest: row.erased_at for row in db.execute(select(tombstones))}


def latest(db: Connection) -> datetime | None:
    last: datetime | None = db.scalar(select(func.max(tombstones.c.erased_at)))
    return last


def conversation_keys(conversation_id: str | None, service: str | None) -> list[str]:
    if not conversation_id:
        return []
    narrow = digest("conversation", conversation_id, service) if service else digest("session", conversation_id)
    return [digest("conversation", conversation_id), narrow]


def closing(key: str, members: Iterable[str]) -> list[str]:
    """The tombstones of a conversation. Its id may be one that other users are yet to send, so it names its own."""
    named = [digest("member", key, user) for user in members]
    return [key, *named, digest("member", key)] if named else [key]


def said(conversation_id: str, service: str, text: str = "") -> str:
    return digest("said", text.strip(), digest("conversation", conversation_id, service))


class Claims(NamedTuple):
    """The tombstones that would cover something. A user's or a conversation's covers what came before it."""

    always: Sequence[str]
    users: Sequence[str]
    conversations: Sequence[str]
    at: datetime  # its own time, or its arrival if that is earlier: a clock may be fast
    untargeted: bool = False  # a vote that says only which conversation it is about

    def digests(self) -> Iterator[str]:
        yield from (*self.always, *self.users)
        for key in self.conversations:
            yield from (key, digest("member", key), digest("reopened", key))
            yield from (digest("member", key, user) for user in self.users)

    def touch(self, stones: Stones) -> bool:
        """Whether any of them has a tombstone, whatever its time."""
        return any(key in stones for key in (*self.always, *self.users, *self.conversations))

    def erased_users(self, stones: Stones) -> list[str]:
        return [user for user in self.users if user in stones and self.at <= stones[user]]

    def covered_by(self, stones: Stones) -> bool:
        return (
            any(key in stones for key in self.always)
            or bool(self.erased_users(stones))
            or any(self._belongs_to(key, stones) for key in self.conversations if key in stones)
        )

    def may_be_member(self, key: str, stones: Stones) -> bool:
        return digest("member", key) not in stones or self._is_member(key, stones)

    def _is_member(self, key: str, stones: Stones) -> bool:
        return not self.users or any(digest("member", key, user) in stones for user in self.users)

    def _belongs_to(self, key: str, stones: Stones) -> bool:
        if self.at <= stones[key]:
            return self.may_be_member(key, stones)
        return self.untargeted and self._is_member(key, stones) and not is_reopened(key, stones)


def is_reopened(key: str, stones: Stones) -> bool:
    return stones.get(digest("reopened", key), stones[key]) > stones[key]


def users(*user_ids: str | None) -> list[str]:
    return [digest("user", user_id) for user_id in user_ids if user_id]


def of_run(run: Identity, arrived_at: datetime | None = None) -> Claims:
    traces = [digest("trace", id_) for id_ in run.trace_ids]
    at = min(run.started_at, arrived_at or run.started_at)
    return Claims(traces, users(run.user_id), conversation_keys(run.conversation_id, run.service), at)


def of_vote(vote: Feedback) -> Claims:
    targets: dict[Kind, str | None] = {"trace": vote.trace_id, "response": vote.response_id}
    targets["span"] = None if vote.trace_id else vote.span_id
    always = [digest("vote", vote.id), *(digest(kind, value) for kind, value in targets.items() if value)]
    conversations = conversation_keys(vote.conversation_id, vote.service)
    at = min(vote.given_at, vote.received_at)
    return Claims(always, users(vote.user_id), conversations, at, untargeted=not any(targets.values()))


def covered(db: Connection, claims: Iterable[Claims]) -> set[int]:
    """The positions of the claims that a tombstone covers."""
    if not _any(db):
        return set()
    listed = list(claims)
    stones = look_up(db, {key for claim in listed for key in claim.digests()})
    return {position for position, claim in enumerate(listed) if claim.covered_by(stones)}
