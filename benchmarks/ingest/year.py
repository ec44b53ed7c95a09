"""A year's store, made by copying a small store's trajectories under new ids and times.

The last eight days are whole. Older files have no steps, history, tools or system prompt, and there are no raw spans:
neither ingest nor a week's query reads those. The catalog lists every trace, and one trajectory in 50 has a vote.
"""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from duckdb import DuckDBPyConnection

from collector.receiver.receiver import Receiver
from collector.store import Store, duckdb_engine, files, rows
from collector.store.database import chunks
from collector.store.state import mark_changed
from collector.worker.flush import flush
from schemas.feedback import Feedback
from schemas.settings import Settings

FILE_ROWS = 10_000
WEEK = "started_at > now() - INTERVAL 7 DAYS"
QUERIES = {
    "The week's thumbs-downs, with their steps": f"FROM trajectories WHERE {WEEK} AND user_feedback = 'negative'",
    "The week's totals by day": f"""
        SELECT started_at::DATE, count(*), sum(cost_usd), count(user_feedback) FROM trajectories
        WHERE {WEEK} GROUP BY 1""",
    "The week's errors by tool": f"SELECT name, count(*), count(error) FROM tool_calls WHERE {WEEK} GROUP BY 1",
    "The week's conversations": f"SELECT count(*), avg(turns) FROM conversations WHERE {WEEK}",
}
_STOCK_DUCKDB = """
import duckdb, sys, time
began, cpu = time.monotonic(), time.process_time()
db = duckdb.connect(sys.argv[1], read_only=True)
db.execute("SET enable_progress_bar = false; CREATE TEMP TABLE answer AS " + sys.argv[2])
assert db.sql("SELECT count(*) FROM answer").fetchall()[0][0]
print(time.monotonic() - began, time.process_time() - cpu)
"""


def query_seconds(folder: Path, query: str) -> list[float]:
    """On the clock and of CPU, in a new process, from opening the file."""
    printed = subprocess.check_output([sys.executable, "-c", _STOCK_DUCKDB, folder / "failmine.duckdb", query])
    return [float(word) for word in printed.split()]


def build(small: Path, folder: Path, size: int) -> None:
    with Store(Settings(data=small)) as source, Store(Settings(data=folder)) as store, source.query() as db:
        db.execute(
            """CREATE TABLE template AS SELECT row_number() OVER (ORDER BY conversation_id, started_at) - 1 AS place, *
            FROM internal.trajectories QUALIFY place < 2000 ORDER BY place"""
        )
        now = datetime.now(UTC)
        batches = [_write(store, db, numbers, size, now) for numbers in chunks(range(size), FILE_ROWS)]
        traces = db.execute(f"SELECT unhex(md5(n::VARCHAR)), n FROM range({size}) r(n) ORDER BY 1").fetchall()
        _index(folder, small, [(key, batches[n // FILE_ROWS]) for key, n in traces])
        Receiver(store).accept_feedback(
            [
                Feedback(id=str(n), source="api", trace_id=key.hex(), label=label, received_at=now)
                for key, n in traces
                if (label := {0: "negative", 50: "positive"}.get(n % 100))
            ]
        )
        flush(store)


def _write(store: Store, db: DuckDBPyConnection, numbers: list[int], size: int, now: datetime) -> int:
    """One file of copies. Returns its batch."""
    batch, step, last = files.new_batch(), timedelta(days=365) / size, numbers[-1]
    ages = [now - step * (size - number) for number in (numbers[0], last)]
    bare = ", '[]' AS steps" + "".join(f", NULL::VARCHAR AS {name}" for name in ("history", "tools", "system_prompt"))
    [(length,)] = db.execute("SELECT count(*) FROM template").fetchall()
    copies = " UNION ALL ".join(
        f"""SELECT * EXCLUDE (place, trace) REPLACE (
            trace || '-' || trace[:16] AS id, [trace] AS trace_ids, [trace[:16]] AS span_ids,
            conversation_id || '-{first}' AS conversation_id, user_id || '-{first}' AS user_id,
            TIMESTAMPTZ '{now}' - to_seconds(({size - first} - place) * {step.total_seconds()}::DOUBLE) AS started_at
            {bare if ages[1] < now - timedelta(days=8) else ""}
        ), {batch}::BIGINT AS batch
        FROM (SELECT *, md5(({first} + place)::VARCHAR) AS trace FROM template WHERE {first} + place <= {last})"""
        for first in numbers[::length]
    )
    options = f"FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {rows.GROUP_ROWS}"
    written = store.files.write(
        "trajectories",
        len(numbers),
        lambda to: db.execute(f"COPY ({copies}) TO {duckdb_engine.literal(to)} ({options})"),
        ages,
    )
    with store.catalog.write() as catalog:
        files.register(catalog, written, batch)
        mark_changed(catalog, "trajectories")
    return batch


def _index(folder: Path, small: Path, traces: list[tuple[bytes, int]]) -> None:
    """Rows like the small store's, with as many links to a trace as it has."""
    with closing(sqlite3.connect(small / "catalog.sqlite")) as db:
        like = db.execute("SELECT raw_batches, raw_bytes, received_at, service, spans, dialects FROM traces").fetchone()
        [share] = db.execute("SELECT (SELECT count(*) FROM links) * 1.0 / count(*) FROM traces").fetchone()
        [key_bytes] = db.execute("SELECT coalesce(max(length(key)), 0) FROM links").fetchone()
    with closing(sqlite3.connect(folder / "catalog.sqlite")) as db, db:
        db.execute("PRAGMA cache_size = -500000")
        db.executemany(
            """INSERT INTO traces (trace_id, batch, raw_batches, raw_bytes, received_at, service, spans, dialects,
            attempts, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 'assembled')""",
            (trace + like for trace in traces),
        )
        links = int(share * len(traces))
        owners = (traces[n * len(traces) // links][0] for n in range(links))
        db.executemany("INSERT INTO links (key, trace_id) VALUES (?, ?)", ((os.urandom(key_bytes), o) for o in owners))
