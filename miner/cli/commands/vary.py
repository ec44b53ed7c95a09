from pathlib import Path
from typing import Any

import click

from collector.cli.options import current_settings, json_option, settings_options
from collector.cli.streams import print_json_lines
from collector.common.text import printable
from miner.cli.grading_options import scenario_options, scenario_paths
from schemas.errors import FailmineError

KINDS = ("ambiguous_reference", "injected_input", "injected_result", "empty_results", "rate_limit")


@click.command("vary")
@scenario_paths
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), help="Only this kind. May be repeated.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write here, not beside each original.")
@click.option("--force", is_flag=True, help="Replace variations that have been edited.")
@scenario_options
@json_option
@settings_options
def command(
    paths: tuple[Path, ...], kinds: tuple[str, ...], out: Path | None, force: bool, as_json: bool, **filters: Any
) -> None:
    """Derive adversarial scenarios, marked synthetic."""
    from miner.scenarios.loader import locate_scenarios, select_scenarios
    from miner.scenarios.variations import write_variations

    found = locate_scenarios(*paths)
    chosen = {
        each.id for each in select_scenarios([each.scenario for each in found], **filters) if each.source != "synthetic"
    }
    if not chosen:
        raise FailmineError("these scenarios are all synthetic already; name one that they were derived from")
    originals = [each for each in found if each.scenario.id in chosen]
    done = list(write_variations(originals, kinds or KINDS, current_settings().mining, out, force))
    if as_json:
        print_json_lines(each._asdict() for each in done)
        return
    for each in done:
        subject = each.path or f"{each.kind} of {each.scenario_id}"
        click.echo(printable(f"{each.action:<9}  {subject}" + (f": {each.reason}" if each.reason else "")))
