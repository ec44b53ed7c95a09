from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING

import click

from collector.cli.options import json_option, open_store, settings_options
from collector.cli.streams import print_json_lines
from collector.common.text import printable
from schemas.errors import FailmineError

if TYPE_CHECKING:
    from collector.admin.erase import Erasure

_LISTED = 20  # --json has them all


@click.command("erase")
@click.option("--user", metavar="ID", help="A user's conversations and votes, in every service.")
@click.option("--conversation", metavar="ID", help="One conversation.")
@click.option("--service", help="The service of --conversation, where ids could clash.")
@click.option("--trace", metavar="ID", help="One trace, and the later turns that repeat it as history.")
@click.option("--yes", is_flag=True, help="Erase without asking.")
@json_option
@settings_options
def command(
    user: str | None, conversation: str | None, service: str | None, trace: str | None, yes: bool, as_json: bool
) -> None:
    """Erase a user, a conversation or a trace for good.

    Without --yes it shows what would go, and asks if it is run at a terminal.
    """
    from collector.admin.erase import ErasureTarget, erase, plan
    from collector.store import integrity

    if sum(map(bool, (user, conversation, trace))) != 1 or (service and not conversation):
        raise click.UsageError("Give one of --user, --conversation and --trace. --service goes with --conversation.")
    if trace and not re.fullmatch("[0-9a-f]{32}", trace := trace.lower()):
        raise click.UsageError("A trace id is 32 hex digits.")
    store = open_store()
    erasure = plan(store, ErasureTarget(user, conversation, trace, service))
    if not as_json:
        click.echo(printable(_preview(erasure)))
        yes = yes or (sys.stdin.isatty() and click.confirm("Erase for good?"))
    damaged = erase(store, erasure) if yes else {}
    if as_json:
        left = {"scenarios": erasure.scenarios, "copies": erasure.copies, "damaged_files": sorted(damaged)}
        others = {"other_users": erasure.other_users, "mentioned_in": sorted(erasure.scope.mentioned_in)}
        print_json_lines([{"erased": yes and not damaged, **erasure.counts, **others, **left}])
    if damaged:
        raise FailmineError(
            f"the erasure is not complete: {integrity.describe(damaged)}, and may hold the subject's data. The rest of "
            "it is gone. Put the file back whole, or run `collector rebuild --drop-damaged`; then erase again."
        )
    if not as_json:
        click.echo("Erased. If it is sent again, it is refused." if yes else "Nothing was erased. Pass --yes to erase.")


def _preview(erasure: Erasure) -> str:
    if any(erasure.counts.values()):
        lines = ["To erase:", *(f"  {name:<14}{count:>7,}" for name, count in erasure.counts.items())]
    elif erasure.scope.mentioned_in:
        lines = ["Nothing in the store is this user's own."]
    else:
        lines = ["Nothing in the store has this id. Ids are matched exactly, letter case too."]
    if erasure.other_users:
        lines.append(f"Other users whose runs share these traces or conversations, and go too: {erasure.other_users}")
    if spared := sorted(erasure.scope.mentioned_in):
        lines.append(f"Other users' traces that mention the id, and stay unless erased by --trace: {len(spared):,}")
        lines += [f"  {trace_id}" for trace_id in spared[:_LISTED]]
    if beyond := [*(f"scenario {name}" for name in erasure.scenarios), *erasure.copies]:
        lines += ["Out of failmine's reach; delete these yourself:", *(f"  {place}" for place in beyond)]
    return "\n".join(lines)
