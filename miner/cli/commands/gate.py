from pathlib import Path

import click

from collector.cli.options import current_settings, json_option
from collector.cli.streams import print_json_lines
from miner.cli.grading_options import INPUT_FILE, OutputFile, keep_options


@click.command()
@click.argument("files", metavar="RESULTS...", nargs=-1, required=True, type=INPUT_FILE)
@click.option("--baseline", type=click.Path(dir_okay=False, path_type=Path), help="By default, baseline.json.")
@click.option("--update", is_flag=True, help="Accept these results: write them to the baseline.")
@click.option("--prune", is_flag=True, help="With --update, drop the scenarios that are not in these results.")
@click.option(
    "--graduate",
    "scenarios",
    metavar="SCENARIOS",
    type=click.Path(exists=True, path_type=Path),
    help="Move the reliable scenarios in this file or folder to the regression suite.",
)
@click.option("--markdown", type=OutputFile(), help="Write a Markdown summary to this file.")
@json_option
@keep_options
def command(
    files: tuple[Path, ...],
    baseline: Path | None,
    update: bool,
    prune: bool,
    scenarios: Path | None,
    markdown: Path | None,
    as_json: bool,
    keep: bool,
    prompt_version: str | None,
    model_version: str | None,
) -> None:
    """Compare results with a baseline, and exit 1 on a regression.

    RESULTS are written by --results on `miner run` or `miner grade`. It needs no data folder.
    """
    from miner.cli.results_output import drop_transcript, keep_results, with_versions
    from miner.gate.decision import as_markdown, as_text, run_gate
    from miner.results.files import read_results

    if prune and not update:
        raise click.UsageError("--prune goes with --update.")
    settings = current_settings().gate
    path = baseline or settings.baseline or Path("baseline.json")
    read = (result for file in files for result in read_results(file))
    results = [drop_transcript(result, keep) for result in with_versions(read, prompt_version, model_version)]
    decision = run_gate(results, path, settings, update=update, prune=prune, graduate_in=scenarios)
    if keep:
        keep_results(results)
    if markdown:
        markdown.write_text(as_markdown(decision), encoding="utf-8")
    if as_json:
        print_json_lines([*decision.changes, {"summary": decision.model_dump(exclude={"changes"})}])
    else:
        click.echo(as_text(decision))
    if update and not decision.blocked:
        click.echo(f"Wrote {path}. Commit it with the scenarios.", err=True)
    raise SystemExit(int(decision.blocked))
