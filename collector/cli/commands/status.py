from contextlib import suppress

import click

from collector.cli.options import json_option, open_store, settings_options
from collector.cli.streams import print_json_lines
from collector.common.text import printable
from schemas.errors import UnavailableError


@click.command("status")
@click.option("--days", type=click.FloatRange(0, 36_500, min_open=True), help="Only the last N days.")
@click.option("--service", help="Only this service.")
@click.option("--no-wait", is_flag=True, help="Do not wait for what has arrived to be published.")
@json_option
@settings_options
def command(days: float | None, service: str | None, no_wait: bool, as_json: bool) -> None:
    """Show what arrived, what is missing, and how to fix it."""
    from collector.admin.status.report import report_status
    from collector.admin.status.text import describe
    from collector.worker.flush import flush
    from schemas.selection import Selection

    store = open_store()
    if not no_wait:
        with suppress(UnavailableError):  # a failing worker is one of the things that the status reports
            flush(store)
    status = report_status(store, Selection.last(days, service))
    if as_json:
        print_json_lines([*status.services, {"summary": status.model_dump(exclude={"services"})}])
    else:
        click.echo(printable(describe(status)))
