"""Short ways to write trials, and to run the commands that read them."""

import json

from miner.grading.grader import grade
from miner.grading.trials import from_record
from schemas.scenario import Scenario


def call(name, /, output="ok", error=None, **args):
    return {"name": name, "args": args, "output": output, "error": error}


def record(*steps, reply="Done.", scenario_id="s", **fields):
    """A line of a runs file. Each step is a tool's name, a `call`, or a list of those asked for together."""
    made = []
    for step in steps:
        calls = [call(each) if isinstance(each, str) else each for each in (step if isinstance(step, list) else [step])]
        ids = [f"c{len(made)}_{number}" for number in range(len(calls))]
        pairs = list(zip(ids, calls, strict=True))
        made.append({"type": "llm", "tool_calls": [{"id": i, "name": c["name"], "args": c["args"]} for i, c in pairs]})
        made += [{"type": "tool_result", "call_id": i, **c} for i, c in pairs]
    made += [{"type": "llm", "content": reply}] if reply is not None else []
    return {"scenario_id": scenario_id, "user_message": "Help", "steps": made, **fields}


def graded(expectations, *steps, **fields):
    scenario = Scenario.model_validate({"id": "s", "input": "Help", **expectations})
    return grade(scenario, from_record(record(*steps, **fields)))


def write_lines(path, records):
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    return path


def lines_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def from_messages(scenario_id, run_id, messages):
    return from_record({"scenario_id": scenario_id, "messages": messages}, run_id)
