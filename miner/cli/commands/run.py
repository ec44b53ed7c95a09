import os
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from collector.cli.options import current_settings
from collector.cli.streams import print_json_lines
from collector.common.text import printable
from miner.cli.grading_options import Outputs, report_options, scenario_options, scenario_paths

if TYPE_CHECKING:
    from miner.scenarios.loader import LocatedScenario
    from schemas.results import Graded
    from schemas.scenario import Scenario


_AGENT = "failmine.agent"
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


class _WithAgent(click.Command):
    """Takes all that follows `--` as the agent's command."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta[_AGENT] = args[: args.index("--")], args[args.index("--") + 1 :]
        if not ctx.meta.get(_AGENT) and not ctx.resilient_parsing and not {"-h", "--help", "--list"} & set(args):
            ctx.fail("Put the agent's command after `--`, as in `miner run scenarios -- python agent.py`.")
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


@click.command("run", cls=_WithAgent)
@scenario_paths
@click.option("--trials", type=click.IntRange(1, 1000), default=1, show_default=True, help="Trials of each scenario.")
@click.option("--jobs", type=click.IntRange(1, 64), help="Trials at a time.  [default: one a core, up to 8]")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86_400, min_open=True),
    default=120,
    show_default=True,
    help="Seconds for a trial, and for each hook.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The first trial's seed; each adds one.")
@click.option("--own-tools", is_flag=True, default=None, help="Let the agent run its tool code, with no model proxy.")
@click.option("--record", is_flag=True, help="With own tools, add the look-ups that a scenario lacks to its file.")
@click.option("--service-port", type=click.IntRange(1, 65535), help="Take a running service's spans on this port.")
@click.option("--setup", metavar="SHELL", help="Run before each trial. It implies --own-tools.")
@click.option("--state", metavar="SHELL", help="Run after each trial, to print the final state as JSON.")
@click.option("--teardown", metavar="SHELL", help="Run last in each trial, whatever happened.")
@click.option("--replay-model", is_flag=True, help="Serve the recorded model replies at OPENAI_BASE_URL.")
@click.option("--process-per-turn", is_flag=True, help="Start the agent again for each follow-up.")
@click.option("--cwd", type=_FOLDER, help="Start the agent and hooks here, not in the trial's empty folder.")
@click.option(
    "--artifacts",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep each trial's folder and output in this folder.",
)
@click.option("--list", "listing", is_flag=True, help="Print the ids of the scenarios, and run nothing.")
@scenario_options
@report_options
def command(
    paths: tuple[Path, ...],
    jobs: int | None,
    listing: bool,
    suite: Any,
    tags: tuple[str, ...],
    ids: tuple[str, ...],
    outputs: Outputs,
    **plan_options: Any,
) -> None:
    """Run an agent against scenarios, and grade it.

    The agent reads a JSON line with `input`, `history` and `context` for each turn, and prints
    {"reply": "..."}. In a scenario from production, a proxy before its model answers the tool calls,
    so that its tools never run.
    """
    from miner.scenarios.loader import locate_scenarios, select_scenarios

    located = locate_scenarios(*paths)
    scenarios = select_scenarios([each.scenario for each in located], suite, tags, ids)
    if not listing:
        _run(scenarios, located, outputs, jobs=jobs or min(os.cpu_count() or 1, 8), **plan_options)
    elif outputs.as_json:
        print_json_lines({"scenario_id": each.id, "suite": each.suite, "tags": each.tags} for each in scenarios)
    else:
        click.echo(printable("\n".join(each.id for each in scenarios)))


def _run(
    scenarios: list["Scenario"],
    located: list["LocatedScenario"],
    outputs: Outputs,
    own_tools: bool | None,
    service_port: int | None,
    **plan_options: Any,
) -> None:
    from tqdm import tqdm

    from collector.common.http.server import stop_signal
    from miner.cli.results_output import report_results
    from miner.runner.plan import RunPlan
    from miner.runner.runner import run_trials

    context = click.get_current_context()
    settings = current_settings(run={"own_tools": own_tools, "service_port": service_port})
    own_tools = settings.run.own_tools or bool(plan_options["setup"])
    plan = RunPlan(context.meta[_AGENT], own_tools=own_tools, **plan_options)
    total = len(scenarios) * plan.trials
    verdicts: Counter[str] = Counter()
    with stop_signal() as stop, tqdm(total=total, unit="trial", leave=False, disable=None) as bar:

        def progress(graded: "Graded") -> None:
            verdicts[{True: "passed", False: "failed", None: "unscored"}[graded.passed]] += 1
            tally, done = ", ".join(f"{n} {verdict}" for verdict, n in sorted(verdicts.items())), verdicts.total()
            bar.set_postfix_str(tally, refresh=False)
            bar.update()
            if bar.disable and done * 10 // total > (done - 1) * 10 // total:  # a CI log gets ten lines at most
                click.echo(f"{done}/{total} trials: {tally}", err=True)

        results = run_trials(
            scenarios, plan, settings, progress, lambda text: bar.write(printable(text), sys.stderr), stop
        )
    if stop.is_set():
        click.echo(f"Stopped after {len(results)} of {total} trials. No results were written.", err=True)
        context.exit(130)
    code = report_results(scenarios, results, outputs)
    if plan.record:
        from miner.cli.record_option import record_lookups

        record_lookups(located, results, settings)
    context.exit(code)
