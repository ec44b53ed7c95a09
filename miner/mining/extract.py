"""Reads conversations and boils each down to its signals and profile, in this process or on Spark."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from collector.store import Store, TaskMap, integrity, views
from collector.store.database import chunks
from miner.mining.conversation import Conversation
from miner.mining.loader import load
from miner.mining.progress import Progress, counting, quiet
from miner.mining.ranking.features import Profile, profile
from miner.mining.signals import custom
from miner.mining.signals.builtin import detect
from miner.mining.stratified_sample import SampledConversation
from miner.mining.toolbox import Toolbox
from miner.tools.effects import Effects
from schemas.mining import Strength
from schemas.settings.miner import MiningSettings

MEMORY_LIMIT = "400MB"  # DuckDB's share; past it, it spills to disk
TASK_SIZE = 500  # conversations


@dataclass(slots=True)
class Examined:
    subject: SampledConversation
    profile: Profile

    @property
    def silent(self) -> bool:
        """Nobody liked it or complained in its period, but it clearly failed in it."""
        subject = self.subject
        turns = subject.fresh_ids if subject.period == "current" else subject.turn_ids
        clear = (it.strength == Strength.CLEAR and it.trajectory_id in turns for it in self.profile.signals)
        return not subject.liked and subject.complaint is None and any(clear)

    @property
    def failed(self) -> bool:
        if self.subject.case == "dismissed" and not self.subject.pending:
            return False
        return self.subject.verdict == "negative" or self.silent

    @property
    def turns(self) -> range:
        """Where the fault may lie: in the turn that a vote names, or anywhere up to a vote on the conversation."""
        ids, complaint = self.subject.turn_ids, self.subject.complaint
        if complaint is None:
            return range(ids.index(self.subject.fresh_ids[0]) if self.subject.fresh_ids else 0, len(ids))
        rated = ids.index(complaint.trajectory_id)
        return range(0 if complaint.on_conversation else rated, rated + 1)


@dataclass
class Batch:
    """What reading some conversations gave, in no fixed order."""

    examined: list[Examined] = field(default_factory=list)
    tools: dict[str, Toolbox] = field(default_factory=lambda: defaultdict(Toolbox))  # by service


class _Task(NamedTuple):
    subjects: Sequence[SampledConversation]
    own: custom.Matches


@contextmanager
def connect(store: Store, contents: views.Contents) -> Iterator[DuckDBPyConnection]:
    """The views of one moment, so that a task reads the very turns that the survey saw."""
    with integrity.reading(store), store.files.connect(reuse=False) as connection:
        views.create(connection, contents)
        connection.execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET preserve_insertion_order = false")
        connection.execute("SET threads = least(2, current_setting('threads'))")  # each holds a wide row group
        yield connection


def conversations(
    connection: DuckDBPyConnection, settings: MiningSettings, subjects: Sequence[SampledConversation]
) -> Iterator[tuple[SampledConversation, Conversation]]:
    for position, turns in load(connection, subjects):
        yield subjects[position], Conversation(turns, Effects.of(settings, turns))


def examine(
    connection: DuckDBPyConnection,
    settings: MiningSettings,
    subjects: Sequence[SampledConversation],
    own: custom.Matches,
    progress: Progress = quiet,
) -> Batch:
    batch, read = Batch(), conversations(connection, settings, subjects)
    for subject, conversation in counting(read, "Reading", len(subjects), progress):
        signals = detect(conversation, settings.muted_signals, custom.signals(own, subject.turn_ids))
        batch.examined.append(Examined(subject, profile(conversation, signals, subject.verdict)))
        batch.tools[subject.service].note(conversation)
    return batch


def _examine_task(contents: views.Contents, settings: MiningSettings, store: Store, task: _Task) -> Batch:
    with connect(store, contents) as connection:
        return examine(connection, settings, task.subjects, task.own)


def examine_as_tasks(
    task_map: TaskMap,
    store: Store,
    contents: views.Contents,
    settings: MiningSettings,
    subjects: Iterable[SampledConversation],
    own: custom.Matches,
) -> Iterator[Batch]:
    """A task reads only the files of its stretch of time, so `subjects` should come in about that order."""
    tasks = (
        _Task(some, {turn: own[turn] for it in some for turn in it.turn_ids if turn in own})
        for some in chunks(subjects, TASK_SIZE)
    )
    if first := next(tasks, None):  # Spark takes seconds to start
        yield from task_map(store, partial(_examine_task, contents, settings), chain([first], tasks))
