"""Carries out an export plan: writes its files, commits them, or packs them for a download."""

import io
import shutil
import subprocess
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from collector.common.files import write_atomically
from collector.common.text import counted
from collector.store import Store
from collector.store.tables.queue import cases
from miner.export.planner import ExportPlan, FileChange, read
from miner.queue.records import changing_cases
from schemas.errors import ConflictError, FailmineError

_FROM_INPUT = ("--pathspec-from-file=-", "--pathspec-file-nul")
_STAGED = ("diff", "--cached", "--name-only", "--no-renames", "--relative", "-z")
_LISTED = 50


@dataclass(frozen=True)
class ExportResult:
    written: list[FileChange]
    conflicts: list[FileChange]  # left as they were
    commit: str | None = None


def apply(store: Store, plan: ExportPlan, *, force: bool = False, commit: bool = False) -> ExportResult:
    """Write the files. `force` also overwrites edited ones. `commit` takes in what an earlier export left out."""
    folder = plan.folder
    if folder is None:
        raise FailmineError("name a folder to export to, or set `repo` under [export] in failmine.toml.")
    if commit:
        _require_repository(folder)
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
        made = _commit(folder, [change.path for change in ours], ids) if commit and ours else None
    conflicts = [change for change in plan.changes if change.action == "conflict" and not force]
    return ExportResult(due, conflicts, made)


def _record(store: Store, plan: ExportPlan, left_out: Collection[str | None] = ()) -> None:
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


def archive(store: Store, plan: ExportPlan) -> bytes:
    """The plan's files as a zip."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as opened:
        for change in plan.changes:
            opened.writestr(change.path.as_posix(), change.after)
    _record(store, plan)
    return packed.getvalue()


def _git(folder: Path, *arguments: str, paths: Sequence[Path] = ()) -> subprocess.CompletedProcess[str]:
    command = ["git", "--literal-pathspecs", *arguments]
    listed = "\0".join(path.as_posix() for path in paths)
    return subprocess.run(command, cwd=folder, input=listed, capture_output=True, encoding="utf-8", errors="replace")


def _git_output(folder: Path, *arguments: str, paths: Sequence[Path] = ()) -> str:
    done = _git(folder, *arguments, paths=paths)
    if done.returncode:
        verb, said = arguments[0], (done.stderr or done.stdout).strip()
        raise FailmineError(f"the files are written, but `git {verb}` failed. Mend that and export again:\n{said}")
    return done.stdout


def _require_repository(folder: Path) -> None:
    if not shutil.which("git"):
        raise FailmineError("committing needs git on the PATH. Install it, or export with --no-commit.")
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    done = _git(existing, "rev-parse", "--is-inside-work-tree")
    if done.stdout.strip() != "true":
        raise FailmineError(
            f"{folder} is not in a git work tree ({done.stderr.strip()}). Run `git init`, or export with --no-commit."
        )


def _commit(folder: Path, paths: Sequence[Path], scenario_ids: Mapping[Path, str]) -> str | None:
    """Commit these files and nothing else that is staged. None if git already has them as they are."""
    _git_output(folder, "add", *_FROM_INPUT, paths=paths)
    staged = set(_git_output(folder, *_STAGED).split("\0"))
    changed = [path for path in paths if path.as_posix() in staged]
    if not changed:
        return None
    names = [scenario_ids[path] for path in changed if path in scenario_ids]
    subject = f"Export {counted(len(names), 'scenario') if names else 'scenario files'} from failmine"
    body = "\n".join(f"- {name}" for name in names[:_LISTED])
    _git_output(folder, "commit", "--quiet", "--only", "-m", f"{subject}\n\n{body}", *_FROM_INPUT, paths=changed)
    return _git_output(folder, "rev-parse", "--short", "HEAD").strip()
