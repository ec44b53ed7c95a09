"""An import as tasks: each reads one file, and seals and assembles what it read."""

from functools import partial
from pathlib import Path

from collector.importers.chats import ChatOptions
from collector.importers.compression import Progress
from collector.importers.sender import Sender
from collector.importers.traces import TracesFile, TracesReport
from collector.store import Store, TaskMap
from collector.worker.flush import flush
from schemas.errors import FailmineError


def import_as_tasks(
    task_map: TaskMap, store: Store, paths: list[Path], options: ChatOptions, progress: Progress | None = None
) -> list[TracesReport]:
    """Every executor must see the files under the same paths."""
    if streams := [path for path in paths if not path.is_file()]:
        raise FailmineError(f"Spark's executors cannot read the stream {streams[0]}. Save it as a file first.")
    reports = []
    for path, report in zip(paths, task_map(store, partial(_load, options), map(Path.absolute, paths)), strict=True):
        reports.append(report.model_copy(update={"file": str(path)}))
        if progress:
            progress(path.stat().st_size)
    flush(store)
    return reports


def _load(options: ChatOptions, store: Store, path: Path) -> TracesReport:
    from collector.worker.pipeline import Pipeline

    sender = Sender(store, lambda store: Pipeline(store).catch_up())  # a flush would hold up every other task
    report = TracesFile(store, sender, path, options).load(None)
    sender.finish()
    return report
