"""Fills a scratch store with the example agent's traffic, and tells a new user what to try on it."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

from collector.store import Store
from miner.mining.sample import sample
from miner.queue import case_queue
from schemas.errors import FailmineError
from schemas.jsontext import loads
from schemas.selection import Selection
from schemas.settings import Settings

_AGENT_SECONDS = 120


class DemoSummary(NamedTuple):
    conversations: int
    days: int
    votes: int
    cases: int
    modes: int
    walkthrough: str  # the conversation that the example label is for


def examples_folder() -> Path:
    packaged = Path(__file__).with_name("examples")  # in a wheel
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "examples"


def scratch_settings(folder: Path | None, *, usual_ports: bool) -> Settings:
    """The user's own settings are not read: simulated traffic must never reach a real store."""
    folder = folder or Path(tempfile.mkdtemp(prefix="failmine-demo-"))
    if folder.exists() and any(folder.iterdir()):
        raise FailmineError(f"{folder} is not empty. Give the demo a new folder, or serve this one with `miner up`.")
    usual = Settings()
    ports = (usual.receiver.grpc_port, usual.receiver.http_port, usual.web.port)
    grpc, http, page = map(_free, ports) if usual_ports else (0, 0, 0)
    receiver, export = {"grpc_port": grpc, "http_port": http}, {"repo": folder / "scenarios"}
    return Settings.model_validate({"data": folder, "receiver": receiver, "web": {"port": page}, "export": export})


def _free(port: int) -> int:
    """The port, or 0 for any other if it is taken."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return 0
    return port


def fill(store: Store, collector_url: str) -> DemoSummary:
    """Run the example agent against a collector, and sample its failures."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    environment |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector_url, "no_proxy": "*"}
    command = [sys.executable, str(examples_folder() / "support_agent"), "traffic"]
    try:
        agent = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=_AGENT_SECONDS)
    except subprocess.TimeoutExpired:
        raise FailmineError(f"the example agent did not finish in {_AGENT_SECONDS} s") from None
    if agent.returncode:
        raise FailmineError(f"the example agent ended with code {agent.returncode}: {agent.stderr.strip()[-300:]}")
    sent = loads(agent.stdout)
    sample(store, Selection.last(7))
    cases = case_queue.cases(store)
    return DemoSummary(**sent, cases=len(cases), modes=len({case.mode_id for case in cases}))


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
