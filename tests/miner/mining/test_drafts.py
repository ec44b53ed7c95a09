import random

import pytest

from miner.grading.grader import grade
from miner.grading.trials import from_trajectories
from miner.mining.drafts.suggest import build_findings, closest_references, suggest
from miner.mining.findings import findings_of
from miner.mining.sample import sample
from miner.queue import case_queue
from schemas.scenario import Scenario
from schemas.selection import Selection
from schemas.trajectory import ToolDefinition
from tests.miner.mining import shop
from tests.miner.mining.talks import profiled, run, service_of, talk
from tests.support.commands import miner
from tests.support.stored import runs
from tests.support.traffic import turn

ASK = "Please refund my order {}, it arrived broken"


def scripted(kind, order):
    ask, answer, calls = shop.script(kind, order)
    return talk(run(ask, answer, *calls))


def drafted(failed, *goods, verdicts=None):
    service, own = service_of(goods, verdicts), profiled(failed, "negative")
    read = {id(known): good for known, good in zip(service.known, goods, strict=True)}
    return build_findings(
        service, own, failed, 0, [(it, read[id(it.run)]) for it in closest_references(service, own)]
    ).draft


def expected(draft):
    return draft.expectations.model_dump(exclude_none=True, exclude_defaults=True).get("expected_tools")


def passes(draft, conversation):
    scenario = Scenario(id="draft", input="-", **dict(draft.expectations))
    return grade(scenario, from_trajectories("draft", "run", conversation.turns)).passed


def test_a_draft_borrows_the_tool_and_fills_in_the_failed_runs_own_values():
    failed = scripted("cancels", 7000)
    draft = drafted(failed, scripted("good", 1000), scripted("good", 1001))
    assert expected(draft) == [{"name": "create_refund", "args": {"order_id": "7000"}}]
    assert (draft.expectations.forbidden_tools, draft.expectations.ignore_tools) == (["cancel_order"], ["lookup_order"])
    assert "create_refund" in draft.expectations.rubric
    sources = {source.field: source.text for source in draft.sources}
    assert sources.keys() == {"expected_tools", "forbidden_tools", "ignore_tools", "rubric"}
    assert "order_id is from the user's message" in sources["expected_tools"]
    assert not passes(draft, failed) and passes(draft, scripted("good", 7000))


def test_a_value_from_a_result_is_taken_from_the_same_field_of_the_failed_runs():
    good = talk(run(ASK.format(1000), "Done.", shop.lookup(1000), shop.refund(1000, notify="buyer1000@example.com")))
    draft = drafted(scripted("idles", 7000), good)
    assert expected(draft)[0]["args"] == {"order_id": "7000", "notify": "buyer7000@example.com"}
    assert "notify is from the result of lookup_order" in draft.sources[0].text


def test_an_argument_that_could_be_either_of_two_is_left_open():
    failed = talk(run(ASK.format("7000 or 7001"), "Sorry."))
    assert expected(drafted(failed, scripted("good", 1000))) == ["create_refund"]


def test_a_look_up_that_good_runs_rely_on_is_expected():
    draft = drafted(scripted("searches", 7000), scripted("tracks", 1000), scripted("tracks", 1001))
    assert expected(draft) == [{"name": "lookup_order", "args": {"order_id": "7000"}}]


def test_a_fact_that_the_good_run_passed_on_must_be_mentioned():
    def asked(order, carrier, answer):
        return talk(run(f"Who delivers parcel {order} to me?", answer, ("get_parcel", {}, {"carrier": carrier})))

    draft = drafted(asked(7000, "Hermes", "A courier."), asked(1000, "Postnord", "Postnord does."))
    assert draft.expectations.must_mention == ["Hermes"]


def test_a_choice_from_the_schema_is_kept_for_the_same_order():
    tools = [ToolDefinition(name="create_refund", parameters={"properties": {"why": {"enum": ["damaged", "late"]}}})]
    failed, good = (
        talk(run(ASK.format(7000), "Done.", shop.refund(7000, why=it), tools=tools)) for it in ("late", "damaged")
    )
    assert expected(drafted(failed, good))[0]["args"] == {"order_id": "7000", "why": "damaged"}


@pytest.mark.parametrize(
    ("goods", "verdicts"),
    [
        ([scripted("tracks", 1000)], None),
        ([scripted("good", 1000)], {0: "negative"}),
        ([scripted("errs", 1000)], None),
        ([scripted("cancels", 1000)], None),
    ],
    ids=["no close request", "the match was disliked", "the match clearly failed", "the match did the same"],
)
def test_it_abstains(goods, verdicts):
    assert drafted(scripted("cancels", 7000), *goods, verdicts=verdicts) is None


def test_a_call_that_the_tool_refused_is_expected_only_if_its_arguments_were_at_fault():
    def moved(order, street, answer, result, sent=None):
        call = ("update_address", {"order_id": str(order), "address": sent or street}, result)
        return talk(run(f"Please change the address of my order {order} to {street}", answer, call))

    good, refusal = moved(1000, "5 Elm Road", "Done.", "ok"), OSError("it has shipped")
    lied = moved(7000, "9 Oak Lane", "Done. It now goes to 9 Oak Lane.", refusal)
    owned_up = moved(7000, "9 Oak Lane", "It has shipped already.", refusal)
    draft = drafted(lied, good)
    assert (expected(draft), draft.expectations.must_not_mention) == (None, ["It now goes to 9 Oak Lane"])
    assert not passes(draft, lied) and passes(draft, owned_up)
    assert drafted(owned_up, good) is None
    garbled = moved(7000, "9 Oak Lane", "Sorry.", OSError("no such address"), sent="Oak 9")
    assert expected(drafted(garbled, good))[0]["name"] == "update_address"


def test_a_liked_run_is_preferred_to_many_unrated_ones():
    goods = [*(scripted("idles", 1000 + it) for it in range(12)), scripted("good", 2000)]
    draft = drafted(scripted("cancels", 7000), *goods, verdicts={12: "positive"})
    assert draft.similar.rated and expected(draft)[0]["name"] == "create_refund"


def test_no_value_of_another_customer_is_in_a_draft():
    chance = random.Random(0)

    def customer(number, name):
        own = {"email": f"{name}@example.com", "name": name, "card": f"card_{number}1", "total": number + 0.25}
        return own | {"items": [f"{number}77", f"{number}88"], "address": {"street": f"{number} {name} Road"}}

    def conversation(number, name, order, write):
        own = customer(number, name)
        told = " ".join(str(own[key]) for key in chance.sample(["email", "name", "card"], chance.randrange(3)))
        shown = {key: own[key] for key in chance.sample(sorted(own), chance.randrange(len(own) + 1))}
        args = {key: own[key] for key in chance.sample(sorted(own), chance.randrange(len(own) + 1))}
        keyed = {"by_card": {own["card"]: order, own["email"]: "broken"}, "note": f"For {name}"}
        calls = [("lookup_order", {"order_id": order}, shown)] + [shop.refund(order, **args, **keyed)] * write
        return talk(run(f"{ASK.format(order)} {told}", f"Thanks {name}: {own['total']}", *calls, user_id=name))

    texts = []
    for mine, theirs in [("7391", "8246"), ("5555", "5555")] * 40:  # a shared id must not let the rest through
        if draft := drafted(conversation(7391, "Amara", mine, False), conversation(8246, "Zoltan", theirs, True)):
            texts.append(draft.model_dump_json(exclude={"trajectory_id": True, "similar": {"trajectory_id"}}).lower())
    assert len(texts) > 30 and any("amara@example.com" in text for text in texts)
    assert [text for text in texts if "zoltan" in text or "8246" in text] == []


def test_a_draft_is_exported_only_once_a_person_accepts_it(week, store, tmp_path):
    cases = sample(store, Selection.last(7)).cases
    case = next(it for it in cases if it.conversation_id in week["cancels"])
    miner("export", tmp_path / "out")
    assert not list(tmp_path.glob("out/**/*.yaml"))
    shown = miner("label", case.case_id, typed=["a", "", "", ""]).output
    assert "order_id is from the user's message" in " ".join(shown.split())
    ((_, label),) = case_queue.labels(store)
    assert label.forbidden_tools == ["cancel_order"]
    miner("export", tmp_path / "out")
    assert len(list(tmp_path.glob("out/**/*.yaml"))) == 1


def test_a_case_queued_by_hand_gets_a_draft_which_is_kept(week, store):
    focus = next(it for it in runs(store) if it.conversation_id == week["idles"][0])
    case, _ = case_queue.enqueue_by_hand(store, focus.id, by="ana")
    draft = suggest(store, [focus], focus)
    assert expected(draft)[0]["args"] == {"order_id": focus.conversation_id}
    assert findings_of(store, case).draft == draft


def test_a_moved_focus_gets_a_draft_with_the_later_messages(store):
    shop.traffic(store, good=3)
    ask, answer, calls = shop.script("cancels", 7000)
    first = turn("a", ask, "Shall I?", calls[:1], conversation="c", hours_ago=2)
    shop.send(store, first, turn("b", "Yes", answer, calls[1:], conversation="c"))
    shop.rate(store, "negative", ["c"])
    (case,) = sample(store, Selection.last(7)).cases
    turns = [it for it in runs(store) if it.conversation_id == "c"]
    assert case.trajectory_id == turns[1].id and suggest(store, turns, turns[1]).followups == []
    moved = suggest(store, turns, turns[0])
    assert (moved.trajectory_id, moved.followups) == (turns[0].id, ["Yes"])
