"""Runs a whole-history job's tasks on Spark."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from schemas.errors import FailmineError, UnavailableError

if TYPE_CHECKING:
    from collector.store import Store
    from schemas.settings import Settings


Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_A_CORE = 8  # in one wave, whose results the driver holds at once


def spark_map(store: Store, function: Callable[[Store, Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
    """`function(store, task)` for each task, in order. Spark may run one twice, so that must do no harm."""
    from collector.store.database import chunks

    run = partial(_run, store.settings, function)
    with _context(store) as context:
        for wave in chunks(tasks, _TASKS_A_CORE * context.defaultParallelism):
            for result in context.parallelize(wave, len(wave)).map(run).collect():
                if isinstance(result, FailmineError):
                    raise result
                yield result


def _run(settings: Settings, function: Callable[[Store, Task], Result], task: Task) -> Result | FailmineError:
    import tempfile

    from collector.common.logs import describe_fault
    from collector.store import Store

    with tempfile.TemporaryDirectory(prefix="failmine-") as scratch:
        if settings.storage.shared:  # the driver's data folder is not on this machine
            settings = settings.model_copy(update={"data": Path(scratch)})
        try:
            with Store(settings) as store:
                return function(store, task)
        except UnavailableError:
            raise  # Spark tries again
        except FailmineError as error:
            return error
        except Exception as fault:  # noqa: BLE001 - Spark would log a message that may quote a conversation
            raise RuntimeError(describe_fault(fault)) from None


@contextmanager
def _context(store: Store) -> Iterator[Any]:
    try:
        from py4j.protocol import Py4JError
        from pyspark import SparkConf, SparkContext
        from pyspark.errors import PySparkException
    except ImportError:
        raise FailmineError("--engine spark needs failmine's `spark` extra, and Java 17. Install both.") from None
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    stated = {"spark.app.name": "failmine", "spark.ui.enabled": "false", "spark.log.level": "ERROR"}
    if master := store.settings.storage.spark:
        stated["spark.master"] = master
    try:
        with SparkContext(conf=SparkConf().setAll(stated.items())) as context:
            if not (store.shared or context.master.startswith("local")):
                raise FailmineError("Spark's executors cannot reach the data folder. Run `collector move` first.")
            yield context
    except (Py4JError, PySparkException) as error:
        raise FailmineError(f"Spark could not finish: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    """Of Java's and Python's stack traces, the last line that names an error."""
    lines = [line.strip() for line in str(error).splitlines()]
    return next((line for line in reversed(lines) if "Error: " in line or "Exception: " in line), lines[0])
