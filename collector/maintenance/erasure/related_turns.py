"""Follows an erased trace to the rest of its conversation, and no further where many people share the id."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from collector.maintenance.erasure import id_search, owners
from collector.maintenance.erasure.stored_turns import StoredTurns
from collector.store import Store, tombstones
from collector.store.tombstones import RunIdentity, digest
from schemas.trajectory import Message

_EVER = datetime.min.replace(tzinfo=UTC)
_DISTINCTIVE_LENGTH = 16  # anyone might send a shorter message


class SeedTrace(NamedTuple):
    """A trace whose conversation goes with it."""

    trace_id: str
    conversation: str  # a digest
    user: str | None  # a digest. With none, only the turns from this one on go
    until: datetime  # what arrived later is new traffic
    is_hint: bool = False  # it only speaks of the user, so it stays if the conversation is another's


@dataclass
class RelatedTraces:
    trace_ids: set[str] = field(default_factory=set)
    tombstones: dict[str, datetime] = field(default_factory=dict)


def find_conversations(store: Store, stored: StoredTurns, seeds: Sequence[SeedTrace]) -> RelatedTraces:
    """The seeds' conversations, by the store's one rule for which turns belong together."""
    members = _ConversationTurns(store, stored, seeds)
    keys = stored.keys(members.turns)
    groups = defaultdict(list)
    for turn in members.turns.values():
        groups[turn.service, turn.conversation_id, keys[turn.id]].append(turn)
    by_trace = defaultdict(list)
    for seed in seeds:
        by_trace[seed.trace_id].append(seed)
    found = RelatedTraces()
    arrivals = {t.trace_id: t.arrived_at for t in id_search.read_index(store, members.trace_ids)}
    whole = {}  # the ids under which a conversation goes from its start
    for name, turns in groups.items():
        named = {members.digest_of(turn.user_id) for turn in turns if turn.user_id}
        bounds = set()
        for turn in turns:
            for seed in (seed for trace_id in turn.trace_ids for seed in by_trace[trace_id]):
                # One trace may hold several users' runs.
                is_other_user = seed.user and turn.user_id and members.digest_of(turn.user_id) != seed.user
                if not (is_other_user or (seed.is_hint and named and seed.user not in named)):
                    bounds.add((_EVER if seed.user else turn.started_at, seed.until))
        if bounds:
            since, until = min(since for since, _ in bounds), max(until for _, until in bounds)
            for turn in turns:
                is_later = since <= turn.started_at or turn.trace_ids[0] in members.requests
                if is_later and min(turn.started_at, arrivals.get(turn.trace_ids[0], _EVER)) <= until:
                    found.trace_ids.update(turn.trace_ids)
            if since == _EVER:
                whole[name[:2]] = until
    found.tombstones = _conversation_tombstones(members, whole, found.trace_ids)
    return found


def _conversation_tombstones(
    members: "_ConversationTurns", whole: Mapping[tuple[str, str | None], datetime], erased: Collection[str]
) -> dict[str, datetime]:
    """An id gets a tombstone only where no turn is left under it."""
    left, users = set(), defaultdict(set)
    for turn in members.turns.values():
        name = turn.service, turn.conversation_id
        if turn.trace_ids[0] not in erased:
            left.add(name)
        elif turn.user_id:
            users[name].add(members.digest_of(turn.user_id))
    erased_at: dict[str, datetime] = {}
    for (service, id_), until in whole.items():
        if id_ and (service, id_) not in left:
            keys = [digest("conversation", id_, service)] if service else [id_]
            if service and all(other in whole and other not in left for other in members.uses[id_]):
                keys.append(digest("session", id_))
            for key in keys:
                erased_at |= dict.fromkeys(tombstones.conversation_digests(key, users[service, id_]), until)
    return erased_at


class _ConversationTurns:
    """The turns under the seeds' conversation ids. Traces with no trajectory, and expired ones, count as turns."""

    def __init__(self, store: Store, stored: StoredTurns, seeds: Sequence[SeedTrace]) -> None:
        self.turns: dict[str, RunIdentity] = {}
        self.uses: defaultdict[str, set[tuple[str, str | None]]] = defaultdict(set)  # of an id, in any service
        self.requests: set[str] = set()  # traces with no agent's work, which may carry any turn's words
        self._wanted = {seed.conversation for seed in seeds}
        self._names: dict[str, tuple[str, str]] = {}
        self._users: defaultdict[str, set[str]] = defaultdict(set)  # by trace, from other fields than a user id's
        self._digests: set[str] = set()
        names: dict[tuple[str, str | None], bool] = {}
        for run, _ in stored.identities():
            if (name := (run.service, run.conversation_id)) not in names:
                names[name] = self._is_wanted(*name)
            if names[name] and (run.user_id or run.id not in self.turns):  # an earlier version may lack the user
                self.turns[run.id] = run
        ids = {run.conversation_id for run in self.turns.values()}
        for service, id_ in names:
            if id_ and id_ in ids:
                self.uses[id_].add((service, id_))
        self._name_users(seeds, self._others(store, seeds))

    @property
    def trace_ids(self) -> set[str]:
        return {turn.trace_ids[0] for turn in self.turns.values()}

    def digest_of(self, user: str) -> str:
        return user if user in self._digests else digest("user", user)

    def _is_wanted(self, service: str, id_: str | None) -> bool:
        keys = tombstones.conversation_keys(id_, service)
        if not id_ or self._wanted.isdisjoint(keys):
            return False
        self._names[keys[1]] = self._names[keys[0]] = self._names.get(keys[1], (service, id_))
        return True

    def _others(self, store: Store, seeds: Sequence[SeedTrace]) -> list[RunIdentity]:
        """The turns that have no trajectory. On the way, it notes whom each trace names."""
        named = {(turn.service, turn.conversation_id) for turn in self.turns.values() if turn.user_id}
        held = {trace_id for turn in self.turns.values() for trace_id in turn.trace_ids}
        nameless = {t.trace_ids[0] for t in self.turns.values() if (t.service, t.conversation_id) not in named}
        traces = {
            *id_search.without_trajectory(store),
            *id_search.read_index(store, nameless | {seed.trace_id for seed in seeds}),
        }
        others = []
        for trace, found in id_search.read_mentions(store, traces, reads_content=False):
            homes = [self._names.get(key) for key in found.conversation_keys(trace.service) if key in self._wanted]
            homes += [(trace.service, id_) for id_ in found.conversations if self._is_wanted(trace.service, id_)]
            if (home := next(filter(None, homes), None)) or trace.trace_id in held:
                self._users[trace.trace_id].update(tombstones.user_digests(*found.users))
            if home and trace.trace_id not in held:
                if trace.state == "no_agent_work":
                    self.requests.add(trace.trace_id)
                others.append(_placeholder_turn(trace.trace_id, *home, min(found.started_at, trace.arrived_at)))
        for row in owners.look_up(store.catalog, "conversation", self._wanted):
            self._users[row.trace_id].add(row.owner)
            if row.trace_id not in held:
                home = self._names.get(row.conversation, ("", row.conversation))
                others.append(_placeholder_turn(row.trace_id, *home, row.started_at))
        return others

    def _name_users(self, seeds: Sequence[SeedTrace], others: Iterable[RunIdentity]) -> None:
        """A turn with no user id gets the user whom its other fields name, as a digest unless some turn states it."""
        stated = {digest("user", turn.user_id): turn.user_id for turn in self.turns.values() if turn.user_id}
        named = {(turn.service, turn.conversation_id) for turn in self.turns.values() if turn.user_id}
        own = {seed.trace_id: seed.user for seed in seeds if seed.user and not seed.is_hint}
        aliases = {user for seed in seeds for user in self._users[seed.trace_id]}  # such as a customer number
        for turn in [*self.turns.values(), *others]:
            user = own.get(turn.trace_ids[0])
            strangers = self._users[turn.trace_ids[0]] - aliases
            if not user and strangers:
                # Beside user ids proper, another kind of id does not show that a second person was there.
                if (turn.service, turn.conversation_id) not in named:
                    user = min(strangers)
                elif turn.id not in self.turns and not strangers & stated.keys():
                    continue
                else:
                    user = min(strangers & stated.keys(), default=None)
            elif not user:
                user = min(self._users[turn.trace_ids[0]] & {*own.values()}, default=None)
            if user and user not in stated:
                self._digests.add(user)
            self.turns[turn.id] = turn._replace(user_id=turn.user_id or (user and stated.get(user, user)))


def _placeholder_turn(trace_id: str, service: str, conversation_id: str, started_at: datetime) -> RunIdentity:
    return RunIdentity(f"{trace_id} {conversation_id}", service, conversation_id, None, started_at, [trace_id], [])


def history_texts(history: Iterable[Message], closely: bool) -> set[str]:
    """The messages by which a history is known to repeat a turn. Among many people, only their own longer ones tell."""
    texts = ((message.role, (message.content or "").strip()) for message in history)
    if closely:
        return {text for role, text in texts if text and role in ("user", "assistant")}
    return {text for role, text in texts if role == "user" and len(text) >= _DISTINCTIVE_LENGTH}


def find_repeats(stored: StoredTurns, runs: Collection[RunIdentity], now: datetime) -> RelatedTraces:
    """The turns whose history holds a message that only erased turns had, and tombstones for those messages."""
    found = RelatedTraces({trace_id for run in runs for trace_id in run.trace_ids})
    ids = {run.conversation_id for run in runs if run.conversation_id}
    erased: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    kept: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    users = defaultdict(set)
    for run, message, reply, history in stored.texts(ids) if ids else ():
        name, own = (run.service, run.conversation_id or ""), {text.strip() for text in (message, reply) if text}
        users[name].add(run.user_id)
        only_erased = (text for text in history_texts(history, closely=False) - own if text not in kept[name])
        if run.trace_ids[0] in found.trace_ids or not erased[name].isdisjoint(only_erased):
            found.trace_ids.update(run.trace_ids)
            erased[name] |= own
        else:
            kept[name] |= own
    for name, texts in erased.items():
        shortest = _DISTINCTIVE_LENGTH if len(users[name] - {None}) > 1 else 1
        for text in ["", *(text for text in texts - kept[name] if len(text) >= shortest)] if texts else ():
            found.tombstones[tombstones.message_digest(name[1], name[0], text)] = now
    return found
