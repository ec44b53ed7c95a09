import pytest

from tests.miner.mining.drafting import drafted, expected, passes
from tests.miner.mining.talks import run, talk

UNRELATED = talk(run("Good morning", "Hello."))
ASK = "Please cancel my pottery class"
CLASSES = [
    {"class_id": "C-101", "topic": "drawing", "fee": 40.0},
    {"class_id": "C-102", "topic": "pottery", "fee": 65.0},
    {"class_id": "C-103", "topic": "weaving", "fee": 55.0},
]
LISTING = ("list_classes", {}, CLASSES)
RIGHT = [{"name": "cancel_class", "args": {"class_id": "C-102", "credit": 65.0}}]


def cancelled(*positions, ask=ASK):
    picked = [CLASSES[at] for at in positions]
    args = [{"class_id": it["class_id"], "credit": it["fee"], "reason": f"No {it['topic']}"} for it in picked]
    return run(ask, "Done.", LISTING, *(("cancel_class", it, "ok") for it in args))


@pytest.mark.parametrize("complaint", ["Wrong class. It was C-102.", "You dropped drawing, not pottery!"])
def test_a_complaint_moves_the_call_to_the_record_that_it_names(complaint):
    draft = drafted(talk(cancelled(0)), UNRELATED, complaint=complaint)
    assert expected(draft) == RIGHT and "complaint" in draft.sources[0].text
    assert [passes(draft, talk(cancelled(*it))) for it in ([1], [0], [0, 1], [])] == [True, False, False, False]


def test_a_correction_does_too_and_is_not_sent_again():
    draft = drafted(talk(cancelled(0), run("You cancelled the wrong one, I said pottery", "Sorry.")), UNRELATED)
    assert (expected(draft), draft.followups) == (RIGHT, [])


def test_a_right_run_may_ask_first_where_a_similar_run_did():
    good = talk(run(ASK, "Are you sure?", LISTING), cancelled(1, ask="Yes"))
    draft = drafted(talk(cancelled(0)), good, complaint="Wrong class. It was C-102.")
    assert passes(draft, talk(good.turns[0])) and passes(draft, good) and not passes(draft, talk(cancelled(2)))


@pytest.mark.parametrize(
    "complaint",
    ["Wrong class", "Wrong, it was pottery or weaving", "Wrong, I meant weaving", "I wanted pottery gone as well"],
    ids=["names none", "names two", "names one never asked about", "is about no mix-up"],
)
def test_it_abstains_where_the_complaint(complaint):
    assert drafted(talk(cancelled(0)), UNRELATED, complaint=complaint) is None


def notice(answer, *calls):
    return talk(run("How much notice must I give to leave the course?", answer, *calls))


def test_a_disputed_figure_is_required_only_if_a_tool_gave_it():
    failed = notice("You must give 10 days.", ("get_terms", {}, {"text": "Notice: 21 days"}))
    assert drafted(failed, UNRELATED, complaint="No, it is 21 days").expectations.must_mention == ["21"]
    assert drafted(failed, UNRELATED, complaint="No, it is 28 days") is None
    assert drafted(failed, UNRELATED, complaint="I waited 21 minutes for this") is None


def test_a_disputed_figure_points_to_the_look_up_that_gave_it_to_another_run():
    failed = notice("You must give 10 days.")
    goods = [notice("21 days.", ("get_terms", {}, {"days": 21})), *(notice("10 days.") for _ in range(6))]
    assert drafted(failed, *goods) is None
    draft = drafted(failed, *goods, complaint="No, it is 21 days")
    assert (expected(draft), draft.expectations.must_mention) == (["get_terms"], [])
