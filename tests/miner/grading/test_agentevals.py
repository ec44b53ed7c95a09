"""Match results beside those of the real agentevals. Run them with `make test-formats`."""

import json
import random
from collections import Counter
from itertools import permutations, product

import pytest

from miner.grading.grader import grade
from miner.grading.trials import from_record
from schemas.scenario import Scenario

pytestmark = pytest.mark.formats

CASES = 400


def some_steps(chance):
    def some_call():
        keys = chance.sample("xy", chance.randint(0, 2))
        return chance.choice("aab"), {key: chance.choice([1, 1, 1, True, "1", [1, 2]]) for key in keys}

    return [[some_call() for _ in range(chance.choice([1, 1, 2]))] for _ in range(chance.randint(1, 2))]


def changed(steps, chance):
    """Near the reference, so that passes are as common as failures."""
    steps = [[(name, dict(args)) for name, args in step] for step in steps]
    args = chance.choice(chance.choice(steps))[1]
    changes = [
        lambda: args.update(z=1),
        lambda: args.pop("x", None),
        lambda: args.update(y="1"),
        lambda: steps.reverse(),
        lambda: steps and steps[0].reverse(),
        lambda: steps and steps.pop(),
        lambda: steps.append(some_steps(chance)[0]),
        lambda: len(steps) > 1 and steps[0].extend(steps.pop()),
    ]
    for change in chance.sample(changes, chance.randint(0, 2)):
        change()
    return steps


def chat(steps):
    def asked(name, args):
        return {"id": "", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}

    calls = [{"role": "assistant", "content": "", "tool_calls": [asked(*each) for each in step]} for step in steps]
    return [{"role": "user", "content": "Help"}, *calls, {"role": "assistant", "content": "Done."}]


def ours(mode, args_mode, overrides, made, reference):
    expected = [{"name": n, "args": a, "parallel": i > 0} for step in reference for i, (n, a) in enumerate(step)]
    fields = {"match": mode, "args_match": args_mode, "args_overrides": overrides}
    scenario = Scenario(id="s", input="Help", expected_tools=expected, **fields)
    return grade(scenario, from_record({"scenario_id": "s", "messages": chat(made)})).passed


def theirs(mode, args_mode, overrides, made, reference):
    from agentevals.trajectory import match

    evaluate = match.create_trajectory_match_evaluator(
        trajectory_match_mode=mode, tool_args_match_mode=args_mode, tool_args_match_overrides=overrides
    )
    return evaluate(outputs=chat(made), reference_outputs=chat(reference))["score"]


def theirs_without_bugs(mode, args_mode, made, reference):
    """It takes the first fit, so try every order; and it swaps the sides of arguments, so swap them back."""
    if mode == "strict":
        orders = product(*(permutations(step) for step in made))
        return any(theirs(mode, args_mode, {}, order, reference) for order in orders)
    if mode == "unordered":
        return all(theirs_without_bugs(each, args_mode, made, reference) for each in ("subset", "superset"))
    made, reference = ([[call] for step in steps for call in step] for steps in (made, reference))
    if mode == "subset":
        swapped = {"subset": "superset", "superset": "subset"}[args_mode]
        return any(theirs(mode, swapped, {}, made, order) for order in permutations(reference))
    return any(theirs(mode, args_mode, {}, order, reference) for order in permutations(made))


@pytest.mark.parametrize("args_mode", ["exact", "ignore", "subset", "superset", "paths"])
@pytest.mark.parametrize("mode", ["strict", "unordered", "subset", "superset"])
def test_verdicts_agree_but_for_its_known_bugs(mode, args_mode, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    chance, verdicts = random.Random(mode + args_mode), Counter()
    for _ in range(CASES):
        reference = some_steps(chance)
        made = changed(reference, chance)
        has_x = any(name == "a" and "x" in args for step in reference for name, args in step)
        case = ("exact", {"a": ["x"]} if has_x else {}) if args_mode == "paths" else (args_mode, {})
        verdict = ours(mode, *case, made, reference)
        verdicts[verdict] += 1
        if verdict != theirs(mode, *case, made, reference):
            assert args_mode in ("subset", "superset"), (made, reference)
            assert verdict == theirs_without_bugs(mode, args_mode, made, reference), (made, reference)
    assert min(verdicts[True], verdicts[False]) > CASES / 10
