"""Runs and grades trials, several at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import nullcontext, suppress
from queue import Empty, SimpleQueue

from collector.common.http.server import Address
from miner.grading.grader import grade
from miner.runner.greeting import choose_modes
from miner.runner.plan import RunPlan, agent_command
from miner.runner.process import StoppedError
from miner.runner.servers import TrialServers
from miner.runner.spans import ServiceReceiver
from miner.runner.trial import Attempt, ToolMode, TrialRunner
from schemas.results import Graded
from schemas.scenario import Scenario
from schemas.settings import Settings


def run_trials(
    scenarios: Sequence[Scenario],
    plan: RunPlan,
    settings: Settings,
    progress: Callable[[Graded], None],
    warn: Callable[[str], None],
    stop: threading.Event,
) -> list[Graded]:
    """The results, in the scenarios' order. Setting `stop` ends the trials under way, and they are left out."""
    agent_command(plan)  # a mistyped command is one error, not a fault in every trial
    if plan.artifacts:
        plan.artifacts.mkdir(parents=True, exist_ok=True)
    port = settings.run.service_port
    with ServiceReceiver(Address(settings.run.service_host, port)) if port else nullcontext() as service:
        runner = TrialRunner(plan, settings, service, stop)

        def attempt_alone(scenario: Scenario, mode: ToolMode) -> Attempt:
            with TrialServers() as servers:
                return runner.attempt(scenario, 1, mode, servers)

        try:
            modes = choose_modes(scenarios, plan, settings, attempt_alone)
        except StoppedError:
            return []
        return _run_all(scenarios, modes, runner, progress, warn)


def _run_all(
    scenarios: Sequence[Scenario],
    modes: Sequence[ToolMode],
    runner: TrialRunner,
    progress: Callable[[Graded], None],
    warn: Callable[[str], None],
) -> list[Graded]:
    plan, stop = runner.plan, runner.stop
    waiting: SimpleQueue[tuple[int, int]] = SimpleQueue()
    for index in range(len(scenarios)):
        for number in range(1, plan.trials + 1):
            waiting.put((index, number))
    results: dict[tuple[int, int], Graded] = {}
    removed: set[str] = set()
    skipped: set[str] = set()
    reporting = threading.Lock()

    def work() -> None:
        with TrialServers() as servers, suppress(Empty, StoppedError):
            while not stop.is_set():
                index, number = waiting.get_nowait()
                attempt = runner.attempt(scenarios[index], number, modes[index], servers)
                graded = grade(scenarios[index], attempt.trial)
                with reporting:
                    results[index, number] = graded
                    removed.update(attempt.removed_tools)
                    skipped.update(attempt.skipped_agents)
                    progress(graded)

    with ThreadPoolExecutor(plan.jobs, "trial") as threads:
        workers = [threads.submit(work) for _ in range(min(plan.jobs, waiting.qsize()))]
        try:
            for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                worker.result()
        except BaseException:
            stop.set()
            raise
    if removed:
        tools = ", ".join(sorted(removed))
        warn(f"The agent was tested without {tools}, which its model's provider would run. --own-tools allows that.")
    for name in sorted(skipped):
        warn(f"{name} seems to be another agent, which did not run. To test it too, add it to run.passed_tools.")
    return [results[key] for key in sorted(results)]
