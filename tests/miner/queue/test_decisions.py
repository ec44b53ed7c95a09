from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import count

import pytest

from miner.queue import case_queue, claims, decisions, review
from schemas.case import Label
from schemas.errors import ConflictError, FailmineError
from tests.support.cases import half_write, label, pick, refund_case
from tests.support.traffic import ingest, turn


@pytest.fixture
def case(store):
    return refund_case(store)


@pytest.fixture
def three(store):
    ingest(store, *(turn(name) for name in "xyz"))
    return [case.case_id for case in case_queue.enqueue(store, [pick(store, name) for name in "xyz"])]


def test_revisions_record_who_and_undo_walks_back(store, case):
    decisions.save_label(store, case.case_id, Label(rubric="first"), by="ana", version=1)
    decisions.save_label(store, case.case_id, Label(rubric="second"), by="bo", version=2)
    decisions.dismiss(store, case.case_id, "user error", by="cy", version=3)
    assert [(r.action, r.made_by) for r in decisions.revisions(store, case.case_id)] == [
        *(("queued", None), ("labelled", "ana"), ("labelled", "bo"), ("dismissed", "cy"))
    ]
    for by, decided_by, rubric in (("cy", "bo", "second"), ("bo", "ana", "first")):
        back = decisions.undo(store, case.case_id, by=by, version=None)
        assert (back.decided_by, back.dismissal, case_queue.labels(store)[0][1].rubric) == (decided_by, None, rubric)
    with pytest.raises(ConflictError, match="ana's label"):
        decisions.undo(store, case.case_id, by="cy", version=None)
    assert decisions.undo(store, case.case_id, by="cy", version=None, force=True).status == "open"
    assert review.review(store, case.case_id).label is None
    with pytest.raises(FailmineError, match="nothing to undo"):
        decisions.undo(store, case.case_id, by="cy", version=None)


def test_saving_the_same_label_again_is_no_revision(store, case):
    assert label(store, case)[0] == label(store, case)[0]


@pytest.mark.parametrize(
    ("version", "keep", "hidden"), [(None, [], True), (None, ["how can i help"], False), (2, [], False)]
)
def test_text_is_unhidden_only_by_someone_who_knew_of_it(store, case, version, keep, hidden):
    label(store, case, rubric="First", redact=["How can I help"])
    _, made = decisions.save_label(store, case.case_id, Label(rubric="Second", keep=keep), by="bo", version=version)
    assert ("How can I help" not in made.text) == hidden


def test_of_two_edits_at_once_one_is_refused(store, case):
    def save(name):
        try:
            return decisions.save_label(store, case.case_id, Label(rubric=name), by=name, version=1)[0].decided_by
        except ConflictError as error:
            return error

    with ThreadPoolExecutor(2) as pool:
        winner, refusal = sorted(pool.map(save, ["ana", "bo"]), key=lambda result: not isinstance(result, str))
    assert f"labelled by {winner}" in str(refusal)
    assert case_queue.labels(store)[0][1].rubric == winner


def test_a_dismissal_needs_a_reason(store, case):
    with pytest.raises(FailmineError, match="say why"):
        decisions.dismiss(store, case.case_id, " ", by="ana", version=1)


def test_a_duplicate_of_a_dismissed_case_is_refused(store, three):
    x, y, z = three
    decisions.mark_duplicate(store, y, x, by="ana", version=1)
    decisions.dismiss(store, x, "fine", by="ana", version=1)
    for original in (x, y):
        with pytest.raises(FailmineError, match=f"case {x} was dismissed"):
            decisions.mark_duplicate(store, z, original, by="ana", version=1)


def test_duplicates_point_at_the_first_and_never_in_a_circle(store, three):
    x, y, z = three
    decisions.mark_duplicate(store, y, x, by="ana", version=1)
    assert decisions.mark_duplicate(store, z, y, by="ana", version=1).duplicate_of == x
    with pytest.raises(FailmineError, match="itself"):
        decisions.mark_duplicate(store, x, y, by="ana", version=1)


def test_a_skipped_case_waits_at_the_back_until_that_is_undone(store, three):
    decisions.skip(store, three[0], by="ana", version=1)
    assert [case.case_id for case in case_queue.cases(store, "open")] == [*three[1:], three[0]]
    decisions.undo(store, decisions.last_changed_by(store, "ana"), by="ana", version=None)
    assert [case.case_id for case in case_queue.cases(store, "open")] == three


def test_reopening_beside_another_open_case_is_refused(store, case):
    label(store, case)
    case_queue.enqueue(store, [pick(store, "a3")])
    with pytest.raises(ConflictError, match="already has an open case"):
        decisions.reopen(store, case.case_id, by="ana", version=None)
    assert case_queue.get(store, case.case_id).status == "labelled"


def test_moving_the_focus_reopens_a_labelled_case_and_can_be_undone(store, case):
    label(store, case)
    third = pick(store, "a3").trajectory_id
    moved = decisions.move_focus(store, case.case_id, third, 0, by="ana", version=2)
    assert (moved.status, moved.trajectory_id, moved.focus_step) == ("open", third, 0)
    assert case_queue.entries(store)[0].request == "Wrong order!"
    back = decisions.undo(store, case.case_id, by="ana", version=3)
    assert (back.status, back.trajectory_id) == ("labelled", case.trajectory_id)
    with pytest.raises(FailmineError, match="not a turn"):
        decisions.move_focus(store, case.case_id, "nothing", by="ana", version=None)


def test_two_labels_cannot_share_an_id(store, three):
    decisions.save_label(store, three[0], Label(id="late_order"), by="ana", version=1)
    with pytest.raises(ConflictError, match="already has the id"):
        decisions.save_label(store, three[1], Label(id="Late_Order"), by="ana", version=1)


def test_people_asking_at_once_get_different_cases(store, three):
    with ThreadPoolExecutor(4) as pool:
        handed = dict(zip("abcd", pool.map(lambda name: claims.claim_next(store, by=name), "abcd"), strict=True))
    assert sorted(case.case_id for case in handed.values() if case) == sorted(three)
    assert all(claims.claim_next(store, by=name) == case for name, case in handed.items())


def test_a_claim_ends_by_release_by_another_claim_or_by_time(store, three, monkeypatch):
    x, y, z = three
    claims.claim(store, x, by="ana")
    assert claims.claim(store, x, by="bo").labeller == "ana"
    claims.claim(store, y, by="ana")
    assert claims.claim(store, x, by="bo").labeller == "bo"
    claims.release(store, y, by="ana")
    monkeypatch.setattr(claims, "CLAIM_LASTS", timedelta(seconds=-1))
    claims.claim(store, z, by="ana")
    assert [entry.claimed_by for entry in case_queue.entries(store)] == ["bo", None, None]
    assert claims.claim_next(store, by="cy", excluding=[y]).case_id == z


def test_a_half_written_label_is_its_authors_until_they_decide(store, case):
    half_write(store, case.case_id, {"rubric": "Must conf"}, by="ana", version=1)
    assert review.review(store, case.case_id, by="ana").unfinished.content == {"rubric": "Must conf"}
    assert review.review(store, case.case_id, by="bo").unfinished is None
    label(store, case)
    assert review.review(store, case.case_id, by="ana").unfinished is None


def test_a_bare_undo_walks_back_through_ones_own_changes_only(store, three):
    for case_id in three:
        decisions.dismiss(store, case_id, "noise", by="ana", version=None)
    decisions.reopen(store, three[1], by="bo", version=None)
    undone = []
    while case_id := decisions.last_changed_by(store, "ana"):
        undone.append(decisions.undo(store, case_id, by="ana", version=None).case_id)
    assert undone == [three[2], three[0]]


def test_the_preview_of_a_saved_label_has_the_time_that_was_stored(store, monkeypatch):
    case, seconds = refund_case(store), count()

    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(seconds=next(seconds))

    monkeypatch.setattr(decisions, "datetime", Clock)
    saved, preview = label(store, case)
    assert preview.scenario.provenance.labelled_at == saved.decided_at.replace(microsecond=0)
