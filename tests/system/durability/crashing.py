"""Runs real work in a process that is killed at its Nth step: a commit, an fsync, a rename or an unlink.

The kill is also a power cut: a new file loses half its bytes unless it was synced, and a Parquet file loses its name
unless its folder was.
"""

import multiprocessing
import os
import shutil
import signal
import sys
from itertools import count

from sqlalchemy import Engine, event

from collector.cli.group import Commands
from collector.store.sqlite import Sqlite

# Forked from a process that has done the imports, a child starts in milliseconds.
_PRELOADED = [
    "pytest",
    "collector.server.app",
    "collector.admin.erase",
    "collector.maintenance.erasure.purge",
    "collector.admin.rebuild",
    "collector.admin.restore",
    "collector.worker.pipeline",
    "miner.export.writer",
    "miner.mining.sample",
    "genai_prices.data",
    "httpx",
    __name__,
]


def command(*argv):
    """One of failmine's commands, on the folder `data`."""
    Commands(argv[0], "").main([*argv[1:], "--data", "data"], standalone_mode=False)


def crashes(folder, work, *arguments):
    """Yields once for each step of `work`, with `folder` as its death there left it. The last time, it has finished."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    prepared = folder.rename(folder.with_name("prepared"))
    for step in count():
        shutil.copytree(prepared, folder)
        child = context.Process(target=_die_at, args=(step, folder, work, arguments))
        child.start()
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        assert step > 1 or child.exitcode, "the work had no steps to die at"
        yield
        shutil.rmtree(folder)
        if not child.exitcode:
            return


def _die_at(fatal, folder, work, arguments):
    os.chdir(folder)
    _Fuse(fatal, folder).lay()
    work(*arguments)


class _Fuse:
    def __init__(self, fatal, folder):
        self._fatal, self._steps, self._folder = fatal, count(), folder
        self._synced = {_content(path) for path in self._files()}
        self._named = set(self._files())

    def lay(self):
        event.listen(Engine, "commit", self._committing)
        self._before(os, "fsync", self._path_of, after=self._note_sync)
        self._before(os, "replace", lambda _, target: target)
        self._before(os, "rename", lambda _, target: target)
        self._before(os, "unlink", lambda path, dir_fd=None: dir_fd is None and os.path.lexists(path) and path)
        self._before(Sqlite, "copy_to", lambda _, target: target)
        self._before(Sqlite, "empty_log", lambda database, *_: database.path)

    def _committing(self, connection):
        driver = connection.connection.driver_connection
        if driver.total_changes != connection.info.get("changes", 0):
            connection.info["changes"] = driver.total_changes
            self._step("commit", connection.engine.url.database)

    def _before(self, owner, name, target, after=lambda *_, **__: None):
        function = getattr(owner, name)

        def stepping(*arguments, **options):
            self._step(name, target(*arguments, **options))
            function(*arguments, **options)
            after(*arguments, **options)

        setattr(owner, name, stepping)

    def _path_of(self, handle):
        """None for a scratch file outside the folder."""
        inode = os.fstat(handle).st_ino
        return next((path for path in self._folder.rglob("*") if path.stat().st_ino == inode), None)

    def _note_sync(self, handle):
        if synced := self._path_of(handle):
            self._synced.add(_content(synced))
            self._named.update(synced.glob("*"))

    def _files(self):
        # SQLite syncs its own files, and `acknowledged` is the test's.
        return [path for path in self._folder.rglob("*") if path.is_file() and not _is_exempt(path)]

    def _step(self, name, path):
        # Nothing reads a lock file, or a scratch folder whose process has died.
        if not path or "/locks/" in str(path) or "/spill-" in str(path) or next(self._steps) != self._fatal:
            return
        print(f"killed at step {self._fatal}, before the {name} of {path}", file=sys.stderr, flush=True)
        for file in self._files():
            if _content(file) not in self._synced:
                os.truncate(file, file.stat().st_size // 2)
            if file.suffix == ".parquet" and file not in self._named:
                os.remove(file)  # noqa: PTH107 - `unlink` is a step
        os.kill(os.getpid(), signal.SIGKILL)


def _content(path):
    return path.stat().st_ino, path.stat().st_size


def _is_exempt(path):
    return ".sqlite" in path.name or path.name == "acknowledged"
