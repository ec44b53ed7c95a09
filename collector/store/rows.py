"""Trajectories as Parquet rows. Lists and filters need only the narrow columns; the wide ones hold JSON."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from collector.store import parquet
from collector.store.files import Files, NewFile
from schemas.jsontext import Json
from schemas.trajectory import Message, Retrieval, Step, ToolDefinition, Trajectory

_PLAIN = {
    "id": "VARCHAR",
    "trace_ids": "VARCHAR[]",
    "service": "VARCHAR",
    "environment": "VARCHAR",
    "conversation_id": "VARCHAR",
    "user_id": "VARCHAR",
    "started_at": "TIMESTAMPTZ",
    "duration_ms": "DOUBLE",
    "user_message": "VARCHAR",
    "final_response": "VARCHAR",
    "total_steps": "BIGINT",
    "llm_calls": "BIGINT",
    "input_tokens": "BIGINT",
    "output_tokens": "BIGINT",
    "cost_usd": "DOUBLE",
    "crashed": "BOOLEAN",
    "error": "VARCHAR",
    "outcome": "VARCHAR",
    "agent": "VARCHAR",
    "agent_version": "VARCHAR",
    "prompt_version": "VARCHAR",
    "model": "VARCHAR",
    "dialects": "VARCHAR[]",
    "missing": "VARCHAR[]",
    "span_ids": "VARCHAR[]",
    "response_ids": "VARCHAR[]",
    "system_prompt": "VARCHAR",
}
_NESTED: Mapping[str, TypeAdapter[Any]] = {
    "context": TypeAdapter(dict[str, Json]),
    "steps": TypeAdapter(list[Step]),
    "history": TypeAdapter(list[Message]),
    "tools": TypeAdapter(list[ToolDefinition]),
    "retrievals": TypeAdapter(list[Retrieval]),
}
_MESSAGE = TypeAdapter(Message).serializer
FIELDS = _PLAIN | dict.fromkeys(_NESTED, "JSON")
LAYOUT = FIELDS | {"batch": "BIGINT"}
STORED = {name: "VARCHAR" if kind == "JSON" else kind for name, kind in LAYOUT.items()}
_STARTED_AT = list(LAYOUT).index("started_at")
GROUP_ROWS = 2048
REPEATED = ("service", "environment", "outcome", "agent", "agent_version", "model", "system_prompt", "tools")


def _json(field: str, value: object) -> str | None:
    return None if value is None else _NESTED[field].dump_json(value, exclude_none=True).decode()


class Encoder:
    """Makes the rows of one batch."""

    def __init__(self, batch: int) -> None:
        self.batch = batch
        self._plain = attrgetter(*_PLAIN)
        # Runs share one list of tool definitions. The list is held so that its id stays its own.
        self._tools: dict[int, tuple[object, str | None]] = {}
        self._messages: dict[
            int, tuple[Message, str]
        ] = {}  # the same, for the history that a conversation's turns share

    def row(self, run: Trajectory) -> tuple[Any, ...]:
        key = id(run.tools[0]) + len(run.tools) if run.tools else 0
        known = self._tools.get(key)
        if known is None or known[0] != run.tools:
            known = self._tools[key] = (run.tools, _json("tools", run.tools))
        nested = _json("context", run.context), _json("steps", run.steps), self._history(run.history)
        return *self._plain(run), *nested, known[1], _json("retrievals", run.retrievals), self.batch

    def _history(self, messages: list[Message] | None) -> str | None:
        if messages is None:
            return None
        known = self._messages
        for message in messages:
            if id(message) not in known:
                known[id(message)] = message, _MESSAGE.to_json(message, exclude_none=True).decode()
        return f"[{','.join([known[id(message)][1] for message in messages])}]"


class Decoder:
    """Makes trajectories from rows that have the given columns."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._parsers: dict[str, Callable[[str], Any]] = {
            name: adapter.validate_json for name, adapter in _NESTED.items() if name in columns
        }
        if "tools" in self._parsers:
            self._parsers["tools"] = lru_cache(64)(self._parsers["tools"])

    def trajectory(self, row: Sequence[Any]) -> Trajectory:
        values = dict(zip(self._columns, row, strict=True))
        for name, parse in self._parsers.items():
            values[name] = values[name] and parse(values[name])
        return Trajectory.model_validate(values)


def write(files: Files, rows: Sequence[Sequence[Any]]) -> NewFile:
    data = parquet.table(LAYOUT, rows)
    writer: Callable[[Path], None] = partial(parquet.write, data=data, group_rows=GROUP_ROWS, repeated=REPEATED)
    written = files.write("trajectories", len(rows), writer, (row[_STARTED_AT] for row in rows))
    return written._replace(plain_bytes=data.nbytes)
