from pathlib import Path

import click

from collector.cli.options import json_option
from collector.cli.streams import print_json_lines
from collector.common.text import counted, listed, printable
from miner.cli.grading_options import scenario_paths


@click.command()
@scenario_paths
@click.option("--strict", is_flag=True, help="Exit 1 on a warning too.")
@json_option
def command(paths: tuple[Path, ...], strict: bool, as_json: bool) -> None:
    """Validate a scenario repo, and find duplicates and weak scenarios.

    It exits 1 if a scenario is invalid or could never pass.
    """
    from miner.grading.lint import lint

    found = lint(*paths)
    errors = sum(each.level == "error" for each in found.messages)
    warnings = len(found.messages) - errors
    if as_json:
        summary = found.model_dump(exclude={"messages"}) | {"errors": errors, "warnings": warnings}
        print_json_lines([*found.messages, {"summary": summary}])
    else:
        for each in found.messages:
            click.echo(printable(f"{each.level}: {each.message}"))
        if found.skipped:
            click.echo(printable(f"Not scenarios, so left out: {listed([str(path) for path in found.skipped], 10)}"))
        kinds = f"{found.regression} in the regression suite, {found.proved} proved to fail a source run"
        tally = f"{counted(errors, 'error')}, {counted(warnings, 'warning')}"
        click.echo(f"{counted(found.scenarios, 'scenario')} ({kinds}): {tally}.")
    raise SystemExit(int(bool(errors or (strict and warnings))))
