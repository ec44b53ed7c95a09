"""What an export would do to one file, decided from the file as it is and the text that it should have."""

import difflib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeAlias

from miner.scenarios import checksum
from miner.scenarios.checksum import Stamp

# `kept`: someone edited the file, and export has nothing new for it. `conflict`: both have changed.
Action: TypeAlias = Literal["create", "update", "unchanged", "kept", "conflict"]


@dataclass(frozen=True)
class FileChange:
    path: Path  # within the export's folder
    action: Action
    before: str | None
    after: str
    case_id: str | None = None
    why: str | None = None  # of a conflict
    follows: Path | None = None  # for a checksum file: it is written only when that file is

    @property
    def diff(self) -> str:
        before, after = (self.before or "").splitlines(keepends=True), self.after.splitlines(keepends=True)
        name = self.path.as_posix()
        lines = difflib.unified_diff(before, after, "/dev/null" if self.before is None else f"a/{name}", f"b/{name}")
        return "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)


def of_scenario(path: Path, before: str | None, after: str, case_id: str, last_changed: datetime) -> FileChange:
    """`last_changed` is when this store last changed the case."""
    if before is None:
        return FileChange(path, "create", None, after, case_id)
    stamp, body = Stamp.read(before), checksum.body_of(before)
    if stamp is None or stamp.case_id != case_id:
        return FileChange(path, "conflict", before, after, case_id, "this file was not exported from this case")
    exported_again = stamp.checksum == checksum.checksum(checksum.body_of(after))
    edited = stamp.checksum != checksum.checksum(body)
    if edited and stamp.checksum == checksum.checksum(checksum.with_suite(body, "capability")):
        # The gate graduated it. That is no edit, and must outlast a revised label.
        edited, after = False, checksum.with_suite(after, "regression")
    if exported_again:
        return (
            FileChange(path, "kept", before, after, case_id)
            if edited
            else FileChange(path, "unchanged", before, before, case_id)
        )
    if edited:
        return FileChange(
            path, "conflict", before, after, case_id, "the file was edited, and its scenario has changed too"
        )
    if stamp.labelled_at > last_changed:
        return FileChange(path, "conflict", before, after, case_id, "the file holds a newer label than this store has")
    return FileChange(path, "update", before, after, case_id)


def of_schema(path: Path, before: str | None, after: str) -> FileChange:
    if before is None or before == after:
        return FileChange(path, "create" if before is None else "unchanged", before, after)
    # A team that reformats or extends the schema loses nothing by keeping it, so this is never a conflict.
    return FileChange(path, "update" if checksum.schema_is_intact(before) else "kept", before, after)


def checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def of_dataset(path: Path, before: str | None, after: str, recorded: str | None) -> list[FileChange]:
    """Another tool's file has no place for a stamp, so its checksum, `recorded`, is in a hidden file beside it."""
    new_sum = checksum.checksum(after) + "\n"
    if before is None or before == after:
        change = FileChange(path, "create" if before is None else "unchanged", before, after)
    elif recorded == checksum.checksum(before) + "\n":
        change = FileChange(path, "update", before, after)
    elif recorded == new_sum:
        change = FileChange(path, "kept", before, after)
    else:
        change = FileChange(path, "conflict", before, after, why="the file was edited, or was not written by export")
    action: Action = "unchanged" if recorded == new_sum else "update" if recorded else "create"
    return [change, FileChange(checksum_path(path), action, recorded, new_sum, follows=path)]
