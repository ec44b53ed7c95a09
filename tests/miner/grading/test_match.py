from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miner.tools.bipartite import pair_up
from miner.tools.json_match import args_match
from schemas.rules import ArgsRule
from tests.support.trials import call, graded

MODES = ("strict", "unordered", "subset", "superset")


@pytest.mark.parametrize(
    ("made", "expected", "passing"),
    [
        (["a", "b"], ["a", "b"], MODES),
        (["b", "a"], ["a", "b"], ("unordered", "subset", "superset")),
        ([["a", "b"]], ["a", "b"], ("unordered", "subset", "superset")),
        ([["b", "a"]], ["a", {"name": "b", "parallel": True}], MODES),
        (["a", "b"], ["a", {"name": "b", "parallel": True}], ("unordered", "subset", "superset")),
        (["a", "a"], ["a"], ("superset",)),
        (["a"], ["a", "a"], ("subset",)),
        ([], ["a"], ("subset",)),
        (["b"], ["a"], ()),
        ([], [], MODES),
        (["a"], [], ()),
    ],
)
def test_match_modes(made, expected, passing):
    assert tuple(m for m in MODES if graded({"expected_tools": expected, "match": m}, *made).passed) == passing


@pytest.mark.parametrize("match", ["unordered", "subset", "superset"])
@pytest.mark.parametrize(
    ("args", "passing"),
    [
        ({"x": 1, "y": {"z": 2}}, ["exact", "ignore", "subset", "superset"]),
        ({"x": 1.0, "y": {"z": 2, "more": 3}}, ["ignore", "superset"]),
        ({"y": {}}, ["ignore", "subset"]),
        ({"x": "1", "y": {"z": 2}}, ["ignore"]),
    ],
)
def test_argument_modes_apply_at_every_depth_and_never_swap_sides(match, args, passing):
    fields = {"expected_tools": [{"name": "a", "args": {"x": 1, "y": {"z": 2}}}], "match": match}
    modes = ["exact", "ignore", "subset", "superset"]
    assert [mode for mode in modes if graded({**fields, "args_match": mode}, call("a", **args)).passed] == passing


def test_a_loose_expectation_does_not_use_up_the_call_that_a_strict_one_needs():
    expected = [{"name": "a", "args": {"x": 1}}, {"name": "a", "args": {"x": 1, "y": 2}}]
    for made in permutations([call("a", x=1, y=2), call("a", x=1)]):
        assert graded({"expected_tools": expected}, *made).passed


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(st.integers(0, 4), unique=True), max_size=5))
def test_pairing_is_as_large_as_brute_force_finds(fits):
    best = max(sum(r in fits[left] for left, r in enumerate(order)) for order in permutations(range(5), len(fits)))
    pairs = pair_up(fits)
    assert len(pairs) == len(set(pairs.values())) == best
    assert all(right in fits[left] for left, right in pairs.items())


_ITEMS = st.one_of(st.integers(0, 1), st.dictionaries(st.sampled_from("ab"), st.sampled_from([0, 1, None, [0], "x"])))


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.tuples(_ITEMS, _ITEMS), max_size=3), st.sampled_from(["exact", "subset", "superset"]), st.booleans())
def test_an_unordered_list_agrees_when_some_order_of_it_does(pairs, mode, ignoring):
    expected, actual = [first for first, _ in pairs], [second for _, second in pairs]
    rule = ArgsRule(match=mode, ignore=["a"] * ignoring)
    some_order = any(args_match(expected, list(order), rule) for order in permutations(actual))
    assert args_match(expected, actual, rule.model_copy(update={"list_order": "ignore"})) == some_order


@pytest.mark.parametrize(
    ("override", "right", "wrong"),
    [
        (["city"], {"city": "Paris", "legs": []}, {"city": "Rome"}),
        (["legs.seat"], {"legs": [{"seat": "4A", "fare": 9}]}, {"legs": [{"seat": "5A", "fare": 12}]}),
        ("subset", {"city": "Paris"}, {"city": "Paris", "pets": 1}),
        ({"only": ["city"], "compare": {"city": "case_insensitive"}}, {"city": " PARIS"}, {"city": "Paris, TX"}),
        ({"only": ["city"], "compare": {"city": "contains"}}, {"city": "paris, TX"}, {"city": "Pari"}),
        ({"only": ["city"], "compare": {"city": "pattern"}}, {"city": "Parisian"}, {"city": "paris"}),
        ({"only": ["city"], "compare": {"city": "present"}}, {"city": "Rome"}, {"city": ""}),
        ({"ignore": ["city", "legs.seat"], "compare": {"legs.fare": "number"}}, {"legs": [{"fare": "12.0"}]}, {}),
    ],
)
def test_overrides_for_one_tool(override, right, wrong):
    expected = [{"name": "book", "args": {"city": "Paris", "legs": [{"seat": "4A", "fare": 12}]}}]
    fields = {"expected_tools": expected, "args_overrides": {"book": override}}
    assert graded(fields, call("book", **right)).passed is True
    assert graded(fields, call("book", **wrong)).passed is False


def test_an_accent_is_the_same_however_it_is_stored():
    assert args_match({"to": ["Zoe\u0308", "b"]}, {"to": ["b", "Zo\u00eb"]}, ArgsRule(list_order="ignore"))


def test_rejected_calls_and_ignored_tools_are_left_out_of_the_match():
    fields = {"expected_tools": ["search", "refund"], "match": "strict", "ignore_tools": ["search"]}
    assert graded(fields, call("refund", error="No such order"), "refund", "search", "search").passed
    assert graded(fields, call("refund", error="No such order")).reasons == [
        "expected_tools: step 1: expected a call of refund; the tool rejected the attempt: No such order"
    ]


def test_a_call_with_no_recording_counts_as_made():
    unrecorded = [{"name": "refund", "args": {"order": "9"}}]
    stray = call("refund", error="no recorded result", order="9")
    result = graded({"expected_tools": []}, stray, unrecorded=unrecorded)
    assert result.passed is False
    assert [each.name for each in result.unrecorded] == ["refund"]


@pytest.mark.parametrize(
    ("match", "made", "reason"),
    [
        ("superset", ["find", call("refund", id="9")], 'step 3: expected refund with id = 7; got id = "9"'),
        ("superset", ["find", call("refund", id="7")], 'step 3: expected refund with id = 7; got id = "7" (text)'),
        ("superset", ["find"], 'expected a call of refund({"id":7}); the agent called find'),
        ("subset", ["find", "find"], "step 3: expected no further call of find; got find({})"),
        ("strict", [call("refund", id=7), "find"], 'step 1: expected find next; got refund({"id":7})'),
    ],
)
def test_a_failure_says_what_was_expected_what_happened_and_where(match, made, reason):
    fields = {"expected_tools": ["find", {"name": "refund", "args": {"id": 7}}], "match": match}
    assert graded(fields, *made).reasons == [f"expected_tools: {reason}"]


def test_tool_scores():
    scores = graded({"expected_tools": ["find", "refund"], "match": "unordered"}, "find", "find", "cancel").tools
    assert (scores.accuracy, scores.precision, scores.recall) == pytest.approx((1 / 3, 1 / 3, 1 / 2))
    assert scores.f1 == pytest.approx(0.4)
    assert scores.confusions == [("refund", "cancel")]
    assert graded({"expected_tools": ["find"]}, "search", "find").tools.accuracy == 1
    assert graded({"expected_tools": []}).tools.f1 == 1
    assert graded({"must_mention": ["done"]}, "find").tools is None


def test_doing_nothing_earns_precision_only_where_it_passes():
    idle = [graded({"expected_tools": ["refund"], "match": mode}) for mode in ("superset", "subset")]
    assert [(each.passed, each.tools.precision) for each in idle] == [(False, 0), (True, 1)]
