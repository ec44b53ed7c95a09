"""Runs and grades trials, several at a time, each with its own folder, hooks and agent."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from queue import Empty, SimpleQueue

from miner.grading.grader import grade
from miner.runner.agent_protocol import AgentOutput, first_turn, send_turns
from miner.runner.build_trial import build_trial
from miner.runner.plan import RunPlan, agent_command, hook_command, trial_environment
from miner.runner.process import MAX_OUTPUT_MIB, Deadline, Process, StoppedError, TimedOutError, TooMuchOutputError
from miner.runner.replay.recordings import Replay
from miner.runner.servers import TrialServers
from miner.scenarios.names import file_stem
from miner.tools.effects import Effects
from schemas.jsontext import Json, dumps, loads
from schemas.results import Graded
from schemas.scenario import Scenario
from schemas.settings import Settings
from schemas.trial import Trial


def run_trials(
    scenarios: Sequence[Scenario],
    plan: RunPlan,
    settings: Settings,
    progress: Callable[[Graded], None],
    stop: threading.Event,
) -> list[Graded]:
    """The results, in the scenarios' order. Setting `stop` ends the trials under way, and they are left out."""
    agent_command(plan)  # a mistyped command is one error, not a fault in every trial
    if plan.artifacts:
        plan.artifacts.mkdir(parents=True, exist_ok=True)
    waiting: SimpleQueue[tuple[int, int]] = SimpleQueue()
    for index in range(len(scenarios)):
        for number in range(1, plan.trials + 1):
            waiting.put((index, number))
    results: dict[tuple[int, int], Graded] = {}
    reporting = threading.Lock()

    def work() -> None:
        with TrialServers() as servers, suppress(Empty, StoppedError):
            while not stop.is_set():
                index, number = waiting.get_nowait()
                trial = _run_trial(scenarios[index], number, plan, servers, settings, stop)
                graded = grade(scenarios[index], trial)
                with reporting:
                    results[index, number] = graded
                    progress(graded)

    with ThreadPoolExecutor(plan.jobs, "trial") as threads:
        workers = [threads.submit(work) for _ in range(min(plan.jobs, waiting.qsize()))]
        try:
            for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                worker.result()
        except BaseException:
            stop.set()
            raise
    return [results[key] for key in sorted(results)]


class HarnessError(Exception):
    """Something went wrong that was not the agent's doing."""


@dataclass(frozen=True)
class _Launcher:
    """Where and how a trial's processes start."""

    plan: RunPlan
    root: Path
    environment: dict[str, str]

    def start(self, name: str, command: Sequence[str]) -> Process:
        try:
            return Process(command, self.plan.cwd or self.root / "work", self.environment, self.root / name)
        except (OSError, ValueError) as error:
            raise HarnessError(f"{command[0]} could not be started: {error}") from None

    @contextmanager
    def hook(self, name: str, line: str, stop: threading.Event) -> Iterator[Process]:
        """Run a hook. What it leaves running, such as a backend, lives until the block ends."""
        with self.start(name, hook_command(line, self.plan)) as process:
            process.send(b"", last=True)
            try:
                code = process.wait(Deadline.after(self.plan.timeout, stop))
            except TimedOutError:
                raise HarnessError(f"the {name} hook timed out after {self.plan.timeout:g} s") from None
            except TooMuchOutputError:
                raise HarnessError(f"the {name} hook wrote more than {MAX_OUTPUT_MIB} MiB of output") from None
            if code:
                raise HarnessError(f"the {name} hook exited with code {code}: {process.stderr_tail()}".rstrip(": "))
            yield process


@dataclass
class _Observed:
    output: AgentOutput
    state: Json = None
    duration_ms: float | None = None
    fault: str | None = None


def _run_trial(
    scenario: Scenario,
    number: int,
    plan: RunPlan,
    servers: TrialServers,
    settings: Settings,
    stop: threading.Event,
) -> Trial:
    run_id, seed = str(number), (plan.seed + number - 1) % 2**32
    if plan.replay_model and not scenario.model_replies:
        fault = "the scenario has no model_replies to replay"
        return Trial(scenario_id=scenario.id, run_id=run_id, harness_fault=fault)
    now = (scenario.frozen_time or datetime.now(UTC)).isoformat(timespec="seconds")
    facts = {"scenario_id": scenario.id, "trial": number, "seed": seed, "now": now}
    turn = first_turn(scenario, facts)
    replay = Replay(scenario, Effects(settings.mining, scenario.tools), with_model=plan.replay_model)
    with _folder(plan, scenario.id, number) as root, servers.session(replay) as session:
        (root / "input.json").write_text(dumps(turn), encoding="utf-8")
        facts["input_file"] = root / "input.json"
        launcher = _Launcher(plan, root, trial_environment(os.environ, plan, session, facts, root / "work"))
        observed = _run_processes(launcher, turn, scenario.followups, stop)
    trial = build_trial(scenario, run_id, observed.output, session.capture.trajectories(settings.normalize), replay)
    trial.harness_fault = observed.fault or session.capture.problem or trial.harness_fault
    trial.final_state, trial.seed = observed.state, seed
    trial.duration_ms = trial.duration_ms or observed.duration_ms
    return trial


def _run_processes(
    launcher: _Launcher, turn: dict[str, Json], followups: list[str], stop: threading.Event
) -> _Observed:
    plan, observed = launcher.plan, _Observed(AgentOutput())

    def start_agent(number: int) -> Process:
        return launcher.start(f"agent-{number}" if number > 1 else "agent", agent_command(plan))

    with ExitStack() as backend:
        try:
            if plan.setup:
                backend.enter_context(launcher.hook("setup", plan.setup, stop))
            started = time.monotonic()
            observed.output = send_turns(turn, followups, start_agent, plan, Deadline.after(plan.timeout, stop))
            observed.duration_ms = (time.monotonic() - started) * 1000
            if plan.state:
                with launcher.hook("state", plan.state, stop) as hook:
                    observed.state = _state(hook)
        except HarnessError as error:
            # An agent that crashed may leave no state to read. That is its own failure.
            observed.fault = None if observed.output.error else str(error)
        finally:
            problem = _tear_down(launcher)
    observed.fault = observed.fault or problem
    return observed


def _state(hook: Process) -> Json:
    try:
        return loads(hook.stdout.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise HarnessError(f"the state hook must print one JSON value and nothing else: {error}") from None


def _tear_down(launcher: _Launcher) -> str | None:
    """It runs after a failed set-up, and after Ctrl-C too."""
    if launcher.plan.teardown:
        try:
            with launcher.hook("teardown", launcher.plan.teardown, threading.Event()):
                pass
        except HarnessError as error:
            return str(error)
    return None


@contextmanager
def _folder(plan: RunPlan, scenario_id: str, number: int) -> Iterator[Path]:
    """The trial's logs, around its `work` folder. No trial can see what another left."""
    with tempfile.TemporaryDirectory(prefix="failmine-trial-", ignore_cleanup_errors=True) as name:
        root = Path(name).resolve()
        (root / "work").mkdir()
        yield root
        if plan.artifacts:
            kept = plan.artifacts / f"{file_stem(scenario_id)}-{number}"
            if (kept / "input.json").exists():  # an earlier run's
                shutil.rmtree(kept)
            shutil.move(root, kept)
