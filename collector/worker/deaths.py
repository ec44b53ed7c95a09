"""Counts how often a worker died while it sealed an entry.

An attempt is an empty file that only a death leaves behind. A row would cost each batch a commit, and an outage could
keep it from being taken back.
"""

import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class Deaths:
    def __init__(self, data_folder: Path) -> None:
        self._folder = data_folder / "locks" / "attempts"

    def count(self, entry_id: int) -> int:
        return sum(first <= entry_id <= last for _, first, last in self._attempts())

    @contextmanager
    def attempt(self, ids: Sequence[int]) -> Iterator[None]:
        """If the block ends well, these entries have left the inbox."""
        self._folder.mkdir(parents=True, exist_ok=True)
        own = self._folder / f"{ids[0]}-{ids[-1]}-{secrets.token_hex(4)}"
        own.touch()
        try:
            yield
        except (Exception, KeyboardInterrupt):
            own.unlink(missing_ok=True)
            raise
        for path, _, last in self._attempts():
            if last <= ids[-1]:
                path.unlink(missing_ok=True)

    def forget(self) -> None:
        """For when the inbox is replaced, and its ids with it."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _attempts(self) -> list[tuple[Path, int, int]]:
        named = ((path, path.name.split("-")) for path in self._folder.glob("[0-9]*-[0-9]*-*"))
        return [(path, int(parts[0]), int(parts[1])) for path, parts in named]
