from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from collector.cli.options import json_option, open_store, settings_options
from collector.cli.streams import print_json_lines
from collector.common.text import printable
from miner.cli.queue_options import by_option, environment_option, service_option

if TYPE_CHECKING:
    from collector.store import Store
    from miner.labels.scenario import Preview
    from schemas.case import Case


@click.command("label")
@click.argument("reference", metavar="[CASE]", required=False)
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read the label from this YAML or JSON file.",
)
@click.option(
    "--turn",
    type=click.IntRange(1),
    metavar="N",
    help="First move the focus to this turn, as `miner show` numbers them.",
)
@click.option("--skip", is_flag=True, help="Send the case to the back of the queue.")
@click.option("--dismiss", metavar="REASON", help="Close the case with no label.")
@click.option("--duplicate-of", metavar="CASE", help="Close the case because this one shows the same failure.")
@click.option("--reopen", is_flag=True, help="Put a closed case back in the queue.")
@click.option("--undo", is_flag=True, help="Take back the last change to the case, or with no CASE your last change.")
@service_option
@environment_option
@by_option
@json_option
@settings_options
def command(
    reference: str | None,
    file: Path | None,
    turn: int | None,
    service: str | None,
    environment: str | None,
    by: str,
    as_json: bool,
    **actions: str | bool | None,
) -> None:
    """Say what should have happened in a case.

    With no CASE, the prompt goes through the open cases. Labelling a case again revises its label.
    """
    from miner.cli.prompt.session import LabelSession
    from miner.queue import case_queue

    chosen = {name: value for name, value in {"file": file, **actions}.items() if value not in (None, False)}
    if len(chosen) > 1:
        raise click.UsageError(f"choose one of {', '.join('--' + name.replace('_', '-') for name in chosen)}.")
    if as_json and not chosen:
        raise click.UsageError("the prompt prints no JSON. Use --json with --file, or with another action.")
    if reference is None and (turn or chosen.keys() - {"file", "undo"}):
        raise click.UsageError("name the CASE. `miner queue` lists them.")
    store = open_store()
    case = None if reference is None else case_queue.require(store, reference)
    if file:
        _report(*_from_file(store, case, file, turn, by), as_json)
    elif chosen:
        [(action, value)] = chosen.items()
        _report(_decide(store, case and _focused(store, case, turn, by), action, str(value), by), None, as_json)
    elif case:
        LabelSession(store, by).work_on(_focused(store, case, turn, by).case_id)
    else:
        LabelSession(store, by).work_through(service, environment)
        counts = case_queue.counts(store, service, environment)
        step = "miner export DIR" if counts["labelled"] else "miner label" if counts["open"] else "miner sample"
        click.echo(f"\n{counts['open']} open, {counts['labelled']} labelled. Next: {step}")


def _focused(store: Store, case: Case, turn: int | None, by: str) -> Case:
    from miner.queue import decisions, review

    if turn is None:
        return case
    seen = review.review(store, case.case_id)
    turns = seen.transcript.turns
    if turn > len(turns):
        raise click.BadParameter(f"the last turn of case {case.case_id} is {len(turns)}.", param_hint="--turn")
    if turn - 1 == seen.position:
        return case
    return decisions.move_focus(store, case.case_id, turns[turn - 1].id, by=by, version=case.version)


def _from_file(store: Store, case: Case | None, file: Path, turn: int | None, by: str) -> tuple[Case, Preview]:
    from miner.labels import files
    from miner.queue import case_queue, decisions, review
    from miner.scenarios.yaml_reader import read_document

    label, exported_from = files.parse_label(read_document(file))
    if case is None:
        candidates = [case_queue.require(store, exported_from)] if exported_from else case_queue.cases(store, "open")
        if len(candidates) != 1:
            raise click.UsageError(f"name the CASE that this label is for: {len(candidates)} are open.")
        case = candidates[0]
    seen = review.review(store, case.case_id)
    if exported_from == case.case_id and seen.label:
        label = files.from_exported(label, seen.label, review.preview(store, seen, seen.label))
    case = _focused(store, case, turn, by)
    return decisions.save_label(store, case.case_id, label, by=by, version=case.version)


def _decide(store: Store, case: Case | None, action: str, value: str, by: str) -> Case:
    from miner.queue import case_queue, decisions
    from schemas.errors import FailmineError

    case_id = case.case_id if case else decisions.last_changed_by(store, by)
    if case_id is None:
        raise FailmineError(f"{by} has no change left to undo. Name the CASE.")
    if action == "dismiss":
        return decisions.dismiss(store, case_id, value, by=by, version=None)
    if action == "duplicate_of":
        return decisions.mark_duplicate(store, case_id, case_queue.require(store, value).case_id, by=by, version=None)
    decide = {"skip": decisions.skip, "reopen": decisions.reopen, "undo": decisions.undo}[action]
    return decide(store, case_id, by=by, version=None)


def _report(case: Case, preview: Preview | None, as_json: bool) -> None:
    from miner.cli.prompt import display
    from miner.queue import case_queue

    if as_json:
        line = case_queue.line(case)
        if preview:
            line.update(proof=preview.proved.proof, proof_reasons=preview.proved.reasons, warnings=preview.warnings)
        print_json_lines([line])
    elif preview:
        click.echo(f"Labelled {case.case_id}.\n{display.proof_rows(preview)}\nNext: miner export DIR")
    else:
        state = "at the back of the queue" if case.status == "open" and case.skipped_at else case.status
        click.echo(printable(f"Case {case.case_id} is {state}{f': {case.dismissal}' if case.dismissal else ''}."))
