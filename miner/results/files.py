"""Reads recorded trials and results from files."""

import io
from collections.abc import Collection, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from collector.common.files import open_input
from collector.common.json_reader import BadRow, Document, JsonReader
from collector.common.text import suggest_spelling
from miner.grading.trials import from_record
from schemas.errors import FailmineError, explain
from schemas.jsontext import Json
from schemas.results import Graded
from schemas.trial import Trial


class TrialRecord(NamedTuple):
    where: str
    number: int  # among the trials, from one
    fields: dict[str, Json]


def read_records(path: Path) -> Iterator[tuple[str, dict[str, Json]]]:
    """Each JSON object with its place in the file. Unlike an import, it stops at the first bad one."""
    for line, documents in groupby(_documents(path), lambda document: document.line):
        for number, document in enumerate(documents, 1):
            where = f"{path}:{line}" + (f", item {number}" if number > 1 else "")
            if isinstance(document, BadRow):
                raise FailmineError(f"{where}: {document.reason}")
            if not isinstance(document.value, dict):
                raise FailmineError(f"{where}: expected a JSON object")
            yield where, document.value


def _documents(path: Path) -> Iterator[Document | BadRow]:
    try:
        with open_input(path) as file:
            yield from JsonReader(io.TextIOWrapper(file, "utf-8-sig"))
    except UnicodeDecodeError:
        raise FailmineError(f"{path} is not UTF-8 text. Save it as UTF-8, uncompressed.") from None
    except FailmineError as error:
        raise FailmineError(f"{path}: {error}") from None


def read_trials(path: Path, scenario_ids: Collection[str]) -> Iterator[Trial]:
    """The trials in a file of runs, or the transcripts in a results file."""
    return (parse_trial(record, scenario_ids) for record in trial_records(path))


def trial_records(path: Path) -> Iterator[TrialRecord]:
    """The trials of a file, not yet validated."""
    count = 0
    for where, fields in read_records(path):
        if fields.keys() != {"summary"}:
            count += 1
            yield TrialRecord(where, count, fields["trial"] if isinstance(fields.get("trial"), dict) else fields)
    if not count:
        raise FailmineError(f"{path} holds no trials")


def parse_trial(record: TrialRecord, scenario_ids: Collection[str]) -> Trial:
    try:
        trial = from_record(record.fields, str(record.number))
    except FailmineError as error:
        raise FailmineError(f"{record.where}: {error}") from None
    if trial.scenario_id not in scenario_ids:
        hint = suggest_spelling(trial.scenario_id, list(scenario_ids))
        raise FailmineError(f"{record.where}: no scenario has the id {trial.scenario_id[:200]!r}; {hint}")
    return trial


def read_results(path: Path) -> Iterator[Graded]:
    """The results that `--results` or `--json` wrote."""
    complete = False
    for where, record in read_records(path):
        complete = "summary" in record
        if complete:
            continue
        if "passed" not in record:
            raise FailmineError(f"{where}: not a result. Make the file with --results on `miner grade` or `miner run`.")
        try:
            yield Graded.model_validate(record)
        except ValidationError as error:
            raise FailmineError(f"{where}: {explain(error)}") from None
    if not complete:
        raise FailmineError(f"{path} does not end with a summary line, so it is empty or was cut short. Make it again.")
