"""Every turn that the store holds: trajectories, their earlier versions, and the copies that cases keep."""

import heapq
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import select

from collector.maintenance.erasure.id_search import batch_time, stream_rows
from collector.maintenance.rewrite import list_files
from collector.store import Store, conversations, parquet, rows, tombstones
from collector.store.tables.queue import case_transcripts, cases
from collector.store.tombstones import RunIdentity
from collector.store.transcripts import unpack
from schemas.case import Transcript
from schemas.trajectory import Anchor, Gap, Message, Trajectory

_HISTORY = TypeAdapter(list[Message])
_IDENTITY = ", ".join(RunIdentity._fields)


class StoredCase(NamedTuple):
    case_id: str
    created_at: datetime
    anchor: Anchor
    transcript: Transcript


class TurnTexts(NamedTuple):
    run: RunIdentity
    message: str | None
    reply: str | None
    history: Sequence[Message]


class StoredTurns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._names = [file.name for file in list_files(store, "trajectories")]
        self._frozen = [
            (tombstones.identity(turn), case.created_at) for case in self.cases() for turn in case.transcript.turns
        ]

    def cases(self) -> Iterator[StoredCase]:
        """Cases outlive retention, so their transcripts may be all that still says whose they are."""
        query = select(cases.c.case_id, cases.c.created_at, cases.c.trace_id, cases.c.span_id, case_transcripts.c.body)
        for page in self._store.catalog.pages(query.join(case_transcripts), size=100):
            for case_id, created_at, trace_id, span_id, body in page:
                yield StoredCase(case_id, created_at, Anchor(trace_id, span_id), unpack(body))

    def identities(self) -> Iterator[tuple[RunIdentity, datetime]]:
        """Every turn, with a time by which it had arrived."""
        for *values, batch in stream_rows(self._store, self._names, f"SELECT {_IDENTITY}, batch FROM {{}}"):
            yield RunIdentity(*values), batch_time(batch)
        yield from self._frozen

    def span_ids(self, run_ids: Collection[str]) -> Iterator[str]:
        query = "SELECT unnest(span_ids) FROM {} WHERE id IN (FROM wanted)"
        return (span_id for (span_id,) in stream_rows(self._store, self._names, query, run_ids))

    def texts(self, conversation_ids: Collection[str]) -> Iterator[TurnTexts]:
        """What was said in the turns of these conversations, in start order."""
        columns = f"{_IDENTITY}, user_message, final_response, history"
        query = f"SELECT {columns} FROM {{}} WHERE conversation_id IN (FROM wanted) ORDER BY started_at"
        stored = (
            TurnTexts(RunIdentity(*values), message, reply, _HISTORY.validate_json(history or "[]"))
            for *values, message, reply, history in stream_rows(self._store, self._names, query, conversation_ids)
        )
        frozen = [
            TurnTexts(tombstones.identity(turn), turn.user_message, turn.final_response, turn.history or [])
            for turn in sorted(self._frozen_in(conversation_ids), key=lambda turn: turn.started_at)
        ]
        return heapq.merge(stored, frozen, key=lambda words: words.run.started_at)

    def keys(self, turns: Mapping[str, RunIdentity]) -> dict[str, str]:
        """The conversation key of each turn, going by the ids given here and the words that are stored."""
        given = {name: rows.LAYOUT[name] for name in ("id", "service", "conversation_id", "user_id", "started_at")}
        texts = {name: rows.LAYOUT[name] for name in conversations.COLUMNS if name == "id" or name not in given}
        encoder, places = rows.Encoder(0), [list(rows.LAYOUT).index(name) for name in texts]
        frozen = map(encoder.row, self._frozen_in({turn.conversation_id for turn in turns.values()}))
        source = "FROM frozen"
        if self._names:
            stored = f"FROM {self._store.files.source(self._names)} SEMI JOIN given USING (id)"
            source = f"SELECT {', '.join(texts)}, batch {stored} UNION ALL BY NAME {source}"
        with self._store.files.connect(threads=1) as connection:
            connection.register("ids", parquet.table(given, [[getattr(t, n) for n in given] for t in turns.values()]))
            layout = texts | {"batch": "BIGINT"}
            connection.register("copies", parquet.table(layout, [[*(row[at] for at in places), 0] for row in frozen]))
            connection.execute(f"""
                CREATE TABLE given AS FROM ids;
                CREATE TABLE frozen AS FROM copies;
                CREATE TABLE turns AS SELECT * REPLACE (coalesce(missing, ['{Gap.HISTORY}']) AS missing)
                FROM given LEFT JOIN (SELECT DISTINCT ON (id) * FROM ({source}) ORDER BY batch DESC) USING (id)""")
            return dict(connection.execute(conversations.KEYS_OF_TURNS).fetchall())

    def _frozen_in(self, conversation_ids: Collection[str | None]) -> list[Trajectory]:
        if not any(run.conversation_id in conversation_ids for run, _ in self._frozen):
            return []
        turns = (turn for case in self.cases() for turn in case.transcript.turns)
        return [turn for turn in turns if turn.conversation_id in conversation_ids]
