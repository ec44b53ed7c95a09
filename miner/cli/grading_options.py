"""The arguments and options of the commands that read scenarios or write results. It imports nothing heavy."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from collector.cli.options import F, json_option, settings_options

INPUT_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)

scenario_paths = click.argument(
    "paths", metavar="SCENARIOS...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)


class OutputFile(click.Path):
    """A file to write. Its folder is made at once, so that a bad path is found before a long run, not after."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        Path(value).parent.mkdir(parents=True, exist_ok=True)
        return path


@dataclass(frozen=True)
class Outputs:
    """Where results go."""

    as_json: bool = False
    results: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    keep: bool = False
    prompt_version: str | None = None
    model_version: str | None = None


def scenario_options(command: F) -> F:
    """Add `--suite`, `--tag` and `--id`: the arguments of `select_scenarios`."""
    suite = click.option("--suite", type=click.Choice(["capability", "regression"]), help="Only this suite.")
    tags = click.option("--tag", "tags", multiple=True, help="Only scenarios with this tag. May be repeated.")
    ids = click.option("--id", "ids", multiple=True, help="Only this scenario. May be repeated.")
    return suite(tags(ids(command)))


def keep_options(command: F) -> F:
    """Add `--keep`, with the versions to keep results under."""
    for option in (
        settings_options,
        click.option("--model-version", help="The model under test. By default, what the trials say."),
        click.option("--prompt-version", help="The prompt under test. By default, what the trials say."),
        click.option("--keep", is_flag=True, help="Keep the results in the data folder, for trends."),
    ):
        command = option(command)
    return command


def report_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options of `Outputs`, and pass them to the command as `outputs`."""

    @functools.wraps(command)
    def gathered(**given: Any) -> Any:
        outputs = Outputs(**{field.name: given.pop(field.name) for field in fields(Outputs)})
        return command(outputs=outputs, **given)

    decorated: Callable[..., Any] = keep_options(gathered)
    for option in (
        click.option("--markdown", type=OutputFile(), help="Write a Markdown summary to this file."),
        click.option("--junit", type=OutputFile(), help="Write JUnit XML to this file."),
        click.option("--results", type=OutputFile(), help="Write results with transcripts, for `miner gate`."),
        json_option,
    ):
        decorated = option(decorated)
    return decorated
