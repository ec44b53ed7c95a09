"""Streams the turns of many conversations in one pass, unsorted, so that only the unfinished ones are in memory."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from duckdb import DuckDBPyConnection

from collector.store import parquet, queries, rows
from miner.mining.stratified_sample import FEW_TURNS, SampledConversation
from schemas.trajectory import Trajectory

_COLUMNS = (
    *("id", "trace_ids", "service", "conversation_id", "user_id", "started_at", "user_message", "final_response"),
    *(
        "steps",
        "total_steps",
        "cost_usd",
        "crashed",
        "error",
        "missing",
        "context",
        "system_prompt",
        "tools",
        "history",
    ),
)
_SPELT = {"started_at": "epoch(started_at)", "history": "CASE WHEN place = 0 THEN history END"}
_WANTED = {"id": "VARCHAR", "owner": "BIGINT", "place": "BIGINT"}


def load(
    connection: DuckDBPyConnection, subjects: Sequence[SampledConversation]
) -> Iterator[tuple[int, list[Trajectory]]]:
    """Each subject's position and its turns, with the fields that mining reads. The order is the store's."""
    if not subjects:
        return
    wanted = [(turn, owner, place) for owner, it in enumerate(subjects) for place, turn in enumerate(it.turn_ids)]
    connection.register("wanted_turns", parquet.table(_WANTED, wanted))
    connection.execute("CREATE OR REPLACE TEMP TABLE wanted AS SELECT * FROM wanted_turns")
    first, last = min(it.began for it in subjects) - 1, max(it.ended for it in subjects) + 1
    where = f"started_at BETWEEN to_timestamp({first}) AND to_timestamp({last})"
    if len(wanted) <= FEW_TURNS:
        where = queries.only(connection, (turn for turn, _, _ in wanted))
    connection.execute(f"""
        SELECT owner, place, {", ".join(_SPELT.get(name, name) for name in _COLUMNS)}
        FROM internal.trajectories JOIN wanted USING (id) WHERE {where}
    """)
    decoder, shared = rows.Decoder(_COLUMNS), lru_cache(64)(lambda text: text)
    unfinished: dict[int, dict[int, Trajectory]] = {}
    while found := connection.fetchmany(128):
        for owner, place, *row in found:
            turns = unfinished.setdefault(owner, {})
            turn = turns[place] = decoder.trajectory(row)
            turn.system_prompt = shared(turn.system_prompt)
            if len(turns) == len(subjects[owner].turn_ids):
                del unfinished[owner]
                yield owner, [turns[place] for place in sorted(turns)]
