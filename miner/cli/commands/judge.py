import getpass
import math
from pathlib import Path
from typing import Any

import click

from collector.cli.options import F, json_option, open_store, selection_options, settings_options
from collector.cli.streams import print_json_lines
from collector.common.text import printable
from miner.cli.grading_options import INPUT_FILE, scenario_options, scenario_paths
from schemas.errors import FailmineError

_VERDICTS = click.Choice(["pass", "partial", "fail", "unknown"], case_sensitive=False)
_author = click.option("--by", "author", default=getpass.getuser, help="Whose verdict it is. By default, your login.")
_fail_under = click.option(
    "--fail-under",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    callback=lambda _, __, score: _a_number(score),
    help="Exit 1 if the mean score of any scenario, or of the sample, is lower.",
)


def _a_number(score: float | None) -> float | None:
    if score is not None and math.isnan(score):  # it is within any range, and no score is under it
        raise click.BadParameter("give a score from 0 to 1.")
    return score


class _TrialsByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        implied = any(arg.partition("=")[0] == "--runs" for arg in args) and args[0] not in self.commands
        return super().parse_args(ctx, ["trials", *args] if implied else args)


@click.group(cls=_TrialsByDefault)
def command() -> None:
    """Have a model judge rubrics, and calibrate it against people.

    `miner judge SCENARIOS --runs FILE` is short for `miner judge trials`. Run it nightly: it is no part of the gate.
    """


def _judge_options(function: F) -> F:
    function = click.option("--fresh", is_flag=True, help="Ask again what the cache could answer.")(function)
    function = click.option("--model", help="The model that judges.")(function)
    function = click.option("--url", help="The base URL of an OpenAI-compatible endpoint.")(function)
    return settings_options(json_option(function))


@command.command()
@scenario_paths
@click.option("--runs", required=True, type=INPUT_FILE, help="Recorded trials, or the file that --results wrote.")
@scenario_options
@_fail_under
@_judge_options
def trials(
    paths: tuple[Path, ...],
    runs: Path,
    fail_under: float | None,
    url: str | None,
    model: str | None,
    fresh: bool,
    as_json: bool,
    **filters: Any,
) -> None:
    """Judge trials by their scenarios' rubrics and outcomes."""
    from miner.cli.judge_output import judge_and_report
    from miner.judge.judge import trial_subjects
    from miner.results.files import read_trials
    from miner.scenarios.loader import load_scenarios, select_scenarios

    scenarios = load_scenarios(*paths)
    chosen = {scenario.id: scenario for scenario in select_scenarios(scenarios, **filters)}
    store = open_store(judge={"url": url, "model": model})
    recorded = read_trials(runs, {scenario.id for scenario in scenarios})
    subjects = list(trial_subjects(chosen, recorded, store.settings.judge.max_transcript_characters))
    if not subjects:
        raise FailmineError("nothing to judge: no trial has both captured content and a rubric or expected_outcome")
    raise SystemExit(judge_and_report(store, subjects, fresh, as_json, fail_under))


@command.command()
@selection_options(days=1)
@click.option("--rubric", multiple=True, help="An item to judge by. May be repeated. By default, judge.rubric.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, help="How many to sample.")
@_fail_under
@_judge_options
def production(
    rubric: tuple[str, ...],
    limit: int,
    fail_under: float | None,
    url: str | None,
    model: str | None,
    fresh: bool,
    as_json: bool,
    **window: Any,
) -> None:
    """Judge a sample of stored trajectories. Their text is redacted, and sent to the endpoint."""
    from miner.cli.judge_output import judge_and_report
    from miner.judge.judge import production_subjects
    from schemas.selection import Selection

    store = open_store(judge={"url": url, "model": model, "rubric": rubric or None})
    subjects = production_subjects(store, Selection.last(**window), limit)
    if not subjects or not subjects[0].items:
        raise FailmineError("nothing to judge: there is no rubric, or no trajectory with content. Try more --days.")
    raise SystemExit(judge_and_report(store, subjects, fresh, as_json, fail_under))


@command.command()
@_judge_options
def reviewed(url: str | None, model: str | None, fresh: bool, as_json: bool) -> None:
    """Judge all that people have ruled on, to calibrate a new model."""
    from miner.cli.judge_output import judge_and_report
    from miner.judge import records

    store = open_store(judge={"url": url, "model": model})
    subjects = records.reviewed(store)
    if not subjects:
        raise FailmineError("no person has recorded a verdict yet. Start with `miner judge review`.")
    raise SystemExit(judge_and_report(store, subjects, fresh, as_json))


@command.command()
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True, help="How many items.")
@_author
@settings_options
def review(limit: int, author: str) -> None:
    """Give your own verdicts on what the judge ruled on, without seeing its answers."""
    from miner.judge import records

    store, shown = open_store(), None
    waiting = records.unreviewed(store, limit)
    for subject_id, item in waiting:
        if subject_id != shown:
            click.echo(printable(f"\n--- {subject_id}\n{records.find_subject(store, subject_id).transcript}"))
            shown = subject_id
        choices = click.Choice([*_VERDICTS.choices, "skip", "quit"], case_sensitive=False)
        answer = click.prompt(printable(f"\n{item}"), type=choices)
        if answer == "quit":
            break
        if answer != "skip":
            records.record_verdict(store, subject_id, item, answer, author)
    click.echo("See `miner judge calibration`." if waiting else "Nothing that the judge ruled on awaits a verdict.")


@command.command()
@click.argument("subject_id")
@click.argument("ruling", metavar="{pass|partial|fail|unknown}", type=_VERDICTS)
@click.option("--item", help="The rubric item, or a part of its text. Needed where there are several.")
@click.option("--note", help="Why.")
@_author
@json_option
@settings_options
def verdict(subject_id: str, ruling: str, item: str | None, note: str | None, author: str, as_json: bool) -> None:
    """Record your verdict on a trial or a trajectory."""
    from miner.judge import records

    store = open_store()
    chosen = records.choose_item(records.find_subject(store, subject_id), item)
    recorded = records.record_verdict(store, subject_id, chosen, ruling, author, note)
    if as_json:
        print_json_lines([recorded])
    else:
        click.echo(printable(f"Recorded {ruling} for: {chosen}"))


@command.command()
@click.option("--model", help="The judge. By default, the configured one, or the last that judged.")
@json_option
@settings_options
def calibration(model: str | None, as_json: bool) -> None:
    """Report how well the judge agrees with people. Exits 1 on a warning."""
    from miner.cli.judge_output import calibration_text
    from miner.judge.calibration import calibrate

    found = calibrate(open_store(), model)
    if as_json:
        print_json_lines([found])
    else:
        click.echo(calibration_text(found))
    raise SystemExit(int(bool(found.warnings)))
