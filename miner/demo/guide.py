"""What the demo tells a new user to do next."""

import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from miner.demo.traffic import DemoSummary, examples_folder


def guide(filled: DemoSummary, data: Path) -> str:
    """Every indented line can be pasted into a shell in the present folder."""
    miner, examples = _program(Path(sysconfig.get_path("scripts"), "miner")), examples_folder()
    agent = f"{_program(Path(sys.executable))} {_typed(examples / 'support_agent')}"
    scenarios, results = '"$FAILMINE_DATA/scenarios"', '"$FAILMINE_DATA/results.jsonl"'
    run = f"{miner} run {scenarios} --trials 3 --keep --results {results} -- {agent}"
    gate = f'{miner} gate {results} --baseline "$FAILMINE_DATA/baseline.json"'
    return f"""\
The example agent held {filled.conversations} simulated conversations over {filled.days} days, \
and got {filled.votes} simulated votes.
The queue holds {filled.cases} of last week's failures, from {filled.modes} failure modes.

Look at them:
    export FAILMINE_DATA={shlex.quote(str(data))}
    {miner} queue
    {miner} show {filled.walkthrough}

That one is a confident wrong answer, with no error in its trace. Make it a test:
    {miner} label {filled.walkthrough} --file {_typed(examples / "labels" / "return_window.yaml")}
    {miner} export {scenarios}

The agent fails the test. The fixed agent passes, and becomes the baseline:
    {run}
    {run} --fixed
    {gate} --update

Bring the bug back, and the gate blocks it:
    {run}
    {gate}
"""


def _typed(path: Path) -> str:
    here = Path.cwd()
    return shlex.quote(str(path.relative_to(here) if path.parent != here and path.is_relative_to(here) else path))


def _program(path: Path) -> str:
    return path.name if shutil.which(path.name) == str(path) else _typed(path)
