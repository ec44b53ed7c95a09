"""What the miner reads: scenarios, rules, labels, baselines, trials, results, and an agent's or a judge's answer."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import yaml

from benchmarks.fuzz.findings import TOP
from benchmarks.fuzz.mutations import Mutator
from benchmarks.fuzz.targets.base import Input, Target
from collector.normalize.prices import Prices
from miner.gate.baseline import baseline_entries, read_baseline, write_baseline
from miner.grading.grader import grade
from miner.grading.trials import from_record
from miner.judge.answers import is_completion, read_completion
from miner.labels.files import parse_label
from miner.results import formats
from miner.results.files import read_results, read_trials
from miner.results.summary import summarize
from miner.runner.agent_protocol import send_turns
from miner.runner.build_trial import build_trial
from miner.runner.process import Deadline
from miner.runner.replay.recordings import Replay
from miner.runner.servers import TrialSession
from miner.runner.spans import SpanCapture
from miner.scenarios.loader import load_scenarios
from miner.scenarios.yaml_reader import read_document
from miner.scenarios.yaml_writer import scenario_text
from miner.tools.effects import Effects
from schemas.errors import FailmineError
from schemas.jsontext import dumps, dumps_for_output, loads
from schemas.results import Graded
from schemas.scenario import Scenario
from schemas.settings.miner import MiningSettings
from tests.collector.importers.test_chats import MESSAGES, TOOLS

# Only this scenario is graded: a changed one could name any command as its grader.
SCENARIO = Scenario.model_validate(
    {
        "id": "s",
        "input": "Refund order 7",
        "expected_tools": [{"name": "refund", "args": {"order": "7"}}],
        "forbidden_tools": ["wipe"],
        "must_mention_any": [["done", "12.50"]],
        "budgets": {"steps": 9},
    }
)
CALL = {"type": "llm", "tool_calls": [{"name": "refund", "args": {"order": "7"}}], "model": "gpt-4o", "input_tokens": 3}
STEPS = {"steps": [CALL, {"type": "tool_result", "name": "refund", "output": {"n": 1}}], "final_response": "Done."}
ABOUT = {"input_tokens": 3, "output_tokens": 1, "cost_usd": 0.5, "duration_ms": 9, "tools": TOOLS}
SEARCHED = {"retrievals": [{"documents": [{"source": "a.md", "text": "Refunds take a day."}]}]}
TRIALS = ({"messages": MESSAGES, **ABOUT}, STEPS | SEARCHED, {"turns": [STEPS | ABOUT, {"messages": MESSAGES}]})
PLAN, NEVER = SimpleNamespace(process_per_turn=False), Deadline(float("inf"), Event())
RULING = {"choices": [{"message": {"content": '<think>a</think>```json\n{"verdict": "pass", "reason": "b"}```'}}]}


class Scenarios(Target):
    sources = (
        *(f"schemas/{name}.py" for name in ("scenario", "rules", "replay", "trial", "trajectory", "results")),
        *("miner/scenarios", "miner/grading/trials.py", "miner/runner/agent_protocol.py", "miner/judge/answers.py"),
    )

    def seeds(self) -> Iterator[Input]:
        page = (TOP / "docs/reference/scenarios.md").read_text()
        blocks = [block.partition("```")[0] for block in page.split("```yaml\n")[1:]]
        blocks += [file.read_text() for file in sorted(TOP.glob("examples/*/*.yaml"))]
        blocks += [
            f"history: {json.dumps(MESSAGES[:7])}\ntools: {json.dumps(TOOLS)}\ncontext: {{a: &a {{b: 1}}, <<: *a}}"
        ]
        for block in blocks:
            yield from ((form, block.encode()) for form in ("rules", "label"))
            yield "scenario", (block if "input: " in block else f"id: a\ninput: b\n{block}").encode()
        for trial in TRIALS:
            yield "trials", dumps({"scenario_id": "s", **trial}).encode()
            yield "agent", f"a log line\n{dumps(trial)}\n{dumps({'reply': 'Today.'})}".encode()
            yield "agent", f"{dumps(trial)}\n{dumps(trial)}".encode()
        results = [grade(SCENARIO, from_record({"scenario_id": "s", **trial})) for trial in TRIALS]
        yield "results", "\n".join(map(dumps, [*results[:2], {"summary": {}}])).encode()
        write_baseline(path := self.scratch / "baseline.json", baseline_entries(results))
        yield "baseline", path.read_bytes()
        yield "judge", dumps(RULING | {"usage": {"prompt_tokens": 300}}).encode()

    def mutate(self, form: str, body: bytes, mutator: Mutator) -> Input:
        if form in ("scenario", "rules", "label") and mutator.chance.random() < 0.5:
            with suppress(yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
                if b"*" not in body and len(body) < 8000:  # PyYAML has no limit on aliases or depth
                    body = json.dumps(yaml.load(body, yaml.CSafeLoader), default=str).encode()
        return form, mutator.body(body)

    def parse(self, form: str, body: bytes) -> None:
        (folder := self.scratch / form).mkdir(exist_ok=True)
        (path := folder / f"{form}.yaml").write_bytes(body)
        try:
            dumps_for_output(getattr(self, f"_{form}")(path))
        except FailmineError as error:
            dumps_for_output(str(error))

    def _scenario(self, path: Path) -> object:
        return [(scenario, scenario_text(scenario)) for scenario in load_scenarios(path)]

    def _rules(self, path: Path) -> object:
        path.with_name("a.yaml").write_text("id: a\ninput: b")
        return load_scenarios(path.parent)

    def _label(self, path: Path) -> object:
        return parse_label(read_document(path))

    def _baseline(self, path: Path) -> object:
        return read_baseline(path)

    def _trials(self, path: Path) -> object:
        return _reports([grade(SCENARIO, trial) for trial in read_trials(path, ["s"])])

    def _results(self, path: Path) -> object:
        return _reports(list(read_results(path)))

    def _agent(self, path: Path) -> object:
        lines = iter(path.read_bytes().splitlines(keepends=True))
        output = send_turns(
            {"input": "a", "history": [], "turn": 1}, ["b"], lambda _: Printing(lines), str, PLAN, NEVER
        )
        session = TrialSession("t", Replay(SCENARIO, Effects(MiningSettings())), None, SpanCapture("t"), "", "")
        prices = Prices(self.intake.store.settings.normalize.prices)
        return _reports([grade(SCENARIO, build_trial(SCENARIO, "1", output, [], session, prices, []))])

    def _judge(self, path: Path) -> object:
        try:
            reply = loads(path.read_bytes())
        except ValueError:
            return None
        return is_completion(reply) and read_completion(reply, "a prompt")


class Printing(AbstractContextManager["Printing"]):
    """Stands in for an agent's process."""

    def __init__(self, printed: Iterator[bytes]) -> None:
        self._printed = printed

    def __exit__(self, *_: object) -> None:
        pass

    def send(self, line: bytes, last: bool) -> None:
        pass

    def lines(self, deadline: Deadline) -> Iterator[bytes]:
        return self._printed

    def wait(self, deadline: Deadline) -> int:
        return 0

    def stderr_tail(self) -> str:
        return ""


def _reports(results: list[Graded]) -> object:
    if not results:
        return None
    summary = summarize(results)
    return (
        results,
        summary,
        formats.as_text(results, summary),
        formats.as_markdown(results, summary),
        formats.as_junit(results),
    )
