"""Hashes of what was erased, so that it is refused when it is sent again."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from sqlalchemy import Connection, delete, func, insert, select

from collector.store import state
from collector.store.database import chunks
from collector.store.tables.erasure import tombstones
from schemas.feedback import Feedback

if TYPE_CHECKING:
    from schemas.trajectory import Trajectory

TombstoneKind: TypeAlias = Literal[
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
Tombstones: TypeAlias = Mapping[str, datetime]  # when each digest was erased

PENDING = "erasure:pending"  # counts additions that the store does not conform to yet
SEARCH_FROM = "erasure:search_from"  # the first batch whose spans have yet to be searched for erased ids
REFUSED = {"traces": "erasure:refused_traces", "votes": "erasure:refused_votes"}
REFUSED_AT = "erasure:refused_at"


class RunIdentity(NamedTuple):
    """What erasure needs to know of a trajectory."""

    id: str
    service: str
    conversation_id: str | None
    user_id: str | None
    started_at: datetime
    trace_ids: Sequence[str]
    response_ids: Sequence[str]


def identity(run: "Trajectory") -> RunIdentity:
    return RunIdentity(*(getattr(run, name) for name in RunIdentity._fields))


def digest(kind: TombstoneKind, value: str, within: str | None = None) -> str:
    """The key of a tombstone. `within` narrows the value, as a service does a conversation id."""
    return hashlib.sha256(f"{kind}:{value}{chr(31) + within if within else ''}".encode(errors="replace")).hexdigest()


def add(db: Connection, erased_at: Tombstones) -> None:
    """Add tombstones, and ask for a purge."""
    if erased_at:
        add_without_purge(db, erased_at)
        state.increment(db, PENDING)


def add_and_search(db: Connection, erased_at: Tombstones, search_from: int = 0) -> None:
    """Add tombstones that were worked out without the batches from `search_from` on."""
    known = look_up(db, erased_at)
    if new := {key: at for key, at in erased_at.items() if key not in known or known[key] < at}:
        add(db, new)
        state.write(db, SEARCH_FROM, min(search_from, int(state.read(db, SEARCH_FROM) or search_from)))


def add_without_purge(db: Connection, erased_at: Tombstones) -> None:
    """Add tombstones that ask for no purge."""
    for chunk in chunks(erased_at):
        known = look_up(db, chunk)
        db.execute(delete(tombstones).where(tombstones.c.digest.in_(chunk)))
        rows = [{"digest": key, "erased_at": max(erased_at[key], known.get(key, erased_at[key]))} for key in chunk]
        db.execute(insert(tombstones), rows)


def _any(db: Connection) -> bool:
    return bool(db.scalar(select(tombstones.c.digest).limit(1)))


def request_purge(db: Connection) -> None:
    """Have the next flush or upkeep hold the store to its tombstones again."""
    if _any(db):
        state.increment(db, PENDING)


def count_refused(db: Connection, traces: int = 0, votes: int = 0) -> None:
    for name, count in (("traces", traces), ("votes", votes)):
        if count:
            state.increment(db, REFUSED[name], count)
            state.write(db, REFUSED_AT, datetime.now(UTC).isoformat())


def look_up(db: Connection, digests: Iterable[str]) -> dict[str, datetime]:
    """Those of the digests that have a tombstone. `digests` is not even read while nothing has been erased."""
    if not _any(db):
        return {}
    queries = (select(tombstones).where(tombstones.c.digest.in_(chunk)) for chunk in chunks(digests))
    return {row.digest: row.erased_at for query in queries for row in db.execute(query)}


def read_all(db: Connection) -> dict[str, datetime]:
    return {row.digest: row.erased_at for row in db.execute(select(tombstones))}


def latest(db: Connection) -> datetime | None:
    """When the last erasure was."""
    last: datetime | None = db.scalar(select(func.max(tombstones.c.erased_at)))
    return last


def conversation_keys(conversation_id: str | None, service: str | None) -> list[str]:
    """The digests of a conversation id: in any service, and then in this one."""
    if not conversation_id:
        return []
    narrow = digest("conversation", conversation_id, service) if service else digest("session", conversation_id)
    return [digest("conversation", conversation_id), narrow]


def conversation_digests(key: str, members: Iterable[str]) -> list[str]:
    """The tombstones of a conversation. Its id may be one that other users are yet to send, so it names its own."""
    named = [digest("member", key, user) for user in members]
    return [key, *named, digest("member", key)] if named else [key]


def message_digest(conversation_id: str, service: str, text: str = "") -> str:
    """With no text, the digest that says that the conversation's messages are known."""
    return digest("said", text.strip(), digest("conversation", conversation_id, service))


class Erasable(NamedTuple):
    """The digests by which something is erased. A user's or a conversation's tombstone covers what came before it."""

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

    def has_tombstone(self, erased_at: Tombstones) -> bool:
        """Whether any of them has a tombstone, whatever its time."""
        return any(key in erased_at for key in (*self.always, *self.users, *self.conversations))

    def erased_users(self, erased_at: Tombstones) -> list[str]:
        """Its users who were erased after its time."""
        return [user for user in self.users if user in erased_at and self.at <= erased_at[user]]

    def covered_by(self, erased_at: Tombstones) -> bool:
        return (
            any(key in erased_at for key in self.always)
            or bool(self.erased_users(erased_at))
            or any(self._belongs_to(key, erased_at) for key in self.conversations if key in erased_at)
        )

    def may_be_member(self, key: str, erased_at: Tombstones) -> bool:
        """False only if the erased conversation `key` is known to have been other users'."""
        return digest("member", key) not in erased_at or self._is_member(key, erased_at)

    def _is_member(self, key: str, erased_at: Tombstones) -> bool:
        return not self.users or any(digest("member", key, user) in erased_at for user in self.users)

    def _belongs_to(self, key: str, erased_at: Tombstones) -> bool:
        if self.at <= erased_at[key]:
            return self.may_be_member(key, erased_at)
        return self.untargeted and self._is_member(key, erased_at) and not is_reopened(key, erased_at)


def is_reopened(key: str, erased_at: Tombstones) -> bool:
    return erased_at.get(digest("reopened", key), erased_at[key]) > erased_at[key]


def user_digests(*user_ids: str | None) -> list[str]:
    return [digest("user", user_id) for user_id in user_ids if user_id]


def of_run(run: RunIdentity, arrived_at: datetime | None = None) -> Erasable:
    traces = [digest("trace", id_) for id_ in run.trace_ids]
    at = min(run.started_at, arrived_at or run.started_at)
    return Erasable(traces, user_digests(run.user_id), conversation_keys(run.conversation_id, run.service), at)


def of_vote(vote: Feedback) -> Erasable:
    targets: dict[TombstoneKind, str | None] = {"trace": vote.trace_id, "response": vote.response_id}
    targets["span"] = None if vote.trace_id else vote.span_id
    always = [digest("vote", vote.id), *(digest(kind, value) for kind, value in targets.items() if value)]
    conversations = conversation_keys(vote.conversation_id, vote.service)
    at = min(vote.given_at, vote.received_at)
    return Erasable(always, user_digests(vote.user_id), conversations, at, untargeted=not any(targets.values()))


def covered(db: Connection, erasable: Iterable[Erasable]) -> set[int]:
    """The positions of the items that a tombstone covers."""
    if not _any(db):
        return set()
    listed = list(erasable)
    erased_at = look_up(db, {key for claim in listed for key in claim.digests()})
    return {position for position, claim in enumerate(listed) if claim.covered_by(erased_at)}
