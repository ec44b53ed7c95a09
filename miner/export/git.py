"""Commits exported files, and nothing else that is changed or staged."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from collector.common.text import counted
from schemas.errors import FailmineError

_FROM_INPUT = ("--pathspec-from-file=-", "--pathspec-file-nul")
_STAGED = ("diff", "--cached", "--name-only", "--no-renames", "--relative", "-z")
_LISTED = 50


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


def require_repository(folder: Path) -> None:
    if not shutil.which("git"):
        raise FailmineError("committing needs git on the PATH. Install it, or export with --no-commit.")
    existing = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
    done = _git(existing, "rev-parse", "--is-inside-work-tree")
    if done.stdout.strip() != "true":
        raise FailmineError(
            f"{folder} is not in a git work tree ({done.stderr.strip()}). Run `git init`, or export with --no-commit."
        )


def commit(folder: Path, paths: Sequence[Path], scenario_ids: Mapping[Path, str]) -> str | None:
    """Commit these files. Returns the commit, or None if git already has these files as they are."""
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
