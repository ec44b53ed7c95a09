"""Starts a trial's hooks and its agent, in a folder of their own."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from miner.runner.plan import RunPlan, agent_command, hook_command
from miner.runner.process import MAX_OUTPUT_MIB, Deadline, Process, TimedOutError, TooMuchOutputError
from miner.scenarios.names import file_stem
from schemas.jsontext import Json, loads


class HarnessError(Exception):
    """Something went wrong that was not the agent's doing."""


@dataclass(frozen=True)
class Launcher:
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

    def agent(self, turn: int) -> Process:
        return self.start(f"agent-{turn}" if turn > 1 else "agent", agent_command(self.plan))

    def state(self, line: str, stop: threading.Event) -> Json:
        with self.hook("state", line, stop) as hook:
            try:
                return loads(hook.stdout.read_text(encoding="utf-8-sig"))
            except ValueError as error:
                raise HarnessError(f"the state hook must print one JSON value and nothing else: {error}") from None

    def tear_down(self) -> str | None:
        """What went wrong, if anything. It runs after a failed set-up, and after Ctrl-C too."""
        if self.plan.teardown:
            try:
                with self.hook("teardown", self.plan.teardown, threading.Event()):
                    pass
            except HarnessError as error:
                return str(error)
        return None


@contextmanager
def trial_folder(plan: RunPlan, scenario_id: str, number: int) -> Iterator[Path]:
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
