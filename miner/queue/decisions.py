"""What a person can do to a case. Every change is a revision, and can be undone.

Each function takes the `version` of the case that its author saw, and raises ConflictError if the case has changed
since. None means that the author looked at nothing, as a script does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError

from collector.store import Store, queries
from collector.store.tables.queue import case_claims, case_revisions, case_transcripts, cases, unfinished_labels
from miner.labels.merge import replace_unseen, take
from miner.labels.scenario import FindGoodRuns, Preview, build
from miner.labels.start import FOLLOW_THE_START, move_start
from miner.queue import case_queue, transcripts, unfinished
from miner.queue.records import as_revision, changing_cases, check_label_size, read_case, read_revision, write_revision
from miner.queue.unfinished import Beside, Work
from miner.scenarios.names import file_stem
from schemas.case import Action, Case, CaseState, Label, Revision, Transcript
from schemas.errors import ConflictError, FailmineError
from schemas.trajectory import Anchor, Trajectory

MAX_REASON = 2000

_UNDECIDED = {"skipped_at": None, "decided_by": None, "decided_at": None, "dismissal": None, "duplicate_of": None}


class _Focus(NamedTuple):
    turn: Trajectory
    live_id: str  # a merge may have retired the frozen one
    excerpts: dict[str, str | None]
    frozen: Transcript

    def moved(self, label: Label, old: Anchor) -> Label:
        """A label of the test that started at `old`, for one that starts here."""
        positions = (self.frozen.position(anchor) or 0 for anchor in (old, self.turn.anchor))
        return move_start(label, self.frozen.turns, *positions)


@dataclass
class _Change:
    """A case inside the transaction that changes it."""

    store: Store
    db: Connection
    case: Case
    latest: Revision
    by: str
    now: datetime

    def record(self, action: Action, label: Label | None, **standing: Any) -> Case:
        after = CaseState.model_validate({**dict(self.case), **standing})
        return self.write(action, after, label, undoes_to=self.latest.version)

    def write(self, action: Action, standing: CaseState, label: Label | None, undoes_to: int | None) -> Case:
        case_id, version = self.case.case_id, self.case.version + 1
        row = cases.update().where(cases.c.case_id == case_id)
        try:
            self.db.execute(row.values(**standing.model_dump(), version=version, updated_at=self.now))
        except IntegrityError:
            taken = "an open case" if standing.anchor == self.case.anchor else "a case on that turn"
            raise ConflictError(f"the conversation of case {case_id} already has {taken}. Use that one.") from None
        made: dict[str, Any] = {"action": action, "made_by": self.by, "made_at": self.now, "undoes_to": undoes_to}
        write_revision(self.db, Revision(case_id=case_id, version=version, standing=standing, label=label, **made))
        # A person's own change to a case is no conflict with their half-written label.
        own = unfinished_labels.update().filter_by(case_id=case_id, labeller=self.by, version=self.case.version)
        self.db.execute(own.values(version=version))
        return read_case(self.db, case_id)

    def work(self) -> Work | None:
        return unfinished.as_work(unfinished.read(self.db, self.case.case_id, self.by))

    def keep(self, work: Work) -> None:
        unfinished.write(self.store, self.db, self.case.case_id, self.by, work)

    def close(self, action: Action, label: Label | None, **standing: Any) -> Case:
        self.release()
        return self.record(action, label, **{**_UNDECIDED, "decided_by": self.by, "decided_at": self.now, **standing})

    def release(self) -> None:
        self.db.execute(case_claims.delete().where(case_claims.c.case_id == self.case.case_id))

    def point_at(self, focus: _Focus) -> None:
        """Bring the columns that follow the focus turn up to date."""
        self.db.execute(cases.update().filter_by(case_id=self.case.case_id).values(trajectory_id=focus.live_id))
        self.db.execute(case_transcripts.update().filter_by(case_id=self.case.case_id).values(focus.excerpts))


@contextmanager
def _changing(
    store: Store, case_id: str, by: str, version: int | None, at: datetime | None = None
) -> Iterator[_Change]:
    with changing_cases(store) as db:
        case, latest = read_case(db, case_id, for_update=True), read_revision(db, case_id)
        if version is not None and version != case.version:
            what = f"{latest.action} by {latest.made_by}" if latest.version > version else "its transcript grew"
            raise ConflictError(f"case {case_id} changed after you opened it ({what}). Look at it again, then retry.")
        yield _Change(store, db, case, latest, by, at or datetime.now(UTC))


def save_label(
    store: Store, case_id: str, label: Label, *, by: str, version: int | None, good_runs: FindGoodRuns | None = None
) -> tuple[Case, Preview]:
    """Label a case, or revise its label. The preview has its proof. A label that contradicts itself is refused."""
    with store.catalog.read() as db:
        seen, saved = read_case(db, case_id), read_revision(db, case_id).label
    if version is None:
        label = replace_unseen(saved, label)
    check_label_size(label.model_dump_json())
    decided = seen.model_copy(update={"decided_by": by, "decided_at": datetime.now(UTC)})
    frozen = transcripts.read_transcript(store, case_id)
    preview = build(decided, frozen, label, store.settings.redaction, store.settings.mining, good_runs)
    preview.refuse_contradictions(case_id)
    if label.id is not None:
        _refuse_taken_id(store, case_id, label.id)
    with _changing(store, case_id, by, seen.version if version is None else version, decided.decided_at) as change:
        unfinished.delete(change.db, case_id, by)
        if change.case.status == "labelled" and change.latest.label == label:
            return change.case, preview
        return change.close("labelled", label, status="labelled"), preview


def _refuse_taken_id(store: Store, case_id: str, scenario_id: str) -> None:
    stem = file_stem(scenario_id).casefold()
    for other, label in case_queue.labels(store):
        if other.case_id != case_id and file_stem(label.id or other.scenario_id or "").casefold() == stem:
            raise ConflictError(f"case {other.case_id} already has the id {scenario_id!r}. Choose another, or none.")


def skip(store: Store, case_id: str, *, by: str, version: int | None) -> Case:
    """Send an open case to the back of the queue."""
    with _changing(store, case_id, by, version) as change:
        if change.case.status != "open":
            raise FailmineError(f"case {case_id} is {change.case.status}, so there is nothing to skip.")
        change.release()
        return change.record("skipped", change.latest.label, skipped_at=change.now)


def dismiss(store: Store, case_id: str, reason: str, *, by: str, version: int | None) -> Case:
    """Close a case that will make no scenario."""
    if not 0 < len(reason.strip()) <= MAX_REASON:
        raise FailmineError(f"say why the case is dismissed, in at most {MAX_REASON:,} characters.")
    with _changing(store, case_id, by, version) as change:
        return change.close("dismissed", change.latest.label, status="dismissed", dismissal=reason.strip())


def mark_duplicate(store: Store, case_id: str, original_id: str, *, by: str, version: int | None) -> Case:
    """Close a case because another shows the same failure."""
    with _changing(store, case_id, by, version) as change:
        first = _case_that_stays(change.db, case_id, original_id)
        closed = {"status": "dismissed", "dismissal": f"duplicate of {first}", "duplicate_of": first}
        return change.close("duplicate", change.latest.label, **closed)


def _case_that_stays(db: Connection, case_id: str, original_id: str) -> str:
    met = {case_id}
    while original_id not in met:
        met.add(original_id)
        original = read_case(db, original_id)
        if original.status != "dismissed":
            return original_id
        if original.duplicate_of is None:
            raise FailmineError(
                f"case {original_id} was dismissed, so neither case would make a test. Reopen it, choose another, or "
                "dismiss this one too."
            )
        original_id = original.duplicate_of
    raise FailmineError(f"case {case_id} cannot be a duplicate of itself. Name the case that stays.")


def reopen(store: Store, case_id: str, *, by: str, version: int | None) -> Case:
    """Put a closed case back in the queue. A label that it had stays as a starting point."""
    with _changing(store, case_id, by, version) as change:
        if change.case.status == "open":
            raise FailmineError(f"case {case_id} is already open.")
        return change.record("reopened", change.latest.label, status="open", **_UNDECIDED)


def move_focus(
    store: Store, case_id: str, trajectory_id: str, step: int | None = None, *, by: str, version: int | None
) -> Case:
    """Make another turn of the frozen transcript the one at fault.

    A label is about one turn, so a labelled case whose turn changes is open again.
    """
    focus = _find_focus(store, case_id, Anchor.of(trajectory_id))
    if step is not None and not 0 <= step < len(focus.turn.steps):
        raise FailmineError(f"that turn has {len(focus.turn.steps)} steps, so it has no step at index {step}.")
    with _changing(store, case_id, by, version) as change:
        moved: dict[str, Any] = {**focus.turn.anchor._asdict(), "focus_step": step}
        if focus.turn.anchor != change.case.anchor and change.case.status == "labelled":
            moved |= {"status": "open", **_UNDECIDED}
        change.point_at(focus)
        old, saved = change.case.anchor, change.latest.label
        if (work := change.work()) and work.version == change.case.version:
            work.beside.before_moves[change.latest.version] = take(Label(), work.label, FOLLOW_THE_START)
            work.beside.window = None
            change.keep(work._replace(label=focus.moved(work.label, old)))
        return change.record("moved", saved and focus.moved(saved, old), **moved)


def _find_focus(store: Store, case_id: str, anchor: Anchor) -> _Focus:
    frozen = transcripts.read_transcript(store, case_id)
    at = frozen.position(anchor)
    if at is None:
        raise FailmineError(f"{anchor} is not a turn of case {case_id}. `miner show {case_id}` lists its turns.")
    turn = frozen.turns[at]
    return _Focus(turn, (queries.find(store, turn.id) or turn).id, transcripts.excerpts(frozen, at), frozen)


def undo(store: Store, case_id: str, *, by: str, version: int | None, force: bool = False) -> Case:
    """Take back the last change to a case. Again, it takes back the one before. Another's label needs `force`."""
    with store.catalog.read() as db:
        seen, latest = read_case(db, case_id), read_revision(db, case_id)
        if latest.undoes_to is None:
            raise FailmineError(f"case {case_id} is as it was queued, so there is nothing to undo.")
        earlier = read_revision(db, case_id, latest.undoes_to)
    author = None if force else label_at_stake(store, case_id, by=by)
    anchor = earlier.standing.anchor
    focus = _find_focus(store, case_id, anchor) if anchor != seen.anchor else None
    with _changing(store, case_id, by, seen.version if version is None else version) as change:
        if author:
            raise ConflictError(f"this would take back {author}'s label of case {case_id}. Confirm it with `force`.")
        work = change.work()
        if focus:
            change.point_at(focus)
            if work and work.version == seen.version:
                before = work.beside.before_moves.pop(earlier.version, None) or earlier.label
                label = take(work.label, before, FOLLOW_THE_START) if before else focus.moved(work.label, seen.anchor)
                work.beside.window = None
                change.keep(work._replace(label=label))
        elif not work and latest.label and (seen.status, earlier.standing.status) == ("labelled", "open"):
            change.keep(Work(latest.label, seen.version, Beside()))  # whoever undoes a save wants to mend that label
        return change.write("undone", earlier.standing, earlier.label, earlier.undoes_to)


def label_at_stake(store: Store, case_id: str, *, by: str) -> str | None:
    """The other person whose label an undo would take back."""
    history = revisions(store, case_id)
    undone = (one for one in reversed(history) if one.action != "undone" and one.undoes_to == history[-1].undoes_to)
    last = next(undone, None)
    return last.made_by if last and last.action == "labelled" and last.made_by != by else None


def revisions(store: Store, case_id: str) -> list[Revision]:
    """Every change to a case, oldest first. The last holds its present label."""
    with store.catalog.read() as db:
        read_case(db, case_id)
        query = select(case_revisions).where(case_revisions.c.case_id == case_id).order_by(case_revisions.c.version)
        return [as_revision(row) for row in db.execute(query)]


def last_changed_by(store: Store, labeller: str) -> str | None:
    """The case to which a bare "undo" applies: that of this person's last change that nobody has built on or undone."""
    own, latest = case_revisions.alias(), case_revisions.alias()
    top = select(latest.c.undoes_to).where(latest.c.case_id == own.c.case_id).order_by(latest.c.version.desc())
    query = select(own.c.case_id).where(
        own.c.made_by == labeller, own.c.action != "undone", own.c.undoes_to == top.limit(1).scalar_subquery()
    )
    with store.catalog.read() as db:
        case_id: str | None = db.scalar(query.order_by(own.c.made_at.desc()).limit(1))
    return case_id
