"""Grades a file of trials, and shares a large one among processes. Results come in the file's order either way."""

import multiprocessing
import os
import signal
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing.connection import Connection
from pathlib import Path

from pydantic import TypeAdapter

from miner.grading.grader import grader_of
from miner.results.files import parse_trial, trial_records
from schemas.errors import FailmineError
from schemas.results import Graded
from schemas.scenario import Scenario

BYTES_A_PROCESS = 2 * 2**20  # less is graded before another process pays for its start
MOST_PROCESSES = 8
BATCH = 50


@dataclass(frozen=True)
class GradingJob:
    runs: Path
    scenarios: Sequence[Scenario]
    known_ids: Collection[str]  # a trial of a scenario that was filtered out is no mistake
    with_transcripts: bool


def grade_file(job: GradingJob, jobs: int | None = None) -> Iterator[Graded]:
    """Unless `jobs` is given, the file's size decides the number of processes."""
    # Standard input and pipes can be read only once.
    size = job.runs.stat().st_size if job.runs != Path("-") and job.runs.is_file() else 0
    if jobs is None:
        # A team's own graders may share a database or a folder.
        alone = any(scenario.graders for scenario in job.scenarios)
        jobs = 1 if alone else min(os.cpu_count() or 1, MOST_PROCESSES, size // BYTES_A_PROCESS)
    for batch in _batches_in_parallel(job, jobs) if jobs > 1 and size else _batches(job):
        yield from batch


def _batches(job: GradingJob, first: int = 0, step: int = 1) -> Iterator[list[Graded]]:
    graders = {scenario.id: grader_of(scenario) for scenario in job.scenarios}
    records = trial_records(job.runs)
    for batch in islice(iter(lambda: list(islice(records, BATCH)), []), first, None, step):
        trials = (parse_trial(record, job.known_ids) for record in batch)
        yield [graders[trial.scenario_id](trial) for trial in trials if trial.scenario_id in graders]


def _batches_in_parallel(job: GradingJob, count: int) -> Iterator[list[Graded]]:
    """Each process reads the whole file and grades every nth batch. A full pipe holds it back."""
    readers: list[Connection] = []
    with ExitStack() as stack:
        for first in range(count):
            reader, writer = multiprocessing.Pipe(duplex=False)
            readers.append(stack.enter_context(reader))
            process = multiprocessing.Process(target=_work, args=(job, first, count, writer, readers), daemon=True)
            with writer:
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
        results = TypeAdapter(list[Graded])
        for reader in cycle(readers):
            try:
                sent = reader.recv()
            except EOFError:
                raise FailmineError("a grading process ended early. Try again with --jobs 1.") from None
            if isinstance(sent, Exception):
                raise sent
            if sent is None:
                return
            yield results.validate_json(sent)


def _work(job: GradingJob, first: int, step: int, writer: Connection, readers: list[Connection]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for reader in readers:
        reader.close()  # so that a write fails once the parent has gone
    # As JSON, results cross several times faster than pickled.
    results = TypeAdapter(list[Graded])
    left_out = None if job.with_transcripts else {"__all__": {"trial", "source"}}
    with suppress(BrokenPipeError):
        try:
            for batch in _batches(job, first, step):
                writer.send(results.dump_json(batch, exclude=left_out))
            writer.send(None)
        except (FailmineError, OSError) as error:
            writer.send(error)
