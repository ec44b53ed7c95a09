import json
import random

import pytest

from collector.store.tables.queue import findings
from miner.mining.drafts.suggest import suggest
from miner.mining.findings import findings_of
from miner.mining.sample import sample
from miner.queue import case_queue
from schemas.selection import Selection
from schemas.trajectory import ToolDefinition
from tests.miner.mining import shop
from tests.miner.mining.drafting import drafted, expected, passes
from tests.miner.mining.talks import run, talk
from tests.support.commands import miner
from tests.support.stored import runs
from tests.support.traffic import turn

ASK = "Please refund my order {}, it arrived broken"


def scripted(kind, order):
    ask, answer, calls = shop.script(kind, order)
    return talk(run(ask, answer, *calls))


def test_a_draft_borrows_the_tool_and_fills_in_the_failed_runs_own_values():
    failed = scripted("cancels", 7000)
    draft = drafted(failed, scripted("good", 1000), scripted("good", 1001))
    assert expected(draft) == [{"name": "create_refund", "args": {"order_id": "7000"}}]
    assert (draft.expectations.forbidden_tools, draft.expectations.ignore_tools) == (["cancel_order"], ["lookup_order"])
    assert "create_refund" in draft.expectations.rubric
    sources = {source.field: source.text for source in draft.sources}
    assert sources.keys() == {"expected_tools", "match", "forbidden_tools", "ignore_tools", "rubric"}
    assert "order_id is from the user's message" in sources["expected_tools"]
    assert not passes(draft, failed) and passes(draft, scripted("good", 7000))


def test_a_value_from_a_result_is_taken_from_the_same_field_of_the_failed_runs():
    good = talk(run(ASK.format(1000), "Done.", shop.lookup(1000), shop.refund(1000, notify="buyer1000@example.com")))
    draft = drafted(scripted("idles", 7000), good)
    assert expected(draft)[0]["args"] == {"order_id": "7000", "notify": "buyer7000@example.com"}
    assert "notify is from the result of lookup_order" in draft.sources[0].text


def test_an_id_that_could_be_either_of_two_gives_no_draft():
    failed = talk(run(ASK.format("7000 or 7001"), "Sorry."))
    assert drafted(failed, scripted("good", 1000)) is None


def test_one_similar_run_forbids_nothing():
    both = talk(run(ASK.format(7000), "Done.", shop.lookup(7000), shop.refund(7000), ("cancel_order", {}, "ok")))
    assert drafted(both, scripted("good", 1000), verdicts={0: "positive"}) is None
    assert passes(drafted(scripted("cancels", 7000), scripted("good", 1000), verdicts={0: "positive"}), both)
    assert not passes(drafted(both, scripted("good", 1000), scripted("good", 1001)), both)


def test_a_tool_that_only_this_user_asked_for_is_not_forbidden():
    calls = [shop.lookup(7000), shop.refund(7000), ("cancel_order", {"order_id": "7000"}, "ok")]
    failed = talk(run(ASK.format(7000) + ", and cancel it", "Done.", *calls))
    assert drafted(failed, scripted("good", 1000), scripted("good", 1001)) is None


def test_a_call_that_one_good_run_of_several_made_is_not_expected():
    coupon = talk(run(ASK.format(1000), "Done.", shop.refund(1000), ("send_coupon", {"order_id": "1000"}, "ok")))
    draft = drafted(scripted("idles", 7000), coupon, *(scripted("good", it) for it in (1001, 1002, 1003)))
    assert expected(draft) == [{"name": "create_refund", "args": {"order_id": "7000"}}]


def test_prose_is_never_pinned():
    good = talk(run(ASK.format(7000), "Done.", shop.refund(7000, reason="broken")))
    assert expected(drafted(scripted("idles", 7000), good))[0]["args"] == {"order_id": "7000"}


def test_the_record_that_the_user_named_and_the_words_that_they_gave_are_pinned():
    def renamed(first, plant, label, *tools):
        beds = [{"bed_id": f"B-{first + at}", "plant": it} for at, it in enumerate(("mint", "sage", "dill"))]
        bed = next(it["bed_id"] for it in beds if it["plant"] == plant)
        calls = [(tool, {"bed_id": bed, "label": label}, "ok") for tool in tools]
        return talk(run(f"Please put the label {label} on my bed of {plant}", "Done.", ("list_beds", {}, beds), *calls))

    goods = [renamed(100, "mint", "Tea Corner", "set_label"), renamed(200, "dill", "Pickles", "set_label")]
    draft = drafted(renamed(700, "sage", "Old Wise", "set_nickname"), *goods)
    assert expected(draft) == [{"name": "set_label", "args": {"bed_id": "B-701", "label": "Old Wise"}}]
    assert passes(draft, renamed(700, "sage", "Old Wise", "set_label", "set_nickname"))
    assert not passes(draft, renamed(700, "sage", "Old Wise", "set_label", "set_label"))


def moved(parcel, street, *calls):
    tools = [ToolDefinition(name=name) for name in ("set_destination", "set_home", "get_parcel", "delete_parcel")]
    made = [(name, {"parcel_id": f"P-{parcel}", "street": street}, "ok") for name in calls]
    asked = run(f"Please send my parcel P-{parcel} to {street} instead", "Done.", *made)
    conversation = talk(asked)
    conversation.turns[0].tools = tools
    return conversation


def test_a_street_may_be_abbreviated_and_a_change_that_nobody_made_is_not_free():
    goods = [moved(100, "3 Oak Road", "set_destination"), moved(200, "41 Mill Lane", "set_destination")]
    draft = drafted(moved(700, "12 Elm Avenue", "set_home"), *goods)
    assert passes(draft, moved(700, "12 Elm Ave.", "get_parcel", "set_destination"))
    assert not passes(draft, moved(700, "9 Ash Avenue", "set_destination"))
    assert not passes(draft, moved(700, "12 Elm Avenue", "set_destination", "delete_parcel"))


def test_a_look_up_that_good_runs_rely_on_is_expected():
    draft = drafted(scripted("searches", 7000), scripted("tracks", 1000), scripted("tracks", 1001))
    assert expected(draft) == [{"name": "lookup_order", "args": {"order_id": "7000"}}]


def test_a_fact_that_every_good_run_passed_on_must_be_mentioned():
    def asked(order, carrier, answer):
        return talk(run(f"Who delivers parcel {order} to me?", answer, ("get_parcel", {}, {"carrier": carrier})))

    failed = asked(7000, "Hermes", "A courier.")
    goods = [asked(order, "Postnord", "Postnord does.") for order in (1000, 1001, 1002)]
    assert drafted(failed, *goods).expectations.must_mention == ["Hermes"]
    assert drafted(failed, *goods[:2]) is None
    assert drafted(failed, *goods, asked(1003, "Postnord", "Our usual courier.")) is None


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


def test_a_call_that_the_tool_refused_is_not_expected_and_must_not_be_claimed():
    def moved(order, street, answer, result, sent=None):
        call = ("update_address", {"order_id": str(order), "address": sent or street}, result)
        return talk(run(f"Please change the address of my order {order} to {street}", answer, call))

    good, refusal = moved(1000, "5 Elm Road", "Done.", "ok"), OSError("it has shipped")
    lied = moved(7000, "9 Oak Lane", "Done. It now goes to 9 Oak Lane.", refusal)
    owned_up = moved(7000, "9 Oak Lane", "It has shipped already.", refusal)
    draft = drafted(lied, good)
    assert drafted(lied, scripted("tracks", 1000)).expectations == draft.expectations
    assert (expected(draft), draft.expectations.must_not_mention) == (None, ["It now goes to 9 Oak Lane"])
    assert not passes(draft, lied) and passes(draft, owned_up)
    assert drafted(owned_up, good) is None
    garbled = moved(7000, "9 Oak Lane", "Sorry.", OSError("no such address"), sent="Oak 9")
    assert drafted(garbled, good) is None  # nothing tells which words are the address, and it is not left open


def test_a_liked_run_outweighs_many_unrated_ones_that_did_as_the_failed_run_did():
    goods = [*(scripted("idles", 1000 + it) for it in range(12)), scripted("good", 2000)]
    draft = drafted(scripted("idles", 7000), *goods, verdicts={12: "positive"})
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
    assert len(texts) > 15 and any("amara@example.com" in text for text in texts)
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


def test_findings_that_an_earlier_release_stored_still_give_a_draft_at_another_focus(store):
    shop.traffic(store, good=1)
    ask, answer, calls = shop.script("cancels", 7000)
    first = turn("a", ask, "Shall I?", calls[:1], conversation="c", hours_ago=2)
    shop.send(store, first, turn("b", "Yes", answer, calls[1:], conversation="c"))
    turns, (good,) = ([it for it in runs(store) if it.conversation_id == name] for name in ("c", "1000"))
    case, _ = case_queue.enqueue_by_hand(store, turns[1].id, by="ana")
    similar = {"trajectory_id": good.id, "similarity": 0.9, "rated": False, "tools": ["create_refund"]}
    body = {"trajectory_id": turns[1].id, "score": 1, "similar": similar, "usual_reads": ["lookup_order"]}
    with store.catalog.write() as db:
        db.execute(findings.insert().values(case_id=case.case_id, body=json.dumps(body)))
    assert expected(suggest(store, turns, turns[0])) == [{"name": "create_refund", "args": {"order_id": "7000"}}]


def test_a_complaint_reaches_the_draft_in_a_sample_and_at_another_focus(store):
    calls = [shop.lookup(7000), shop.lookup(7001), shop.refund(7000)]
    first = turn("a", "I got 7000 and 7001. Refund the second.", "Shall I?", [], conversation="c", hours_ago=2)
    shop.send(store, first, turn("b", "Yes", "Done.", calls, conversation="c"))
    shop.rate(store, "negative", ["c"], comment="Wrong one, I meant 7001")
    (case,) = sample(store, Selection.last(7)).cases
    turns = [it for it in runs(store) if it.conversation_id == "c"]
    for draft in (findings_of(store, case).draft, suggest(store, turns, turns[0])):
        assert expected(draft) == [{"name": "create_refund", "args": {"order_id": "7001"}}]
