from schemas.trajectory import ToolDefinition
from tests.miner.mining.drafting import drafted, expected, passes
from tests.miner.mining.talks import NO_REPLY, run, talk

ASK = "Is room 4417 free on Friday?"
UNRELATED = talk(run("Good morning", "Hello."))


def room(number, result="free"):
    return "get_room", {"room_id": number}, result


def test_a_crash_needs_no_good_run_and_asks_for_no_call():
    crashed = talk(run(ASK, NO_REPLY, room("4417"), crashed=True, error="KeyError: floor"))
    draft = drafted(crashed, UNRELATED)
    assert draft.similar is None and [it.field for it in draft.sources] == ["expected_outcome", "rubric"]
    assert not passes(draft, crashed) and passes(draft, talk(run(ASK, "It is.")))


def test_a_loop_may_be_fixed_by_asking_once_or_twice():
    def asked(times):
        return talk(run(ASK, "It is.", room("4416"), *[room("4417")] * times))

    draft = drafted(asked(4), UNRELATED)
    assert [passes(draft, asked(times)) for times in (1, 2, 3)] == [True, True, False]


def test_a_loop_on_a_failing_tool_may_be_fixed_by_saying_so_and_three_tries_are_no_fault():
    def tried(times):
        return talk(run(ASK, "The system is down.", *[room("4417", OSError("timed out"))] * times))

    draft = drafted(tried(6), UNRELATED)
    assert [passes(draft, tried(times)) for times in (1, 3, 4)] == [True, True, False]
    assert passes(draft, talk(run(ASK, "It is.", room("4417"))))
    assert drafted(tried(3), UNRELATED) is None


def test_a_rejected_id_is_expected_in_the_form_that_the_tool_accepts():
    def rejected(number):
        return talk(run(f"Is {number} free on Friday?", "No such room.", room(number, OSError("not found"))))

    goods = [talk(run(f"What floor has {it}", "The first.", room(it))) for it in ("1001", "1002")]
    assert expected(drafted(rejected("#4417"), *goods)) == [{"name": "get_room", "args": {"room_id": "4417"}}]
    assert drafted(rejected("#4417"), goods[0]) is None
    assert drafted(rejected("4417"), *goods) is None


def test_a_claim_that_a_right_run_could_make_true_is_not_forbidden():
    assert drafted(talk(run("Book room 4417", "I have booked it.", room("4417"))), UNRELATED) is None


def test_a_tool_is_ruled_out_only_where_it_is_known_not_to_be_on_offer():
    def guessed(**fields):
        return talk(run(ASK, "No idea.", ("get_desk", {}, OSError("unknown tool")), **fields))

    failed = guessed(tools=[ToolDefinition(name="get_room")])
    draft = drafted(failed, UNRELATED)
    assert not passes(draft, failed) and passes(draft, talk(run(ASK, "It is.", room("4417"))))
    assert drafted(guessed(), UNRELATED) is None


def test_an_empty_answer_may_be_fixed_by_any_words():
    failed = talk(run(ASK, "", room("4417")))
    draft = drafted(failed, UNRELATED)
    assert not passes(draft, failed) and passes(draft, talk(run(ASK, "Yes")))
