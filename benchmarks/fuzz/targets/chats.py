"""Chat logs, and the runs that harnesses and benchmarks write, alone or in a folder with their neighbours."""

import json
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.fuzz.importing import ImportTarget, as_file, as_files
from benchmarks.fuzz.targets.base import Input
from tests.collector.importers import test_ai_sdk as ai_sdk
from tests.collector.importers.test_chats import MESSAGES, TOOLS
from tests.collector.importers.test_harness_runs import MINI, atif, bench, said, step, traj, uses

CHAT = {"id": "c", "user_id": "u", "timestamp": "2026-03-01T09:00:00Z", "tools": TOOLS, "messages": MESSAGES}
REPLY = {"id": "r", "created": 1790000000, "choices": [{"message": MESSAGES[6]}], "usage": {"prompt_tokens": 9}}
LOGGED_CALL = {"request": {"model": "m", "messages": MESSAGES[:6], "tools": TOOLS}, "response": REPLY}
WRITTEN_CALLS = (
    "Action: Operation\n```sql\nSELECT 1\n```",
    "<bash_code>ls</bash_code>",
    "<function=view>\n<parameter=path>a</parameter>\n</function>",
    '<tool_call>{"name": "find", "arguments": {"q": 1}}</tool_call>',
    'Action: find\nAction Input: {"q": 1}',
    "Thought: go\nAction:\nsearch[red hat]",
    'POST http://host.test/a\n{"b": 1}',
)
METRICS = {"prompt_tokens": 10, "completion_tokens": 1, "cached_tokens": 2, "cost_usd": 0.5}
DELEGATED = {"source_call_id": "task", "content": "Dug", "subagent_trajectory_ref": [{"trajectory_id": "h"}]}
ATIF = atif(
    step("user", [{"type": "text", "text": "See"}, {"type": "image", "source": {}}], timestamp="2026-03-01T10:00:00Z"),
    step("agent", "", DELEGATED, tool_calls=uses("task"), metrics=METRICS),
    step("agent", "Seen", metrics=METRICS, timestamp="2026-03-01T10:00:09Z"),
    subagent_trajectories=[atif(step("user", "Dig"), step("agent", "Dug"), name="digger", trajectory_id="h")],
    final_metrics={"total_prompt_tokens": 20, "total_cost_usd": 1},
)
EXTRA = {"cost": 0.25, "timestamp": 1790000000, "response": {"usage": {"input_tokens": 7, "output_tokens": 2}}}
MINI_CALLS = [*MESSAGES[:2], MESSAGES[2] | {"extra": EXTRA}, MESSAGES[3], said("exit", "", extra={"exit_status": "E"})]
SUMMED_UP = {"subagent_trajectory_ref": [{"trajectory_path": "/logs/agent/summary.json"}]}
TIMES = {"ts_start": "2026-03-01 10:00:00", "ts_end": "2026-03-01 10:00:05"}
FOLDERS = (
    {
        "t/agent/trajectory.json": atif(
            step("user", "Build"), step("system", "Handed off", SUMMED_UP), continued_trajectory_ref="more.json"
        ),
        "t/agent/summary.json": atif(step("user", "Sum up"), step("agent", "Sum"), name="s"),
        "t/agent/more.json": atif(step("agent", "Typing", is_copied_context=True), step("agent", "Built")),
        "t/verifier/reward.txt": 1,
        "t/result.json": {
            "trial_name": "t",
            "verifier_result": {"rewards": {"reward": 0.0}},
            "exception_info": {"exception_type": "Timeout", "exception_message": "late"},
        },
    },
    {
        "0/trace.json": MESSAGES[:7],
        "results.jsonl": {"index": {"int_value": 0}, "task": "db", "status": "completed", "metric_reward": 0.0}
        | {"raw_trace": "0/trace.json", **TIMES},
    },
    {"trajs/a.traj": traj(), "results/results.json": {"no_generation": [], "no_logs": ["c"], "resolved": ["a"]}},
)
FILE_NAMES = {name for folder in FOLDERS for name in folder}  # no changed name is ever made a path


class Chats(ImportTarget):
    sources = (
        *(f"collector/importers/formats/{name}*.py" for name in ("a", "chat", "conversation", "harbor", "*swe", "ui")),
        "collector/importers/formats/harness",
        "collector/messages/blocks.py",
        "collector/messages/reader.py",
    )

    def seeds(self) -> Iterator[Input]:
        rows = [CHAT, LOGGED_CALL, MESSAGES, *ai_sdk.FORMS.values(), traj(), traj(status="exit_cost"), ATIF, MINI]
        rows += [{"info": {"exit_status": "Submitted", "model_stats": {"instance_cost": 0.1}}, "messages": MINI}]
        rows += [{"trajectory_format": "mini-swe-agent-1.1", "messages": MINI_CALLS}, FOLDERS[0]["t/result.json"]]
        rows += [{"resolved_ids": ["a"], "unresolved_ids": ["b"]}, {"a": {"patch_exists": True, "resolved": False}}]
        rows += [{"n_total_trials": 1, "stats": {"evals": {"e": {"reward_stats": {"reward": {"0.0": ["t"]}}}}}}]
        for call in WRITTEN_CALLS:
            history = [said("user", "Go"), said("agent", call), said("user", "OBSERVATION: 3"), said("agent", "Three")]
            rows += [bench(0, history, {"reward": 0.5}), [*history[:1], said("assistant", call), *history[2:3]]]
        yield from (as_file([row]) for row in rows)
        saved = [row | {"chatId": "c", "createdAt": "2026-03-01 10:00:00"} for row in ai_sdk.FORMS["steps"]]
        votes = [{"chatId": "c", "messageId": "assistant", "isUpvoted": False}]
        yield from as_files(saved + votes, ai_sdk.as_csv(saved), ai_sdk.as_csv(votes), ai_sdk.as_csv([CHAT]))
        yield from ((form, json.dumps(folder).encode()) for folder in FOLDERS for form in ("folder", "zip", "tar"))

    def parse(self, form: str, body: bytes) -> None:
        if "." in form:
            super().parse(form, body)
            return
        files = {}
        with suppress(ValueError, TypeError, RecursionError):
            files = dict(json.loads(body))
        shutil.rmtree(folder := self.scratch / "in" / "job", ignore_errors=True)
        names = sorted(FILE_NAMES & files.keys())
        for name in names:
            self.save(f"job/{name}", json.dumps(files[name]).encode())
        if names:
            self.send(folder if form == "folder" else Path(shutil.make_archive(str(folder), form, folder)))
