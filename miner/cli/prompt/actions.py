"""What `miner show` and the flags of `miner label` do, which needs no question."""

from pathlib import Path

import click

from collector.cli.streams import print_json_lines
from collector.common.text import printable
from collector.store import Store, queries
from miner.cli.prompt import display
from miner.labels import files
from miner.labels.merge import replace_unseen
from miner.labels.scenario import Preview
from miner.mining.findings import signals_of
from miner.mining.liked_runs import LikedRuns
from miner.queue import case_queue, decisions, review, transcripts
from miner.scenarios.yaml_reader import read_document
from schemas.case import Case
from schemas.errors import FailmineError, NotFoundError


def show_case(store: Store, case_id: str, full: bool, as_json: bool) -> None:
    review.refresh(store, case_id)
    seen, revisions = review.review(store, case_id), decisions.revisions(store, case_id)
    if as_json:
        label = seen.label and seen.label.model_dump(exclude_defaults=True)
        changes = [revision.model_dump(include={"version", "action", "made_by", "made_at"}) for revision in revisions]
        print_json_lines([case_queue.json_line(seen.case) | dict(seen.transcript, label=label, revisions=changes)])
        return
    signals = signals_of(store, seen.transcript.turns)
    click.echo(display.heading(seen) + "\n")
    step, beyond = seen.case.focus_step, transcripts.left_out(store, seen.transcript.turns)
    click.echo(display.conversation(seen.transcript, seen.position, step, signals, full=full, beyond=beyond))
    if seen.label and seen.case.status == "labelled":
        click.secho("\nLabel", bold=True)
        preview = review.preview(store, seen, seen.label, LikedRuns(store).near)
        click.echo(f"{display.label_rows(seen.label)}\n{display.proof_rows(preview)}")
    if len(revisions) > 1:
        click.secho("\nChanges", bold=True)
        for change in revisions[1:]:
            click.echo(printable(f"  {change.made_at:%Y-%m-%d %H:%M} UTC  {change.action} by {change.made_by}"))


def show_trajectory(store: Store, reference: str, full: bool, as_json: bool) -> None:
    focus = queries.find(store, reference)
    if focus is None:
        raise NotFoundError(
            f"no case or trajectory has the id {reference!r}. `miner queue` and `miner dump` list them."
        )
    if as_json:
        print_json_lines([focus])
        return
    [frozen] = transcripts.freeze(store, [focus])
    click.echo(click.style(f"Trajectory {focus.id}", bold=True) + printable(f" · {focus.service} · {focus.outcome}\n"))
    at, signals = frozen.position(focus.anchor) or 0, signals_of(store, frozen.turns)
    click.echo(
        display.conversation(frozen, at, None, signals, full=full, beyond=transcripts.left_out(store, frozen.turns))
    )


def move_focus(store: Store, case: Case, turn: int | None, by: str) -> Case:
    """Move the focus to a turn, numbered from one, if one is given."""
    if turn is None:
        return case
    seen = review.review(store, case.case_id)
    turns = seen.transcript.turns
    first = len(transcripts.left_out(store, turns).earlier) + 1
    if not first <= turn < first + len(turns):
        edge = f"first turn of case {case.case_id} is {first}"
        if turn > first:
            edge = f"last turn of case {case.case_id} is {first + len(turns) - 1}"
        raise click.BadParameter(f"the {edge}.", param_hint="--turn")
    if turn - first == seen.position:
        return case
    return decisions.move_focus(store, case.case_id, turns[turn - first].id, by=by, version=case.version)


def label_from_file(store: Store, case: Case | None, file: Path, turn: int | None, by: str) -> tuple[Case, Preview]:
    label, exported_from = files.parse_label(read_document(file))
    if case is None:
        candidates = [case_queue.require(store, exported_from)] if exported_from else case_queue.cases(store, "open")
        if len(candidates) != 1:
            raise click.UsageError(f"name the CASE that this label is for: {len(candidates)} are open.")
        case = candidates[0]
    seen = review.review(store, case.case_id)
    if exported_from == case.case_id and seen.label:
        label = files.from_exported(label, seen.label, review.preview(store, seen, seen.label))
    case, label = move_focus(store, case, turn, by), replace_unseen(seen.label, label)
    return decisions.save_label(
        store, case.case_id, label, by=by, version=case.version, good_runs=LikedRuns(store).near
    )


def decide(store: Store, case: Case | None, action: str, value: str, by: str) -> Case:
    """Carry out the flag named `action`. With no case, it is about this person's last change."""
    case_id = case.case_id if case else decisions.last_changed_by(store, by)
    if case_id is None:
        raise FailmineError(f"{by} has no change left to undo. Name the CASE.")
    if action == "dismiss":
        return decisions.dismiss(store, case_id, value, by=by, version=None)
    if action == "duplicate_of":
        return decisions.mark_duplicate(store, case_id, case_queue.require(store, value).case_id, by=by, version=None)
    if action == "undo":
        version = case_queue.get(store, case_id).version
        if author := decisions.label_at_stake(store, case_id, by=by):
            click.confirm(f"Undo {printable(author)}'s label", abort=True, err=True)
        return decisions.undo(store, case_id, by=by, version=version, force=True)
    decision = {"skip": decisions.skip, "reopen": decisions.reopen}[action]
    return decision(store, case_id, by=by, version=None)


def print_outcome(case: Case, preview: Preview | None, as_json: bool) -> None:
    if as_json:
        line = case_queue.json_line(case)
        if preview:
            line.update(proof=preview.proved.proof, proof_reasons=preview.proved.reasons, warnings=preview.warnings)
            line.update(preview.right_side)
        print_json_lines([line])
    elif preview:
        click.echo(f"Labelled {case.case_id}.\n{display.proof_rows(preview)}\nNext: miner export DIR")
    else:
        state = "at the back of the queue" if case.status == "open" and case.skipped_at else case.status
        click.echo(printable(f"Case {case.case_id} is {state}{f': {case.dismissal}' if case.dismissal else ''}."))
