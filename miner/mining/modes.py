"""Groups failures by what one fix would cure."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from math import sqrt
from typing import NamedTuple

from sqlalchemy import case, func, select

from collector.store import Store, TaskMap
from collector.store.tables.queue import cases
from collector.store.tables.queue import modes as mode_rows
from miner.mining import shown_modes
from miner.mining.analysis import ServiceAnalysis, WindowAnalysis, analyze_window
from miner.mining.diagnosis import Diagnosis, diagnose
from miner.mining.extract import Examined
from miner.mining.fixes import Fixes
from miner.mining.progress import Progress, counting, quiet
from miner.mining.stratified_sample import SampledConversation
from miner.mining.topics import anchors
from miner.mining.topics.anchors import Anchor, Topic, pointer
from miner.mining.topics.assignment import Member, assign
from miner.mining.topics.naming import distinctive_words
from miner.queue import mode_states
from schemas.mining import Mode, ModeLife, Strength, Trend
from schemas.selection import Selection

EXAMPLES = 3
ORDINARY = 300  # other conversations of a service, read to learn which wording says nothing of a topic


class Failure(NamedTuple):
    examined: Examined
    diagnosis: Diagnosis
    beside_complaint: bool = False  # a second failure in a conversation, on a turn that nobody complained of
    topic_id: str | None = None
    topic_words: Sequence[str] = ()
    topic: Topic | None = None
    agent_version: str | None = None  # of the turn at fault
    started: float = 0  # when that turn did, in seconds since the epoch
    whole_id: str | None = None  # the mode that its own was merged into
    whole_name: str | None = None  # that mode's name, or a person's for its own

    @property
    def unexplained(self) -> bool:
        return self.diagnosis.cause.evidence is None

    @property
    def service(self) -> str:
        return self.examined.sampled.service

    @property
    def mode_id(self) -> str:
        return self.whole_id or self.own_mode_id

    @property
    def mode_name(self) -> str:
        return self.whole_name or self.own_mode_name

    @property
    def own_mode_id(self) -> str:
        return self.topic_id or self.diagnosis.cause.mode_id(self.service)

    @property
    def own_mode_name(self) -> str:
        name = self.diagnosis.cause.name
        if self.topic_words:
            return f"{name}: {', '.join(self.topic_words)}"
        return f"{name} (topic {self.topic_id[:4]})" if self.topic_id else name

    @property
    def focus_id(self) -> str:
        return self.examined.sampled.turn_ids[self.diagnosis.cause.place.turn]


@dataclass
class Diagnosed:
    failures: list[Failure]
    topics: dict[str, dict[str, Topic]]  # by service and mode id


def diagnose_failures(analysis: WindowAnalysis, progress: Progress = quiet) -> Diagnosed:
    failed = [it for it in analysis.examined if it.failed]
    analysis.fit(failed)
    counted = counting(failed, "Grouping", len(failed), progress)
    failures = [failure for it in counted for failure in _failures_in(it, analysis.services[it.sampled.service])]
    unexplained = defaultdict(list)
    for position, failure in enumerate(failures):
        if failure.unexplained:
            unexplained[failure.examined.sampled.service].append(position)
    topics = {}
    for service, positions in unexplained.items():
        positions.sort(key=lambda it: (failures[it].examined.sampled.ended, failures[it].focus_id))
        votes = (it.examined.sampled.complaint for it in failures if it.service == service and not it.unexplained)
        comments = [it.comment for it in votes if it and it.comment][:ORDINARY]
        topics[service], placed = _by_topic(analysis, service, [failures[it] for it in positions], comments)
        for position, failure in zip(positions, placed, strict=True):
            failures[position] = failure
    return Diagnosed(with_merges(analysis.reader.store, _with_versions(analysis, failures)), topics)


def _with_versions(analysis: WindowAnalysis, failures: Sequence[Failure]) -> list[Failure]:
    query = "SELECT id, agent_version, epoch(started_at) FROM turns WHERE id IN (SELECT unnest(?::VARCHAR[]))"
    rows = analysis.reader.connection.execute(query, [[it.focus_id for it in failures]]).fetchall()
    turns = {turn_id: {"agent_version": version, "started": started} for turn_id, version, started in rows}
    return [it._replace(**turns[it.focus_id]) for it in failures]


def with_merges(store: Store, failures: Sequence[Failure]) -> list[Failure]:
    """These failures, under the modes and names that theirs lead to now."""
    lives, known = mode_states.lives(store), _stored(store)
    names = {it.mode_id: it.name for it in known.values()} | {it.own_mode_id: it.own_mode_name for it in failures}
    wholes = {it.mode_id: lives[it.leads_to] for it in lives.values()}
    return [
        it._replace(whole_id=whole.mode_id, whole_name=whole.name or names[whole.mode_id])
        if (whole := wholes.get(it.own_mode_id))
        else it
        for it in failures
    ]


def _member(failure: Failure) -> Member:
    sampled = failure.examined.sampled
    rated = sampled.complaint.trajectory_id if sampled.complaint else failure.focus_id
    return Member(failure.mode_id, Anchor(*map(pointer, (failure.focus_id, sampled.turn_ids[0], rated))), sampled.ended)


def _by_topic(
    analysis: WindowAnalysis, service: str, failures: Sequence[Failure], comments: Sequence[str]
) -> tuple[dict[str, Topic], list[Failure]]:
    """A service's topics, and these failures with theirs. The comments are on its other failures."""
    store, members = analysis.reader.store, [_member(it) for it in failures]
    known = anchors.load(store, service)
    fine = [it.sampled for it in analysis.examined if it.sampled.service == service and not it.failed][:ORDINARY]
    ordinary = [Anchor(*[pointer(it.turn_ids[0])] * 3) for it in fine]
    wanted = {*ordinary, *(it.anchor for it in members), *(it for topic in known.values() for it in topic.anchors)}
    said = anchors.read(store, analysis.reader.connection, wanted)
    others = [said[it].text for it in ordinary if it in said]
    topics = assign(members, known, said, others, _dealt_with(store))
    groups = [[said[it] for it in topic.anchors] for topic in topics.values()]
    words = dict(zip(topics, distinctive_words(groups, others, store.settings.redaction, comments), strict=True))
    ids = {(topic.within, it): mode_id for mode_id, topic in topics.items() for it in topic.anchors}
    found = (ids.get((it.within, it.anchor)) for it in members)
    return topics, [
        failure._replace(topic_id=mode_id, topic_words=words[mode_id], topic=topics[mode_id]) if mode_id else failure
        for failure, mode_id in zip(failures, found, strict=True)
    ]


def save_topics(store: Store, diagnosed: Diagnosed, queued: Collection[str]) -> None:
    """`queued` has the turns that have a case."""
    pointers = set(map(pointer, queued))
    for service, topics in diagnosed.topics.items():
        anchors.save(store, service, topics, pointers)


def _failures_in(examined: Examined, service: ServiceAnalysis) -> Iterator[Failure]:
    """A complaint fixes the turn, but must not hide a clear failure in another."""
    sampled, first = examined.sampled, Failure(examined, service.diagnose(examined))
    yield first
    if sampled.complaint is None or sampled.liked:
        return
    for signal in examined.profile.signals:
        turn, fresh = sampled.turn_ids.index(signal.trajectory_id), signal.trajectory_id in sampled.fresh_ids
        elsewhere = turn not in (examined.disliked_turns or examined.turns) and signal.trajectory_id != first.focus_id
        if signal.strength == Strength.CLEAR and elsewhere and (fresh or sampled.period != "current"):
            unrated = replace(sampled, complaint=None, late=False, period="current" if fresh else sampled.period)
            diagnosis = diagnose(examined.profile, [], range(turn, turn + 1))
            second = Failure(Examined(unrated, examined.profile), diagnosis, beside_complaint=True)
            if (second.mode_id, unrated.period) != (first.mode_id, sampled.period):
                yield second
                return


def _trend(size: int, previous: int) -> Trend:
    """A change counts once it is larger than chance would often make it."""
    if abs(size - previous) <= max(sqrt(size + previous), 0.2 * previous):
        return "steady"
    return "growing" if size > previous else "shrinking"


def _sure_trend(members: Sequence[SampledConversation], size: int, previous: int, selection: Selection) -> Trend | None:
    """Complaints that arrive late and together, as an import's do, are no growth."""
    start = selection.previous_since
    late = [it for it in members if it.period == "current" and it.late]
    before = sum(it.weight for it in late if start and it.ended >= start.timestamp())
    by_run = _trend(size - round(sum(it.weight for it in late)), previous + round(before))
    return by_run if by_run == _trend(size, previous) else None


def _last_exports(store: Store) -> dict[str, datetime]:
    """By mode id."""
    exported = cases.c.exported_at.is_not(None) & (cases.c.status == "labelled")
    query = select(cases.c.mode_id, func.max(cases.c.exported_at)).where(exported).group_by(cases.c.mode_id)
    with store.catalog.read() as db:
        return {row[0]: row[1] for row in db.execute(query)}


def _dealt_with(store: Store) -> dict[str, float]:
    """By a mode's own id, when it was fixed or ignored, or else last exported."""
    times = _last_exports(store) | mode_states.closed_at(store)
    wholes = {it: it for it in times} | {it.mode_id: it.leads_to for it in mode_states.lives(store).values()}
    return {mode_id: times[whole].timestamp() for mode_id, whole in wholes.items() if whole in times}


def _with_lives(store: Store, found: Iterable[Mode], lives: Mapping[str, ModeLife]) -> dict[str, Mode]:
    """The modes by id, with their states and exports. Reopened ones go first, and fixed and ignored ones last."""
    covered, marked = _last_exports(store), []
    for mode in found:
        life = lives.get(mode.mode_id) or ModeLife(mode_id=mode.mode_id, leads_to=mode.mode_id)
        mode = mode.model_copy(update=life.model_dump(include=set(Mode.model_fields), exclude_none=True))
        mode.merged = sorted(it.mode_id for it in lives.values() if it.merged_into and it.leads_to == mode.mode_id)
        mode.covered = mode.mode_id in covered
        since_export = mode.covered and mode.last_seen > covered[mode.mode_id]
        mode.returned = bool(mode.reopened_at) or (mode.state == "open" and since_export)
        marked.append(mode)
    marked.sort(key=lambda mode: (not mode.reopened_at, mode.state != "open", mode.state == "ignored"))
    return {mode.mode_id: mode for mode in marked}


def _stored(store: Store, service: str | None = None) -> dict[str, Mode]:
    """By their own ids, as they were mined."""
    query = select(mode_rows) if service is None else select(mode_rows).where(mode_rows.c.service == service)
    with store.catalog.read() as db:
        return {row.mode_id: Mode.model_validate(row._asdict()) for row in db.execute(query)}


def _joined(stored: Mapping[str, Mode], lives: Mapping[str, ModeLife]) -> dict[str, Mode]:
    """Each merged mode, added to the one that it leads to."""
    wholes = {mode_id: mode.model_copy() for mode_id, mode in stored.items()}
    for life in lives.values():
        if life.merged_into and life.mode_id in wholes:
            part, whole = wholes.pop(life.mode_id), wholes[life.leads_to]
            whole.size, whole.complaints = whole.size + part.size, whole.complaints + part.complaints
            whole.first_seen, whole.last_seen = (
                min(whole.first_seen, part.first_seen),
                max(whole.last_seen, part.last_seen),
            )
            whole.estimated |= part.estimated
    return wholes


def known_modes(store: Store, service: str | None = None) -> dict[str, Mode]:
    """Every mode that a sample has seen or a person has changed, by id, with the size it last had.

    It reads only the catalog.
    """
    lives = mode_states.lives(store)
    return _with_lives(store, _joined(_stored(store, service), lives).values(), lives)


def find_mode(store: Store, mode_id: str) -> Mode:
    """The mode that an id leads to, even if only a list has shown it. It reads only the catalog."""
    if found := known_modes(store).get(mode_states.resolve(store, mode_id)) or shown_modes.find(store, mode_id):
        return found
    raise mode_states.not_found(mode_id)


def _mode(members: Sequence[Failure], known: Mode | None, selection: Selection, compare: bool) -> Mode:
    conversations = [it.examined.sampled for it in members]
    current = [it for it in conversations if it.period == "current"]
    size, previous = (
        round(sum(it.weight for it in conversations if it.period == one)) for one in ("current", "previous")
    )
    first = datetime.fromtimestamp(min(it.ended for it in conversations), UTC)
    new = len(current) == len(conversations) and not (known and selection.since and known.first_seen < selection.since)
    sure_first = sorted(members, key=lambda it: -it.diagnosis.agreement)
    return Mode(
        mode_id=members[0].mode_id,
        service=conversations[0].service,
        name=members[0].mode_name,
        size=size,
        complaints=round(sum(it.weight for it in current if it.complaint)),
        estimated=any(it.weight > 1 for it in conversations if it.period != "earlier"),
        previous_size=previous if compare else None,
        trend="new" if new else _sure_trend(conversations, size, previous, selection) if compare else None,
        first_seen=min(first, known.first_seen) if known else first,
        last_seen=datetime.fromtimestamp(max(it.ended for it in conversations), UTC),
        examples=[it.focus_id for it in sure_first if it.examined.sampled.period == "current"][:EXAMPLES],
    )


def _grouped(found: Iterable[Failure], known: Mapping[str, Mode], selection: Selection, compare: bool) -> list[Mode]:
    members = defaultdict(list)
    for failure in found:
        members[failure.mode_id].append(failure)
    grouped = (_mode(them, known.get(mode_id), selection, compare) for mode_id, them in members.items())
    present = (mode for mode in grouped if mode.size or mode.previous_size)
    return sorted(present, key=lambda mode: (-mode.size, mode.service, mode.name))


def own_modes(store: Store, found: Sequence[Failure], selection: Selection, compare: bool = False) -> list[Mode]:
    """The modes as they were mined, before any merge or rename. This is how they are stored."""
    apart = (it._replace(whole_id=None, whole_name=None) for it in found)
    return _grouped(apart, _stored(store, selection.service), selection, compare)


def group_failures(
    store: Store, found: Sequence[Failure], selection: Selection, compare: bool = False, dry_run: bool = False
) -> dict[str, Mode]:
    """The window's modes, by state and then by size. With `compare`, also those that only the window before had.

    Unless it is a dry run, it stores that a fixed mode came back, and notes the modes so that they can be changed.
    """
    found = with_merges(store, found)  # they may have changed since these were diagnosed
    if not dry_run:
        topics = {it.own_mode_id: it.topic for it in found if it.topic}
        shown_modes.note(store, own_modes(store, found, selection, compare), topics)
        Fixes(store).record_returns(found)
    lives = mode_states.lives(store)
    if dry_run:
        lives |= {it: lives[it].come_back(version) for it, version in Fixes(store).returns(found).items()}
    return _with_lives(store, _grouped(found, known_modes(store, selection.service), selection, compare), lives)


def save_modes(store: Store, seen: Iterable[Mode]) -> None:
    rows = [mode.model_dump(include=set(mode_rows.c.keys())) for mode in seen]
    if not rows:
        return
    insert = store.catalog.insert(mode_rows)
    old, new = mode_rows.c, insert.excluded
    changes = {
        **{name: new[name] for name in ("name", "size", "complaints", "estimated", "first_seen")},
        "last_seen": case((old.last_seen > new.last_seen, old.last_seen), else_=new.last_seen),
    }
    with store.catalog.write() as db:
        db.execute(insert.on_conflict_do_update(index_elements=[old.mode_id], set_=changes), rows)


def services_before(analysis: WindowAnalysis, selection: Selection) -> set[str]:
    """Those that have runs in the window before, and so something to compare with."""
    query = "SELECT DISTINCT service FROM turns WHERE started_at < ? AND started_at >= ?"
    rows = analysis.reader.connection.execute(query, [selection.since, selection.previous_since]).fetchall()
    return {service for (service,) in rows}


def modes(
    store: Store,
    selection: Selection,
    progress: Progress = quiet,
    on_fault: Callable[[str], None] | None = None,
    task_map: TaskMap | None = None,
    first_are_new: bool = False,
) -> list[Mode]:
    """The window's modes, each beside its size in the window before.

    If its service has no runs in that one, a mode's trend is unknown, unless `first_are_new`.
    """
    with analyze_window(
        store, selection, compare=True, progress=progress, on_fault=on_fault, task_map=task_map
    ) as analysis:
        failures = diagnose_failures(analysis, progress).failures
        found, compared = group_failures(store, failures, selection, compare=True), services_before(analysis, selection)
    return [
        it if first_are_new or it.service in compared else it.model_copy(update={"trend": None})
        for it in found.values()
    ]
