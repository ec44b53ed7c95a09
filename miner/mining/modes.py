"""Groups failures by what one fix would cure."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from math import sqrt
from typing import NamedTuple

from sqlalchemy import case, func, select

from collector.store import Store, TaskMap
from collector.store.tables.queue import cases
from collector.store.tables.queue import modes as mode_rows
from miner.mining.analysis import ServiceAnalysis, WindowAnalysis, analyze_window
from miner.mining.diagnosis import Diagnosis, diagnose
from miner.mining.extract import Examined
from miner.mining.progress import Progress, counting, quiet
from schemas.mining import Mode, Strength, Trend
from schemas.selection import Selection

EXAMPLES = 3


class Failure(NamedTuple):
    examined: Examined
    diagnosis: Diagnosis
    beside_complaint: bool = False  # a second failure in a conversation, on a turn that nobody complained of

    @property
    def mode_id(self) -> str:
        return self.diagnosis.cause.mode_id(self.examined.sampled.service)

    @property
    def focus_id(self) -> str:
        return self.examined.sampled.turn_ids[self.diagnosis.cause.place.turn]


def diagnose_failures(analysis: WindowAnalysis, progress: Progress = quiet) -> list[Failure]:
    failed = [it for it in analysis.examined if it.failed]
    analysis.fit(failed)
    counted = counting(failed, "Grouping", len(failed), progress)
    return [failure for it in counted for failure in _failures_in(it, analysis.services[it.sampled.service])]


def _failures_in(examined: Examined, service: ServiceAnalysis) -> Iterator[Failure]:
    """A complaint fixes the turn, but must not hide a clear failure in another."""
    sampled, first = examined.sampled, Failure(examined, service.diagnose(examined))
    yield first
    if sampled.complaint is None or sampled.liked:
        return
    for signal in examined.profile.signals:
        turn, fresh = sampled.turn_ids.index(signal.trajectory_id), signal.trajectory_id in sampled.fresh_ids
        if signal.strength == Strength.CLEAR and turn not in examined.turns and (fresh or sampled.period != "current"):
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


def _with_coverage(store: Store, found: Iterable[Mode]) -> dict[str, Mode]:
    """The modes by id, with `covered` and `returned` set from the latest export of one of their cases."""
    exported = cases.c.exported_at.is_not(None) & (cases.c.status == "labelled")
    query = select(cases.c.mode_id, func.max(cases.c.exported_at)).where(exported).group_by(cases.c.mode_id)
    with store.catalog.read() as db:
        covered = {row[0]: row[1] for row in db.execute(query)}
    marked = {mode.mode_id: mode for mode in found}
    for mode in marked.values():
        mode.covered = mode.mode_id in covered
        mode.returned = mode.covered and mode.last_seen > covered[mode.mode_id]
    return marked


def known_modes(store: Store, service: str | None = None) -> dict[str, Mode]:
    """Every mode that a sample has seen, by id, with the size it last had. It reads only the catalog."""
    query = select(mode_rows) if service is None else select(mode_rows).where(mode_rows.c.service == service)
    with store.catalog.read() as db:
        rows = db.execute(query).all()
    return _with_coverage(store, (Mode.model_validate(row._asdict()) for row in rows))


def _mode(members: Sequence[Failure], known: Mode | None, since: datetime | None, compare: bool) -> Mode:
    conversations = [it.examined.sampled for it in members]
    current = [it for it in conversations if it.period == "current"]
    size, previous = (
        round(sum(it.weight for it in conversations if it.period == one)) for one in ("current", "previous")
    )
    first = datetime.fromtimestamp(min(it.ended for it in conversations), UTC)
    new = len(current) == len(conversations) and not (known and since and known.first_seen < since)
    sure_first = sorted(members, key=lambda it: -it.diagnosis.agreement)
    return Mode(
        mode_id=members[0].mode_id,
        service=conversations[0].service,
        name=members[0].diagnosis.cause.name,
        size=size,
        complaints=round(sum(it.weight for it in current if it.complaint)),
        estimated=any(it.weight > 1 for it in conversations if it.period != "earlier"),
        previous_size=previous if compare else None,
        trend="new" if new else _trend(size, previous) if compare else None,
        first_seen=min(first, known.first_seen) if known else first,
        last_seen=datetime.fromtimestamp(max(it.ended for it in conversations), UTC),
        examples=[it.focus_id for it in sure_first if it.examined.sampled.period == "current"][:EXAMPLES],
    )


def group_failures(
    store: Store, found: Sequence[Failure], selection: Selection, compare: bool = False
) -> dict[str, Mode]:
    """The window's modes, largest first. With `compare`, also those that only the window before had."""
    members = defaultdict(list)
    for failure in found:
        members[failure.mode_id].append(failure)
    known = known_modes(store, selection.service)
    grouped = (_mode(them, known.get(mode_id), selection.since, compare) for mode_id, them in members.items())
    present = (mode for mode in grouped if mode.size or mode.previous_size)
    return _with_coverage(store, sorted(present, key=lambda mode: (-mode.size, mode.service, mode.name)))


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


def modes(
    store: Store,
    selection: Selection,
    progress: Progress = quiet,
    on_fault: Callable[[str], None] | None = None,
    task_map: TaskMap | None = None,
) -> list[Mode]:
    """The window's modes, each beside its size in the window before."""
    with analyze_window(
        store, selection, compare=True, progress=progress, on_fault=on_fault, task_map=task_map
    ) as analysis:
        return list(group_failures(store, diagnose_failures(analysis, progress), selection, compare=True).values())
