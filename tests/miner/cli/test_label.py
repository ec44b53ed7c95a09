import json

import click
import pytest

from miner.cli.prompt import display, inputs, session
from miner.queue import case_queue, claims, decisions, review
from schemas.case import Label, Transcript
from schemas.mining import Draft, Signal, SimilarRun
from schemas.scenario import Expectations
from schemas.trajectory import LlmStep, ToolCall, ToolResultStep, Trajectory
from tests.support.cases import REFUND, half_write, pick, refund_case
from tests.support.commands import miner
from tests.support.traffic import ingest, trace_id, turn

# In the order asked: follow-ups, lookup_order, create_refund and its two arguments, missing calls.
FIX_THE_REFUND = ["w", "", "", "f", "4521", "", ""]
DEFAULTS = [""] * 7


@pytest.fixture
def case(store):
    return refund_case(store)


def saved(store):
    return case_queue.labels(store)[0][1]


def test_queue_lists_cases_and_says_what_to_do(store):
    assert miner("queue").output == "The queue is empty. Next: miner sample\n"
    case = refund_case(store)
    assert case.case_id in miner("queue").output
    line = json.loads(miner("queue", "--json").stdout)
    assert {"case_id", "service", "conversation_id", "trajectory_id", "trace_id", "reason"} <= line.keys()
    assert (line["trace_id"], miner("queue", "--service", "other", "--json").stdout) == (trace_id("a2"), "")


def test_show_has_the_calls_the_results_and_the_complaint(case):
    shown = " ".join(miner("show", case.case_id[:6]).output.split())
    assert "Complaint Wrong order." in shown
    assert "◀ focus User Refund order 4521" in shown
    assert 'create_refund(order_id="4512", email="jane@acme.com") Result {"refund_id": "R-1"}' in shown
    assert miner("show", "nothing").exit_code == 2


def test_show_keeps_users_text_from_driving_the_terminal_and_shortens_results(store):
    ingest(store, turn("x", "\x1b[2Jhi\nTurn 9 of 9", calls=[("read", {}, "long " * 5000)]))
    shown = miner("show", trace_id("x")).output
    assert "\\x1b[2Jhi\n            Turn 9 of 9" in shown
    assert len(shown) < 2000 < len(miner("show", trace_id("x"), "--full").output)
    assert "Queued" in miner("queue", "--add", trace_id("x")).output


@pytest.mark.parametrize(
    "content",
    [
        "must_mention: [007]\ntags: [no]\n",
        '\ufeff{"must_mention": ["007"],\r\n"tags": ["no"]}',
        "- must_mention: [007]\n  tags: [no]\n  rubric:\n",
    ],
)
def test_a_label_file_is_read_as_it_was_meant(store, case, tmp_path, content):
    (tmp_path / "label").write_text(content, encoding="utf-8")
    said = miner("label", case.case_id, "--file", tmp_path / "label", "--by", "ana").output
    assert "source run fails" in said
    assert saved(store) == Label(must_mention=["007"], tags=["no"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("rubric: a\nexpected_tool: [b]", "label:2: expected_tool: unknown field; did you mean `expected_tools`?"),
        ("just words", "a label is a mapping"),
        ("[{}, {}]", "a list of 2"),
        ("graders: [{name: a, command: [ls]}]", "cannot run commands"),
        ("", "is empty"),
    ],
)
def test_a_bad_label_file_names_the_cause_and_changes_nothing(store, case, tmp_path, content, cause):
    (tmp_path / "label").write_text(content)
    refused = miner("label", case.case_id, "--file", tmp_path / "label", "--turn", "1")
    assert (refused.exit_code, cause in refused.output) == (2, True)
    assert case_queue.get(store, case.case_id) == case


def test_flags_skip_dismiss_reopen_and_undo(store, case):
    assert "back of the queue" in miner("label", "chat-a", "--skip").output
    assert "dismissed: user error" in miner("label", "chat-a", "--dismiss", "user error").output
    assert json.loads(miner("label", "chat-a", "--reopen", "--json").stdout)["status"] == "open"
    assert "dismissed: user error" in miner("label", "--undo").output
    assert miner("label", "--skip").exit_code == miner("label", "chat-a", "--skip", "--undo").exit_code == 2


def test_a_file_does_not_unhide_what_the_saved_label_hides(store, case, tmp_path):
    decisions.save_label(store, case.case_id, Label(rubric="Theirs", redact=["How can I help"]), by="bo", version=None)
    (tmp_path / "label").write_text("rubric: Mine")
    miner("label", case.case_id, "--file", tmp_path / "label")
    assert (saved(store).rubric, saved(store).redact) == ("Mine", ["How can I help"])


def test_undoing_a_colleagues_label_is_asked_first(store, case):
    decisions.save_label(store, case.case_id, Label(rubric="Theirs"), by="bo", version=None)
    for answer, status in (("n", "labelled"), ("y", "open")):
        assert "Undo bo's label" in miner("label", "chat-a", "--undo", "--by", "ana", typed=[answer]).output
        assert case_queue.get(store, case.case_id).status == status


def test_the_prompt_merges_a_label_that_a_colleague_saved_meanwhile(store, case):
    half_write(store, case.case_id, {"rubric": "Mine", "tags": ["mine"]}, by="ana", version=1)
    theirs = Label(expected_tools=[REFUND], rubric="Theirs", redact=["How can I help"])
    decisions.save_label(store, case.case_id, theirs, by="bo", version=None)
    assert "Hidden text" in miner("label", "chat-a", "--by", "ana", typed=["n", "a"]).output
    assert saved(store) == Label(**dict(theirs) | {"tags": ["mine"], "expected_outcome": "success"})


def test_accepting_takes_in_what_another_window_wrote_meanwhile(store, case, monkeypatch):
    begun = Label(expected_tools=[REFUND]).model_dump(mode="json", exclude_defaults=True)
    half_write(store, case.case_id, begun, by="ana", version=1)

    def accept_after_an_edit_elsewhere(*_):
        half_write(store, case.case_id, begun | {"tags": ["page"]}, by="ana", version=1)
        return "a"

    monkeypatch.setattr("miner.cli.prompt.inputs.choice", accept_after_an_edit_elsewhere)
    assert "your other window" in miner("label", "chat-a", "--by", "ana").output
    assert saved(store).tags == ["page"]


def test_the_prompt_fixes_a_call_and_rules_out_the_wrong_one(store, case):
    said = miner("label", typed=[*FIX_THE_REFUND, "R-2", "", "", "", "refund", "", "y", ""]).output
    assert "source run fails" in said
    assert saved(store) == Label(
        expected_tools=[REFUND],
        invariants=[
            {"name": "no extra call of create_refund", "tool": "create_refund", "max_calls": 1, "safety": False}
        ],
        must_mention=["R-2"],
        tags=["refund"],
        expected_outcome="success",
        suite="regression",
    )


def test_the_prompt_adds_a_missing_call_with_its_result(store, case):
    adding = ["notify", "y", "order_id, times", '"007"', "2", "", "sent=true; id=N-1"]
    miner("label", case.case_id, typed=["w", "0", "o", "n", *adding, *DEFAULTS, "a"])
    label = saved(store)
    assert (label.forbidden_tools, label.expected_calls[0].args) == (["create_refund"], {"order_id": "007", "times": 2})
    assert label.tool_results[0].output == {"sent": True, "id": "N-1"}


def test_a_draft_is_a_label_only_once_accepted(store, case, monkeypatch):
    similar = SimilarRun(trajectory_id="t", similarity=1, rated=True)
    draft = Draft(trajectory_id=case.trajectory_id, expectations=Expectations(expected_tools=[REFUND]), similar=similar)
    monkeypatch.setattr(session, "suggest", lambda *_: draft)
    assert "Draft" in miner("label", typed=["q"]).output
    assert case_queue.labels(store) == []
    miner("label", typed=[""])
    assert saved(store) == Label(expected_tools=[REFUND])


def test_an_interrupted_prompt_frees_the_case_and_keeps_the_work(store, case):
    assert miner("label", "--by", "ana", typed=[*FIX_THE_REFUND, *DEFAULTS]).exit_code == 1
    assert review.review(store, case.case_id).claim is None
    assert "Your unfinished label" in miner("label", "--by", "ana", typed=[""]).output
    assert saved(store).expected_calls[0].args == REFUND["args"]


def test_the_prompt_passes_over_held_cases_and_undoes_the_last(store):
    ingest(store, *(turn(name) for name in "xyz"))
    x, y, z = case_queue.enqueue(store, [pick(store, name) for name in "xyz"])
    claims.claim(store, x.case_id, by="bo")
    miner("label", "--by", "ana", typed=["d", "noise", "u", "s", "x", x.case_id])
    assert [(case.case_id, case.status) for case in case_queue.cases(store)] == [
        *((x.case_id, "open"), (z.case_id, "dismissed"), (y.case_id, "open"))
    ]


def test_the_prompt_shows_another_persons_label_before_replacing_it(store, case, monkeypatch):
    choice = inputs.choice

    def slow(options, default=None):
        if "a" in options and not case_queue.labels(store):
            decisions.save_label(store, case.case_id, Label(rubric="Theirs"), by="bo", version=None)
        return choice(options, default)

    monkeypatch.setattr(inputs, "choice", slow)
    said = miner("label", typed=[*FIX_THE_REFUND, *DEFAULTS, "a", "q"]).output
    assert "labelled by bo" in said
    assert "Theirs" in said
    assert saved(store).rubric == "Theirs"


def test_show_ties_each_result_to_its_call_and_prints_a_narrow_space_as_one():
    asked = LlmStep(content="US\u202f$5", tool_calls=[ToolCall(id=name, name=name, args={}) for name in "ab"])
    answers = [ToolResultStep(call_id="b", name="b", error="down"), ToolResultStep(call_id="a", name="a", output=1)]
    run = Trajectory(id="t-s", trace_ids=["t"], service="s", started_at="2026-01-02T00:00:00Z", steps=[asked, *answers])
    shown = " ".join(click.unstyle(display.conversation(Transcript(turns=[run]), 0)).split())
    assert shown.endswith("Agent US $5 Call 1 a() Call 2 b() Error 2 down Result 1 1")


def test_show_pairs_calls_that_share_an_id_and_puts_signals_after_the_results():
    asked = LlmStep(tool_calls=[ToolCall(id="", name=name, args={}) for name in "ab"])
    steps = [asked, *(ToolResultStep(call_id="", name=name, output=name) for name in "ab"), LlmStep(content="Done")]
    said = {"steps": steps, "final_response": "Done"}
    run = Trajectory(id="t-s", trace_ids=["t"], service="s", started_at="2026-01-02T00:00:00Z", **said)
    signal = Signal(name="loop", trajectory_id="t-s", step=0, evidence="again")
    shown = " ".join(click.unstyle(display.conversation(Transcript(turns=[run]), 0, None, [signal])).split())
    assert shown.endswith("Call 1 a() Call 2 b() Result 1 a Result 2 b Signal again Agent Done")


def test_turns_are_numbered_as_in_the_whole_conversation(store, monkeypatch):
    monkeypatch.setattr("miner.queue.transcripts.TURNS_EACH_SIDE", 1)
    ingest(
        store, *(turn(f"t{n}", f"Question {n}", conversation="long", user="u1", hours_ago=9 - n) for n in range(1, 7))
    )
    [case] = case_queue.enqueue(store, [pick(store, "t4")])
    shown = miner("show", case.case_id).output
    assert all(words in shown for words in ("… 2 earlier", "Turn 4 of 6", "… 1 later"))
    assert "first turn of case" in miner("label", case.case_id, "--turn", 2, "--skip", status=2).output
    miner("label", case.case_id, "--turn", 5, "--skip", status=0)
    assert case_queue.get(store, case.case_id).trace_id == trace_id("t5")
