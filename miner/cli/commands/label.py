from pathlib import Path

import click

from collector.cli.options import json_option, open_store, settings_options
from miner.cli.queue_options import by_option, environment_option, service_option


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
    **flags: str | bool | None,
) -> None:
    """Say what should have happened in a case.

    With no CASE, the prompt goes through the open cases. Labelling a case again revises its label.
    """
    from miner.cli.prompt import actions
    from miner.cli.prompt.session import LabelSession
    from miner.queue import case_queue

    chosen = {name: value for name, value in {"file": file, **flags}.items() if value not in (None, False)}
    if len(chosen) > 1:
        raise click.UsageError(f"choose one of {', '.join('--' + name.replace('_', '-') for name in chosen)}.")
    if as_json and not chosen:
        raise click.UsageError("the prompt prints no JSON. Use --json with --file, or with another action.")
    if reference is None and (turn or chosen.keys() - {"file", "undo"}):
        raise click.UsageError("name the CASE. `miner queue` lists them.")
    store = open_store()
    case = None if reference is None else case_queue.require(store, reference)
    if file:
        actions.print_outcome(*actions.label_from_file(store, case, file, turn, by), as_json)
    elif chosen:
        [(action, value)] = chosen.items()
        case = case and actions.move_focus(store, case, turn, by)
        actions.print_outcome(actions.decide(store, case, action, str(value), by), None, as_json)
    elif case:
        LabelSession(store, by).work_on(actions.move_focus(store, case, turn, by).case_id)
    else:
        LabelSession(store, by).work_through(service, environment)
        counts = case_queue.counts(store, service, environment)
        step = "miner export DIR" if counts["labelled"] else "miner label" if counts["open"] else "miner sample"
        click.echo(f"\n{counts['open']} open, {counts['labelled']} labelled. Next: {step}")
