"""Runs small agents, given as source text, through `miner run`."""

import json
import sys
import textwrap
from pathlib import Path

from tests.support.commands import miner
from tests.support.paths import ROOT

EXAMPLES = ROOT / "examples"
SUPPORT_AGENT = (sys.executable, str(EXAMPLES / "support_agent"))

_PRELUDE = f"""\
import json, os, subprocess, sys, time
sys.path.append({str(EXAMPLES / "adapters")!r})
from failmine_adapter import ToolError, call_tool, serve
"""


def python_agent(source, name="agent.py"):
    """Write the agent in the working folder, and return the command as a user would type it."""
    Path(name).write_text(_PRELUDE + textwrap.dedent(source))
    return sys.executable, name


def run(scenario, command, *options):
    """The results of one scenario's trials, with their transcripts."""
    Path("scenario.json").write_text(json.dumps({"id": "s", "input": "hello", **scenario}))
    done = miner("run", "scenario.json", "--results", "results.jsonl", *options, "--", *command)
    assert done.exit_code != 2, done.output
    results = [json.loads(line) for line in Path("results.jsonl").read_text().splitlines()[:-1]]
    assert done.exit_code == (0 if all(result["passed"] for result in results) else 1), done.output
    return results


def replies(result):
    return [turn["final_response"] for turn in result["trial"]["turns"]]
