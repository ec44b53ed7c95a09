"""One look at a window: survey it, read some of it, and fit a scorer to each service."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain

from duckdb import DuckDBPyConnection

from collector.store import Store, TaskMap, views
from miner.mining import complaints
from miner.mining.conversation import Conversation
from miner.mining.diagnosis import Diagnosis, diagnose
from miner.mining.extract import Batch, Examined, SeenTools, connect, examine, examine_as_tasks, read_conversations
from miner.mining.progress import Progress, quiet
from miner.mining.ranking.features import Profile
from miner.mining.ranking.scorer import Score, Scorer, signal_score
from miner.mining.reference_runs import CLOSE, ReferenceRuns
from miner.mining.signals import custom
from miner.mining.signals.outliers import outliers
from miner.mining.stratified_sample import SampledConversation, StratifiedSample
from miner.mining.window import SqlWindow
from miner.queue import case_queue
from schemas.mining import Signal
from schemas.selection import Selection
from schemas.settings.miner import MiningSettings

BATCH = 4000  # conversations in memory at once, beyond those that were drawn


class Service:
    """What is known of one service. Each part is worked out when it is first needed."""

    def __init__(self, settings: MiningSettings, progress: Progress) -> None:
        self.known: list[Profile] = []
        self.tools = SeenTools()
        self._settings, self._progress = settings, progress

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.known, self._progress)

    @cached_property
    def examples(self) -> ReferenceRuns:
        return ReferenceRuns(self.scorer)

    @cached_property
    def read_tools(self) -> list[str]:
        return self.tools.reads(self._settings)

    def diagnose(self, examined: Examined) -> Diagnosis:
        return diagnose(examined.profile, self.examples.near(examined.profile), examined.turns)

    def assess(self, run: Profile) -> tuple[Score, list[Signal]]:
        """A run's score, and its signals with those that need similar runs."""
        score = self.scorer.score(run)
        close = score.comparison.peers[score.comparison.similarity >= CLOSE]
        found = outliers(run, [self.scorer.known[peer] for peer in close.tolist()])
        signals = [*run.signals, *(signal for signal in found if signal.name not in self._settings.muted_signals)]
        return score._replace(signals=signal_score(signals)), signals


class WindowAnalysis:
    def __init__(
        self,
        store: Store,
        contents: views.Contents,
        connection: DuckDBPyConnection,
        window: SqlWindow,
        settings: MiningSettings,
        own: custom.Matches,
        progress: Progress,
        task_map: TaskMap | None,
    ) -> None:
        self.settings, self.window = settings, window
        self._store, self._contents, self._connection = store, contents, connection
        self._own, self._progress, self._task_map = own, progress, task_map
        self.cases = case_queue.cases(store)
        complaints.create_tables(store, connection, window, self.cases)
        self.survey = StratifiedSample(connection, window, settings, own)
        self.services: dict[str, Service] = defaultdict(lambda: Service(settings, progress))

    @cached_property
    def examined(self) -> list[Examined]:
        """The conversations that were drawn, in seeded order."""
        examined: list[Examined] = []
        for batch in self._read(self.survey.drawn()):
            examined += batch.examined
            for name, tools in batch.tools.items():
                self.services[name].tools.merge(tools)
        examined.sort(key=lambda it: (it.subject.lot, it.subject.service))
        for it in examined:
            if it.subject.typical:
                self.services[it.subject.service].known.append(it.profile)
        return examined

    def rest(self) -> Iterator[Examined]:
        """The window's other conversations, which are not kept."""
        groups = self.survey.rest(BATCH)
        if self._task_map:
            batches = examine_as_tasks(
                self._task_map, self._store, self._contents, self.settings, chain.from_iterable(groups), self._own
            )
        else:
            batches = (examine(self._connection, self.settings, subjects, self._own) for subjects in groups)
        return (it for batch in batches for it in batch.examined)

    def fit(self, examined: Sequence[Examined]) -> list[Scorer]:
        """Fit the scorers that these will need, so that its progress is not shown in the middle of another stage."""
        return [self.services[name].scorer for name in sorted({it.subject.service for it in examined})]

    def conversations(
        self, subjects: Sequence[SampledConversation]
    ) -> Iterator[tuple[SampledConversation, Conversation]]:
        return read_conversations(self._connection, self.settings, subjects)

    def _read(self, subjects: list[SampledConversation]) -> Iterator[Batch]:
        if not self._task_map:
            yield examine(self._connection, self.settings, subjects, self._own, self._progress)
            return
        done, by_time = 0, sorted(subjects, key=lambda it: it.began)
        self._progress("Reading", done, len(subjects))
        for batch in examine_as_tasks(self._task_map, self._store, self._contents, self.settings, by_time, self._own):
            done += len(batch.examined)
            self._progress("Reading", done, len(subjects))
            yield batch


@contextmanager
def analyze_window(
    store: Store,
    selection: Selection,
    settings: MiningSettings | None = None,
    *,
    compare: bool = False,
    sampled: Sequence[Selection] = (),
    progress: Progress = quiet,
    on_fault: Callable[[str], None] | None = None,
    task_map: TaskMap | None = None,
) -> Iterator[WindowAnalysis]:
    """`compare` adds the window before, and `sampled` the complaints that still wait from those windows.

    With `on_fault`, a broken signal of the team's own does not stop it.
    """
    settings = settings or store.settings.mining
    window, contents = SqlWindow.of(selection, settings, compare, sampled), views.contents(store)
    own = custom.matches(store, contents, window.turns_from(window.previous), on_fault)
    with connect(store, contents) as connection:
        yield WindowAnalysis(store, contents, connection, window, settings, own, progress, task_map)
