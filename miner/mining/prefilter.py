"""A quick look at every turn, in SQL, for signs that make its conversation worth reading in full."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from collector.store import duckdb_engine, parquet
from miner.mining import phrases
from miner.mining.signals.calls import LOOP_CALLS
from miner.mining.signals.custom import Matches
from miner.tools.effects import Effects
from schemas.mining import Strength

# Steps are searched as text, which is several times quicker than parsing them. A false alarm only costs a reading.
_CALLS = r"""regexp_extract_all(steps, '"name":"[^"]*","args":[^}]*')"""
_TOOLS = r"""regexp_extract_all(steps, '"call_id":"[^"]*","name":"([^"]*)"', 1)"""
_REPEATS = f"[len(calls) - list_unique(calls) FOR calls IN [{_CALLS}]][1]"
# Anchored at the end, so that only the last step is searched.
_ENDS_CUT_OFF = '"finish_reason":"(?i:' + "|".join(phrases.CUT_OFF) + ')"[^{]*$'
_SIGN = f"""
    CASE
        WHEN crashed THEN 'crash'
        WHEN outcome = 'failed' THEN if(regexp_matches(steps, '{_ENDS_CUT_OFF}'), 'cut_off', 'failed')
        WHEN NOT regexp_matches(coalesce(final_response, ''), '\\S') THEN 'empty'
        WHEN total_steps >= {2 * LOOP_CALLS} AND {_REPEATS} >= {LOOP_CALLS - 1} THEN 'loop'
        WHEN contains(steps, '"error":"') THEN 'error'
        WHEN regexp_matches(final_response, {duckdb_engine.literal("(?i)" + phrases.CLAIM)}) THEN 'claim'
    END"""
# Modes are told apart by a tool: as a rule the last that failed, or else the last that was called.
_STEPS = """from_json(steps, '[{"name": "VARCHAR", "error": "VARCHAR"}]')"""
_TOOL = f"""coalesce(
    CASE WHEN contains(steps, '"error":"') THEN [it.name FOR it IN {_STEPS} IF it.error IS NOT NULL][-1] END,
    {_TOOLS}[-1], ''
)"""


def find_signs(connection: DuckDBPyConnection, selections: Sequence[str], effects: Effects, own: Matches) -> None:
    """Fill the table `signs` (id, sign, tool) for the turns that one of these conditions holds for."""
    turns = (f"SELECT id, steps, {_SIGN} AS sign FROM internal.trajectories WHERE {where}" for where in selections)
    connection.execute(f"""
        CREATE TEMP TABLE signs AS
        SELECT id, sign, {_TOOL} AS tool, CASE WHEN sign = 'claim' THEN {_TOOLS} END AS tools
        FROM ({" UNION ALL ".join(turns)}) WHERE sign IS NOT NULL
    """)
    named = connection.execute("SELECT DISTINCT unnest(tools) FROM signs").fetchall()
    writes = [tool for (tool,) in named if effects.may_change(tool)]
    connection.execute("DELETE FROM signs WHERE list_has_any(tools, ?::VARCHAR[])", [writes])
    clear = [(turn, f" {it.name}") for turn, found in own.items() for it in found if it.strength == Strength.CLEAR]
    connection.register("own_signs", parquet.table({"id": "VARCHAR", "sign": "VARCHAR"}, clear))
    connection.execute("INSERT INTO signs (id, sign, tool) SELECT id, sign, '' FROM own_signs")
