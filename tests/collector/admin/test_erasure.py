import pytest

from collector.admin.backups import back_up
from collector.admin.erase import ErasureTarget, erase, plan
from collector.admin.restore import restore
from collector.maintenance import upkeep
from collector.receiver.receiver import Receiver
from miner.queue import case_queue
from schemas.case import Pick
from tests.support.server import Server, lines, run
from tests.support.stored import holders, reopened, runs
from tests.support.traffic import ingest, request, span, trace_id, turn, vote

SECRET, USER, THREAD = "the violet walrus", "user-7731", "thread-5520"
OPENING = turn("a", ask=SECRET, calls=[("note", {"text": SECRET}, SECRET)], conversation=THREAD, user=USER, hours_ago=3)
FOLLOWING = turn("b", history=[(SECRET, "Noted.")], conversation=THREAD, hours_ago=2)
BYSTANDER = turn("other", answer="the green heron", conversation="c2", user="u2")


@pytest.fixture
def filled(store):
    """The subject's text is in superseded rows, retired files, votes, a case, a stray trace and the inbox."""
    ingest(store, OPENING[1:], BYSTANDER)
    ingest(store, OPENING[:1], FOLLOWING)
    ingest(store, [span(trace_id("handler"), 0, {"user.id": USER, "session.id": THREAD, "http.body": SECRET}, 1)])
    vote(store, response_id="resp-a", comment=SECRET)
    vote(store, trace_id=trace_id("other"), comment="the green heron", user_id="u2")
    case_queue.enqueue(store, [Pick(service="support", trajectory_id=run.id, reason="wrong") for run in runs(store)])
    Receiver(store).export("traces", request(OPENING))
    databases = {"table"} if store.shared else {"catalog.sqlite", "inbox.sqlite"}
    places = {name.partition("/")[0] for name in holders(store, SECRET)}
    assert places >= {"raw", "trajectories", "feedback", *databases}
    return store


def assert_erased(store):
    assert [(run.final_response, run.user_feedback) for run in runs(store)] == [("the green heron", "negative")]
    assert [case.conversation_id for case in case_queue.cases(store)] == ["c2"]
    for text in (SECRET, USER, THREAD, trace_id("a")):
        assert holders(store, text) == []


@pytest.mark.parametrize(
    "subject", [ErasureTarget(user=USER), ErasureTarget(conversation=THREAD), ErasureTarget(trace=trace_id("a"))]
)
@pytest.mark.slow
def test_no_file_holds_an_erased_text_even_after_it_is_sent_again(filled, subject):
    erase(filled, plan(filled, subject))
    assert_erased(filled)
    ingest(filled, OPENING, FOLLOWING)
    vote(filled, response_id="resp-a", comment=SECRET)
    assert_erased(filled)


@pytest.mark.slow
def test_the_command_previews_then_erases_while_a_server_runs(filled, tmp_path):
    with Server(tmp_path):
        run("collector", "backup", tmp_path / "before.tar")
        preview = run("collector", "erase", "--user", USER, input="").stdout
        assert "Nothing was erased" in preview
        assert f"backup {tmp_path / 'before.tar'}" in preview
        assert len(runs(filled)) == 3
        (result,) = lines("collector", "erase", "--user", USER, "--yes", "--json")
        assert [result[key] for key in ("conversations", "trajectories", "traces", "votes", "cases")] == [1, 2, 3, 1, 1]
        assert_erased(filled)


@pytest.mark.slow
def test_late_spans_of_an_erased_user_go_too_but_the_user_may_return(filled):
    erase(filled, plan(filled, ErasureTarget(user=USER)))
    ingest(
        filled,
        turn("late", ask=SECRET, user=USER),
        turn("next", history=[(SECRET, "Yes")], conversation=THREAD, hours_ago=-1),
    )
    assert_erased(filled)
    ingest(filled, turn("back", user=USER, conversation="fresh", hours_ago=-1))
    assert runs(filled)[-1].user_id == USER


@pytest.mark.slow
def test_a_case_is_erased_after_retention_has_dropped_its_trajectories(filled):
    runs(filled)
    with reopened(filled, retention={"raw_days": 1e-9, "trajectory_days": 1e-9}) as limited:
        upkeep.run(limited)
    assert runs(filled) == []
    erase(filled, plan(filled, ErasureTarget(user=USER)))
    assert [case.conversation_id for case in case_queue.cases(filled)] == ["c2"]
    assert holders(filled, SECRET) == []


@pytest.mark.slow
def test_an_erasure_is_applied_again_to_an_older_backup(filled, tmp_path):
    back_up(filled, tmp_path / "before.tar")
    erase(filled, plan(filled, ErasureTarget(user=USER)))
    restore(filled.settings, tmp_path / "before.tar", replace=True)
    assert_erased(filled)


def test_a_conversation_id_can_be_narrowed_to_its_service(store):
    ingest(store, turn("a", conversation="c"), service="one")
    ingest(store, turn("b", conversation="c"), service="two")
    erase(store, plan(store, ErasureTarget(conversation="c", service="one")))
    assert [run.service for run in runs(store)] == ["two"]
