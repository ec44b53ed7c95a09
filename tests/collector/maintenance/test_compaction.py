import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import duckdb
import pytest
from sqlalchemy import func, select

from collector.maintenance import upkeep
from collector.maintenance.compaction import FAN_IN, FULL_PLAIN_BYTES, to_merge
from collector.maintenance.rewrite import LiveFile, list_files
from collector.store import Store, files, raw
from collector.store.tables.store import superseded
from collector.worker.pipeline import BATCH_BYTES
from schemas.settings import Settings
from tests.support.stored import runs, sql
from tests.support.traffic import ingest, trace_id, turn, vote


def test_compaction_changes_no_reader_s_result_and_late_spans_still_find_their_trace(store):
    turns = [turn(str(n), calls=[("look", {"n": n}, "ok")], hours_ago=n + 1) for n in range(FAN_IN)]
    for spans in turns:
        ingest(store, spans[1:])
    ingest(store, turns[0][:1])
    before = runs(store)
    with store.query() as earlier:
        upkeep.run(store)
        assert earlier.execute("SELECT count(*) FROM trajectories").fetchall() == [(FAN_IN,)]
    assert runs(store) == before
    assert [len(list_files(store, kind)) for kind in ("raw", "trajectories")] == [1, 1]
    with store.catalog.read() as db:
        assert db.scalar(select(func.count()).select_from(superseded)) == 0
    ingest(store, turns[1][:1])
    assert [run.input_tokens for run in runs(store)] == [100] * (FAN_IN - 2) + [200, 200]


def test_replaced_files_and_old_orphans_are_deleted(tmp_path):
    with Store(Settings(data=tmp_path / "data", worker={"grace_minutes": 0})) as store:
        for n in range(FAN_IN):
            ingest(store, turn(str(n)))
            vote(store, trace_id=trace_id(str(n)))
        old, young = store.files.path("raw/1.parquet"), store.files.path("raw/2.parquet")
        old.touch()
        young.touch()
        os.utime(old, (0, 0))
        upkeep.run(store)
        kinds = sorted(name.partition("/")[0] for name in store.files.listing())
        assert (kinds, young.exists()) == (["feedback", "raw", "raw", "trajectories"], True)
        assert sql(store, "SELECT count(user_feedback) FROM trajectories") == [(FAN_IN,)]


def test_a_year_of_small_files_stays_few_and_is_rewritten_few_times():
    full, size, start = 16 << 20, 9000, datetime(2026, 1, 1, tzinfo=UTC)
    live, rewritten = [], 0
    for n in range(20_000):
        live.append(LiveFile(str(n), 1, size, start + timedelta(minutes=n), start))
        while names := set(to_merge(live, full)):
            merged = [file for file in live if file.name in names]
            total = sum(file.bytes for file in merged)
            rewritten += total
            live = [*(file for file in live if file.name not in names), merged[0]._replace(bytes=total)]
    assert len(live) <= 20_000 * size / full + 4 * FAN_IN
    assert rewritten <= 4 * 20_000 * size


def test_files_that_are_large_only_once_decompressed_are_merged_few_at_a_time_or_not_at_all():
    now = datetime.now(UTC)
    for share, merged in ((1000, 20), (4, 4), (1, 0)):
        live = [LiveFile(str(n), 1, 1000, now, now, FULL_PLAIN_BYTES // share) for n in range(20)]
        assert len(to_merge(live, 8 << 20)) == merged


def save_large_spans(store, spans_a_file):
    record = os.urandom(200_000)
    rows = [raw.RawRow(trace_id(str(n)), "span", b"", b"", record) for n in range(spans_a_file)]
    for _ in range(FAN_IN):
        written = raw.write(store.files, rows, batch := files.new_batch(), datetime.now(UTC))
        with store.catalog.write() as db:
            files.register(db, written, batch)


@pytest.mark.embedded
def test_merged_spans_can_be_read_in_groups_no_larger_than_a_sealed_batch(store):
    save_large_spans(store, 20)
    upkeep.run(store)
    [merged] = list_files(store, "raw")
    query = "SELECT max(total_uncompressed_size) FROM parquet_metadata(?)"
    assert duckdb.execute(query, [store.files.location(merged.name)]).fetchone()[0] <= BATCH_BYTES


@pytest.mark.slow
@pytest.mark.embedded
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_rewrite_holds_little_of_a_file_however_far_that_decompresses(store):
    save_large_spans(store, 400)
    script = f"""
from collector.common.configuration import load_settings
from collector.store import Store
from collector.maintenance.rewrite import list_files, rewrite
with Store(load_settings()) as store:
    for erased in ([], ["{trace_id("7")}"]):
        rewrite(store, "raw", [file.name for file in list_files(store, "raw")], without=erased)
print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
    peak_kib = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert ([file.rows for file in list_files(store, "raw")], peak_kib < 400 << 10) == ([399 * FAN_IN], True)
