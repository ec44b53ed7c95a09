"""Both sides of the proof, on the page, in the API, in the terminal and in export."""

import json

import pytest

from miner.export import planner
from miner.labels.scenario import Preview
from miner.mining.liked_runs import KEPT_SECONDS, LikedRuns
from miner.queue import case_queue, decisions, review
from schemas.case import Label
from tests.miner.web import shop
from tests.support.commands import miner
from tests.support.traffic import trace_id, vote

SCRIPT = {"failmine-script": "1"}
CONTRADICTORY = {"expected_tools": ["create_refund"], "invariants": [{"tool": "create_refund", "max_calls": 0}]}


def post(http, case, route, label):
    return http.post(f"/api/v1/cases/{case.case_id}/{route}", json={"label": label})


def press(http, case, action, label, **fields):
    form = {"label": json.dumps(label), "version": case.version, "action": action, **fields}
    return http.post(f"/cases/{case.case_id}/edit", data=form, headers=SCRIPT)


def test_a_label_that_contradicts_itself_is_refused_with_the_cause(http, store):
    case = shop.case_of(store, shop.FORGOTTEN)
    assert post(http, case, "preview", CONTRADICTORY).json()["right_run"] == "cannot_pass"
    refusal = post(http, case, "label", CONTRADICTORY)
    assert (refusal.status_code, "create_refund is both expected and forbidden" in refusal.text) == (400, True)
    for action in ("save", "save anyway"):
        banner = press(http, case, action, CONTRADICTORY).json()["parts"]["proof"]
        assert "contradicts itself" in banner
        assert "Save it anyway" not in banner
    assert case_queue.labels(store) == []


def test_a_stored_contradiction_still_shows_and_lets_the_others_be_exported(http, store, monkeypatch):
    bad, good = shop.case_of(store, shop.FORGOTTEN), shop.case_of(store, shop.PARTIAL)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Preview, "refuse_contradictions", lambda *_: None)
        decisions.save_label(store, bad.case_id, Label(**CONTRADICTORY), by="ana", version=None)
    post(http, good, "label", {"expected_tools": ["create_refund"]})
    assert http.get(f"/cases/{bad.case_id}").status_code == 200
    assert "contradicts itself" in miner("show", bad.case_id, "--data", store.folder).output
    plan = planner.plan(store, None)
    assert (list(plan.previews), list(plan.refused)) == ([good.case_id], [bad.case_id])


def test_a_prohibition_is_tried_on_liked_runs(http, store):
    case, label = (
        shop.case_of(store, shop.FORGOTTEN),
        {"forbidden_tools": ["lookup_order"], "must_not_mention": ["Mira"]},
    )
    saved = post(http, case, "label", label).json()
    assert (saved["proof"], saved["right_run"]) == ("fails_source", "doubtful")
    assert [(each["failed"], each["tried"]) for each in saved["good_runs"]] == [(8, 8), (0, 8)]
    assert saved["warnings"] == ["Forbidding lookup_order would fail 8 of 8 good runs with similar requests."]
    banner = press(http, case_queue.get(store, case.case_id), "save", label).json()["parts"]["proof"]
    assert all(words in banner for words in ("verdict warn", "8 of 8 good runs", "Save it anyway"))
    assert "8 of 8 good runs" in http.get("/export").text
    assert "8 of 8 good runs" in miner("export", store.folder / "out", "--data", store.folder).output


def test_only_liked_runs_with_a_similar_request_are_tried(store):
    now = [0]
    liked = LikedRuns(store, lambda: now[0])
    turns = review.review(store, shop.case_of(store, shop.FORGOTTEN).case_id).transcript.turns
    assert liked.near([turns[0].model_copy(update={"id": "x", "user_message": "What are your hours?"})], 0) == []
    assert len(liked.near(turns, 0)) == 8
    vote(store, trace_id=trace_id("good0"), id="good0")
    now[0] += KEPT_SECONDS + 1
    assert len(liked.near(turns, 0)) == 7


def test_liked_runs_are_not_read_again_from_the_same_files_or_for_a_like_case(store, monkeypatch):
    now = [0]
    liked = LikedRuns(store, lambda: now[0])
    turns = review.review(store, shop.case_of(store, shop.FORGOTTEN).case_id).transcript.turns
    first = liked.near(turns, 0)
    now[0] += KEPT_SECONDS + 1
    monkeypatch.delattr(type(store), "query")
    assert liked.near([turns[0].model_copy(update={"id": "another"})], 0) == first != []


@pytest.mark.parametrize(("amount", "tone"), [(75, "good"), (612.34, "warn")])
def test_green_needs_values_that_the_agent_can_learn(http, store, amount, tone):
    label = {"expected_tools": [{"name": "create_refund", "args": {"order_id": "4700", "amount": amount}}]}
    banner = press(http, shop.case_of(store, shop.FORGOTTEN), "look", label).json()["parts"]["proof"]
    assert f"verdict {tone}" in banner
    assert ("could not learn amount = 612.34" in banner) == (tone == "warn")


def test_no_part_of_the_proof_names_a_person(http, store):
    label = {
        "expected_tools": [{"name": "create_refund", "args": {"email": "jo.ng@acme.com"}}],
        "forbidden_tools": [{"name": "create_refund", "args": {"email": "jane@acme.com"}}],
        "must_mention": [["sorry", "jane@acme.com"]],
    }
    made = post(http, shop.case_of(store, shop.WRONG_ORDER), "preview", label).json()
    assert (made["proof"], len(made["doubts"]), len(made["good_runs"])) == ("fails_source", 1, 1)
    assert "acme.com" not in json.dumps([made[field] for field in made if field != "replacements"])
