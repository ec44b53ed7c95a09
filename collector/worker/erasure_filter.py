"""Decides which newly assembled traces an erasure covers: those from before it, and those that repeat what it took."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from sqlalchemy import Connection

from collector.maintenance.erasure import id_search
from collector.maintenance.erasure.mentions import MentionReader, Mentions, start_of
from collector.maintenance.erasure.related_turns import history_texts
from collector.otlp.records import Log, RawTrace, Span
from collector.store import Store, parquet, tombstones
from collector.store.tombstones import Erasable, Tombstones, digest
from schemas.trajectory import Trajectory

_Conversation = tuple[str, str]  # a service and a conversation id


@dataclass
class _KeptTurns:
    """The turns that the store keeps under a conversation id."""

    users: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)


class ErasureFilter:
    """For one batch: `read` each trace, `decide`, then `record`. It does nothing while the store has no tombstone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.catalog.read() as db:
            self._last_erasure = tombstones.latest(db)
        self._mentions: dict[str, Mentions] = {}
        self._refused: set[str] = set()
        self._voted: set[str] = set()
        self._notes: set[str] = set()

    @cached_property
    def _reader(self) -> MentionReader:
        return MentionReader(self._store.settings.normalize)

    def read(self, trace: RawTrace, is_run: bool) -> None:
        """Only a trace that could be covered is searched, as that costs about as much as assembling it."""
        if not self._last_erasure:
            return
        records: list[Span | Log] = [*trace.spans, *trace.logs]
        points_back = not is_run and (
            any(span.proto.links or span.proto.events for span in trace.spans)
            or any("gen_ai.response.id" in record.attributes for record in records)
        )
        if points_back or not self._last_erasure < min(map(start_of, records)) <= datetime.now(UTC):
            self._reader.add_records(records, self._mentions.setdefault(trace.trace_id, Mentions()))

    def decide(self, unassembled: Collection[str], runs: Sequence[Trajectory]) -> None:
        if not self._last_erasure:
            return
        for trace, found in id_search.read_mentions(self._store, id_search.read_index(self._store, unassembled)):
            self._mentions[trace.trace_id] = found
        in_runs = {trace_id: run for run in runs for trace_id in run.trace_ids}
        traces = {trace.trace_id: trace for trace in id_search.read_index(self._store, {*self._mentions, *in_runs})}
        of_runs = [tombstones.of_run(tombstones.identity(run), traces[run.trace_ids[0]].arrived_at) for run in runs]
        stated, hinted = {}, {}
        for trace in (traces[id_] for id_ in self._mentions if id_ in traces):
            found, run = self._mentions[trace.trace_id], in_runs.get(trace.trace_id)
            is_run = bool(run) or trace.batch is not None
            stated[trace.trace_id] = found.as_erasable(trace.service, trace.arrived_at, is_run)
            if not found.users and not (run.user_id if run else is_run):
                hinted[trace.trace_id] = found.hinted_users(trace.arrived_at)
        keys = {key for erasable in (*of_runs, *stated.values(), *hinted.values()) for key in erasable.digests()}
        keys.update(tombstones.message_digest(run.conversation_id, run.service) for run in runs if run.conversation_id)
        keys.update(
            key
            for m in self._mentions.values()
            for ids, _ in m.voters.values()
            for key in tombstones.user_digests(*ids)
        )
        with self._store.catalog.read() as db:
            erased_at = tombstones.look_up(db, keys)
        self._refused.update(trace_id for trace_id, erasable in stated.items() if erasable.covered_by(erased_at))
        self._voted = {id_ for id_ in stated if self._mentions[id_].erased_votes(traces[id_].received_at, erased_at)}
        hints = {trace_id for trace_id, erasable in hinted.items() if erasable.covered_by(erased_at)}
        self._refused |= hints - in_runs.keys()
        self._decide_runs(list(zip(runs, of_runs, strict=True)), hints, erased_at)

    def _decide_runs(
        self, runs: Sequence[tuple[Trajectory, Erasable]], hints: set[str], erased_at: dict[str, datetime]
    ) -> None:
        suspect = {run.id: self._erased_texts(run, erasable, erased_at) for run, erasable in runs}
        doubtful = [
            run
            for run, erasable in runs
            if suspect[run.id]
            or hints.intersection(run.trace_ids)
            or any(key in erased_at and digest("member", key) not in erased_at for key in erasable.conversations)
        ]
        kept = self._kept(doubtful, {text for texts in suspect.values() for text in texts})
        for run, erasable in runs:
            if run.user_id and not erasable.erased_users(erased_at):
                kept[_conversation(run)].users.add(run.user_id)
        for run, erasable in sorted(runs, key=lambda pair: pair[0].started_at):
            others, closed = kept[_conversation(run)], [key for key in erasable.conversations if key in erased_at]
            if len(others.users) > 1:  # the id is shared, so its tombstone is not every user's
                known = {digest("member", key) for key in closed} - erased_at.keys()
                self._notes |= known
                erased_at |= dict.fromkeys(known, datetime.now(UTC))
            own = {text.strip() for text in (run.user_message, run.final_response) if text}
            repeated = suspect[run.id] - own - others.texts
            if _words_unknown(run, erased_at):  # then any history is suspect, unless the store has some of it
                repeated = repeated if repeated == suspect[run.id] - own and len(others.users) < 2 else set()
            is_hinted = hints.intersection(run.trace_ids) and not (run.conversation_id and others.users)
            if repeated or is_hinted or erasable.covered_by(erased_at) or self._refused.intersection(run.trace_ids):
                self._refused.update(run.trace_ids)
                continue
            others.texts |= own
            if not all(tombstones.is_reopened(key, erased_at) for key in closed):
                session = digest("session", run.conversation_id or "")
                self._notes.update(digest("reopened", key) for key in (*closed, session))

    def _erased_texts(self, run: Trajectory, erasable: Erasable, erased_at: Tombstones) -> set[str]:
        """The messages of its history that may be erased ones."""
        if not (run.conversation_id and run.history):
            return set()
        closed = [key for key in erasable.conversations if key in erased_at]
        is_member = not closed or any(erasable.may_be_member(key, erased_at) for key in closed)
        if _words_unknown(run, erased_at):
            return history_texts(run.history, closely=True) if closed and is_member else set()
        texts = {
            tombstones.message_digest(run.conversation_id, run.service, t): t
            for t in history_texts(run.history, is_member)
        }
        with self._store.catalog.read() as db:
            return {texts[key] for key in tombstones.look_up(db, texts)}

    def _kept(self, runs: Sequence[Trajectory], texts: Collection[str]) -> defaultdict[_Conversation, _KeptTurns]:
        """Of their messages, only those among `texts`. Two users are enough to tell that an id is shared."""
        kept: defaultdict[_Conversation, _KeptTurns] = defaultdict(_KeptTurns)
        if ids := {run.conversation_id for run in runs if run.conversation_id}:
            with self._store.query(public=False) as connection:
                connection.register("ids", parquet.column("id", ids))
                connection.register("texts", parquet.column("text", texts))
                for service, id_, users, kept_texts in connection.execute(_KEPT).fetchall():
                    kept[service, id_] = _KeptTurns(set(filter(None, users)), set(kept_texts or ()))
        return kept

    def record(self, db: Connection, runs: Sequence[Trajectory]) -> set[str]:
        """Add the tombstones, and return the runs' traces that must stay out of the views."""
        now, in_runs = datetime.now(UTC), {trace_id: run for run in runs for trace_id in run.trace_ids}
        # An erasure may have come since the decision.
        erased = tombstones.look_up(db, (digest("trace", id_) for id_ in (*in_runs, *self._refused)))
        refused = self._refused | {id_ for id_ in in_runs if erased and digest("trace", id_) in erased}
        new = {key: now for id_ in refused if (key := digest("trace", id_)) not in erased}
        tombstones.add_without_purge(db, dict.fromkeys(self._notes, now))
        tombstones.add(db, new | {digest("voted", trace_id): now for trace_id in self._voted})
        tombstones.count_refused(db, traces=len(new))
        if erased:
            tombstones.request_purge(db)
        return {id_ for run in runs if refused.intersection(run.trace_ids) for id_ in run.trace_ids}


_KEPT = r"""
    SELECT service, conversation_id, [min(user_id), max(user_id)], list(DISTINCT text) FILTER (text IN (FROM texts))
    FROM (
        SELECT service, conversation_id, user_id,
            regexp_replace(unnest([user_message, final_response]), '^\s+|\s+$', '', 'g') AS text
        FROM internal.trajectories WHERE conversation_id IN (FROM ids)
    ) GROUP BY ALL"""


def _conversation(run: Trajectory) -> _Conversation:
    return run.service, run.conversation_id or ""


def _words_unknown(run: Trajectory, erased_at: Tombstones) -> bool:
    return tombstones.message_digest(run.conversation_id or "", run.service) not in erased_at
