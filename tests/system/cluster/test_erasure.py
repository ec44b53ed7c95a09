"""What PostgreSQL leaves on its disk. `tests/collector/maintenance` searches the rows and the bucket."""

from collector.admin.erase import ErasureTarget, erase, plan
from tests.support.stored import files_with
from tests.support.traffic import ingest, trace_id, turn, vote

SECRET = "the violet walrus"


def test_no_table_s_file_holds_an_erased_text(store, postgres):
    name = store.settings.storage.catalog.rpartition("/")[2]
    [(number,)] = postgres.execute(f"SELECT oid FROM pg_database WHERE datname = '{name}'")

    def on_disk():
        postgres.execute("ANALYZE", name)
        postgres.execute("CHECKPOINT")
        return files_with(postgres.data / "base" / str(number), SECRET)

    ingest(store, turn("a", ask=SECRET, user="u1"))
    for voter in ("u1", "u2"):
        vote(store, trace_id=trace_id("a"), user_id=voter, comment=SECRET)
    assert on_disk()
    erasure = plan(store, ErasureTarget(user="u1"))
    assert "PostgreSQL's log" in erasure.copies[-1]
    erase(store, erasure)
    assert on_disk() == []
