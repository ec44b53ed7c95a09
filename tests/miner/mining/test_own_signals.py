import pytest

from collector.store import views
from miner.mining.signals import custom
from schemas.errors import FailmineError
from schemas.settings.miner import MiningSettings
from tests.miner.mining import shop
from tests.support.commands import miner

LOOKED_UP = "SELECT trajectory_id, step, 'looked up ' || (args->>'order_id') AS evidence FROM tool_calls"


def matches(store, sql, on_fault=None, **settings):
    mining = MiningSettings(signals={"own": {"sql": sql}}, **settings)
    store.settings = store.settings.model_copy(update={"mining": mining})
    return custom.matches(store, views.current_files(store), "true", on_fault)


@pytest.fixture(params=["folder", "bucket"])
def either_store(request, week, store):
    """The bucket reads the same files, through the file system that DuckDB is given for S3."""
    if request.param == "bucket":
        from obstore.store import LocalStore

        from collector.store.cluster.bucket import Bucket

        store.files = Bucket("s3://unused/prefix", store.folder)
        store.files._objects = LocalStore(store.folder)
    return store


def test_a_signal_queues_an_unrated_conversation_with_its_evidence_and_step(store, configure):
    shop.traffic(store, good=2)
    sql = f"{LOOKED_UP} WHERE name = 'create_refund' AND conversation_id = '1001';"
    configure(f'[mining.signals.watched]\nsql = "{sql}"')
    (case,) = shop.lines("sample")
    assert (case["conversation_id"], case["origin"], case["focus_step"]) == ("1001", "silent", 2)
    assert case["reason"] == "unrated: watched: looked up 1001"


def test_a_weaker_signal_ranks_but_queues_nothing(store, configure):
    shop.traffic(store, good=3)
    sql = "SELECT id AS trajectory_id FROM trajectories WHERE conversation_id = '1001'"
    configure(f'[mining.signals.watched]\nsql = "{sql}"\nstrength = "likely"')
    worst = shop.lines("rank")[0]
    assert (worst["conversation_id"], worst["reasons"]) == ("1001", ["matched the signal watched"])
    assert shop.lines("sample") == []


@pytest.mark.embedded
def test_a_signal_reads_the_views_and_no_other_file(either_store, tmp_path):
    store = either_store
    disliked = "SELECT trajectory_id FROM feedback JOIN steps s USING (trajectory_id) WHERE s.name = 'cancel_order'"
    assert len(matches(store, disliked)) == 6
    (tmp_path / "notes.txt").write_text("private")
    raw = store.files.location(f"raw/{next((store.folder / 'raw').iterdir()).name}")
    for source in (
        f"read_text('{tmp_path}/notes.txt')",
        f"read_blob('{store.folder}/catalog.sqlite')",
        f"read_parquet('{raw}')",
        f"read_blob('{raw}')",
        f"glob('{tmp_path}/*')",
    ):
        with pytest.raises(FailmineError, match="may read only the store's views"):
            matches(store, f"SELECT id AS trajectory_id FROM trajectories, {source}")


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("SELECT id FROM trajectories", "a column named trajectory_id"),
        ("SELECT 1 AS trajectory_id; SELECT 2", "one SELECT"),
        ("DROP VIEW trajectories", "one SELECT"),
        ("SELECT trajectory_id FROM tool_cals", "tool_cals does not exist"),
        ("SELECT id AS trajectory_id FROM trajectories WHERE", "syntax error"),
        ("SELECT max(range)::VARCHAR AS trajectory_id FROM range(1000000000000000)", "ran for over"),
    ],
)
def test_a_broken_signal_is_named_with_its_cause(week, store, sql, cause):
    with pytest.raises(FailmineError, match=f"mining.signals.own cannot run: .*{cause}"):
        matches(store, sql, sql_seconds=0.2 if "range" in sql else 60)


def test_a_broken_signal_stops_a_command_before_it_queues_anything(week, configure):
    configure('[mining.signals.typo]\nsql = "SELEC 1"')
    result = miner("sample")
    assert result.exit_code == 2 and "mining.signals.typo cannot run" in result.output
    assert shop.lines("queue") == []
