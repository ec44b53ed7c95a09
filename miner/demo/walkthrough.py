"""Fills a scratch store with the example agents' traffic, and tells a new user what to try on it."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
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


class Traffic(NamedTuple):
    conversations: int
    days: int
    votes: int
    walkthrough: str  # the conversation that the example label is for


class DemoSummary(NamedTuple):
    support: Traffic
    documents: Traffic
    cases: int
    modes: int


def examples_folder() -> Path:
    packaged = Path(__file__).with_name("examples")  # in a wheel
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "examples"


def scratch_settings(folder: Path | None, *, usual_ports: bool, **ports: int | None) -> Settings:
    """The user's own settings are not read: simulated traffic must never reach a real store."""
    folder = folder or Path(tempfile.mkdtemp(prefix="failmine-demo-"))
    if folder.exists() and any(folder.iterdir()):
        raise FailmineError(f"{folder} is not empty. Give the demo a new folder, or serve this one with `miner up`.")
    usual = Settings()
    defaults = {"grpc_port": usual.receiver.grpc_port, "http_port": usual.receiver.http_port, "port": usual.web.port}
    given = {name: port for name, port in ports.items() if port is not None}
    chosen = {name: _free(port) if usual_ports and port not in given.values() else 0 for name, port in defaults.items()}
    chosen |= given
    web, export = {"port": chosen.pop("port")}, {"repo": folder / "scenarios"}
    return Settings.model_validate({"data": folder, "receiver": chosen, "web": web, "export": export})


def _free(port: int) -> int:
    """The port, or 0 for any other if it is taken."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return 0
    return port


def _send_traffic(collector_url: str, example: str) -> Traffic:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    environment |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector_url, "no_proxy": "*"}
    command = [sys.executable, str(examples_folder() / example), "traffic"]
    try:
        agent = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=_AGENT_SECONDS)
    except subprocess.TimeoutExpired:
        raise FailmineError(f"the example agent did not finish in {_AGENT_SECONDS} s") from None
    if agent.returncode:
        raise FailmineError(f"the example agent ended with code {agent.returncode}: {agent.stderr.strip()[-300:]}")
    return Traffic(**loads(agent.stdout))


def fill(store: Store, collector_url: str) -> DemoSummary:
    """Run the example agents against a collector, and sample their failures."""
    with ThreadPoolExecutor() as pool:
        support, documents = pool.map(partial(_send_traffic, collector_url), ("support_agent", "docs_assistant"))
    for service in ("support", "handbook"):  # apart, so that one's cases cannot crowd out the other's
        sample(store, Selection.last(7, service=service))
    cases = case_queue.cases(store)
    return DemoSummary(support, documents, cases=len(cases), modes=len({case.mode_id for case in cases}))


def guide(filled: DemoSummary, data: Path) -> str:
    """Every indented line can be pasted into a shell in the present folder."""
    miner, examples = _program(Path(sysconfig.get_path("scripts"), "miner")), examples_folder()
    support, documents, scenarios = filled.support, filled.documents, '"$FAILMINE_DATA/scenarios"'
    run, gate = _run_and_gate(miner, "support_agent", "support")
    ask, gate_answers = _run_and_gate(miner, "docs_assistant", "handbook")
    return f"""\
The example agent held {support.conversations} simulated conversations over {support.days} days, \
and got {support.votes} simulated votes.
A documents assistant held {documents.conversations} more, and got {documents.votes} simulated votes.
The queue holds {filled.cases} failures, from {filled.modes} failure modes.

Look at them:
    export FAILMINE_DATA={shlex.quote(str(data))}
    {miner} queue
    {miner} show {support.walkthrough}

That one is a confident wrong answer, with no error in its trace. Make it a test:
    {miner} label {support.walkthrough} --file {_typed(examples / "labels" / "return_window.yaml")}
    {miner} export {scenarios}

The agent fails the test. The fixed agent passes, and becomes the baseline:
    {run}
    {run} --fixed
    {gate} --update

Bring the bug back, and the gate blocks it:
    {run}
    {gate}

The documents assistant answered from a stale page. Label its case on the page, or with this file:
    {miner} show {documents.walkthrough}
    {miner} label {documents.walkthrough} --file {_typed(examples / "labels" / "meal_allowance.yaml")}
    {miner} export {scenarios}

The gate passes the fixed index, and blocks the stale one:
    {ask} --fixed
    {gate_answers} --update
    {ask}
    {gate_answers}
"""


def _run_and_gate(miner: str, example: str, service: str) -> tuple[str, str]:
    agent = f"{_program(Path(sys.executable))} {_typed(examples_folder() / example)}"
    results = f'"$FAILMINE_DATA/{service}.jsonl"'
    run = f'{miner} run "$FAILMINE_DATA/scenarios/{service}" --trials 3 --keep --results {results} -- {agent}'
    return run, f'{miner} gate {results} --baseline "$FAILMINE_DATA/{service}-baseline.json"'


def _typed(path: Path) -> str:
    here = Path.cwd()
    return shlex.quote(str(path.relative_to(here) if path.parent != here and path.is_relative_to(here) else path))


def _program(path: Path) -> str:
    return path.name if shutil.which(path.name) == str(path) else _typed(path)
