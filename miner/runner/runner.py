"""Runs and grades every trial of some scenarios, several at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from queue import Empty, SimpleQueue

from miner.grading.grader import grade
from miner.runner.attempt import attempt
from miner.runner.plan import Plan, agent_command
from miner.runner.process import StoppedError
from miner.runner.servers import TrialServers
from schemas.results import Graded
from schemas.scenario import Scenario
from schemas.settings.collector import NormalizeSettings


def run(
    scenarios: Sequence[Scenario],
    plan: Plan,
    settings: NormalizeSettings,
    progress: Callable[[Graded], None] = lambda _: None,
    stop: threading.Event | None = None,
) -> list[Graded]:
    """The results, in the scenarios' order. Setting `stop` ends the trials under way, and they are left out."""
    agent_command(plan)  # a mistyped command is one error, not a fault in every trial
    if plan.artifacts:
        plan.artifacts.mkdir(parents=True, exist_ok=True)
    stopping = stop or threading.Event()
    waiting: SimpleQueue[tuple[int, int]] = SimpleQueue()
    for index in range(len(scenarios)):
        for number in range(1, plan.trials + 1):
            waiting.put((index, number))
    results: dict[tuple[int, int], Graded] = {}
    reporting = threading.Lock()

    def work() -> None:
        with TrialServers() as stage, suppress(Empty, StoppedError):
            while not stopping.is_set():
                index, number = waiting.get_nowait()
                graded = grade(scenarios[index], attempt(scenarios[index], number, plan, stage, settings, stopping))
                with reporting:
                    results[index, number] = graded
                    progress(graded)

    with ThreadPoolExecutor(plan.jobs, "trial") as threads:
        workers = [threads.submit(work) for _ in range(min(plan.jobs, waiting.qsize()))]
        try:
            for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                worker.result()
        except BaseException:
            stopping.set()
            raise
    return [results[key] for key in sorted(results)]
