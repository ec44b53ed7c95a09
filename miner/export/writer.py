"""Carries out an export plan: writes its files, commits them, or packs them for a download."""

import io
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from collector.common.files import write_atomically
from collector.store import Store
from collector.store.tables.queue import cases
from miner.export import git
from miner.export.planner import FileChange, Plan, read
from miner.queue.records import changing_cases
from schemas.errors import ConflictError, FailmineError


@dataclass(frozen=True)
class Applied:
    written: list[FileChange]
    conflicts: list[FileChange]  # left as they were
    commit: str | None = None


def apply(store: Store, plan: Plan, *, force: bool = False, commit: bool = False) -> Applied:
    """Write the files. `force` also overwrites edited ones. `commit` takes in what an earlier export left out."""
    folder = plan.folder
    if folder is None:
        raise FailmineError("name a folder to export to, or set `repo` under [export] in failmine.toml.")
    if commit:
        git.require_repository(folder)
    left = set() if force else {change.path for change in plan.changes if change.action in ("kept", "conflict")}
    ours = [change for change in plan.changes if change.path not in left and change.follows not in left]
    due = [change for change in ours if change.action != "unchanged"]
    with store.catalog.lock("export"):
        for change in due:
            if read(folder, change.path) not in (change.before, change.after):
                raise ConflictError(f"{folder / change.path} changed while the export was planned. Export again.")
        for change in due:
            (folder / change.path).resolve().parent.mkdir(parents=True, exist_ok=True)
            with write_atomically(folder / change.path, locked=True) as file:
                file.write(change.after)
        _record(store, plan, left_out={change.case_id for change in plan.changes if change.path in left})
        ids = {change.path: plan.previews[change.case_id].scenario.id for change in ours if change.case_id}
        made = git.commit(folder, [change.path for change in ours], ids) if commit and ours else None
    conflicts = [change for change in plan.changes if change.action == "conflict" and not force]
    return Applied(due, conflicts, made)


def _record(store: Store, plan: Plan, left_out: Collection[str | None] = ()) -> None:
    """Note that cases have become scenarios, which fixes their names."""
    named = {case.case_id: plan.previews[case.case_id].scenario.id for case in plan.cases}
    new = [c.case_id for c in plan.cases if c.scenario_id != named[c.case_id] and c.case_id not in left_out]
    if not new:
        return
    with changing_cases(store) as db:
        for case_id in new:
            db.execute(cases.update().filter_by(case_id=case_id).values(scenario_id=named[case_id]))
        unexported = cases.update().where(cases.c.case_id.in_(new), cases.c.exported_at.is_(None))
        db.execute(unexported.values(exported_at=datetime.now(UTC)))


def archive(store: Store, plan: Plan) -> bytes:
    """The plan's files as a zip."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as opened:
        for change in plan.changes:
            opened.writestr(change.path.as_posix(), change.after)
    _record(store, plan)
    return packed.getvalue()
