import click

from collector.cli.options import json_option, open_store, selection_options, settings_options
from collector.cli.streams import print_json_lines


@click.command("tools")
@selection_options(days=7)
@json_option
@settings_options
def command(days: float, service: str | None, environment: str | None, as_json: bool) -> None:
    """Show which tools change things, and how that is known."""
    from collector.common.tables import wrapped_table
    from collector.worker.flush import flush
    from miner.reports.traffic import list_tools
    from schemas.selection import Selection

    store = open_store()
    flush(store)
    found = list_tools(store, Selection.last(days, service, environment))
    if not found:
        click.echo("No run in this window called a tool or was offered one.", err=as_json)
    elif as_json:
        print_json_lines(found)
    else:
        rows = [[it.service, it.name, f"{it.calls:,}", "yes" if it.changes else "no", it.source] for it in found]
        click.echo(wrapped_table(["Service", "Tool", "Calls", "Changes things", "Known from"], rows))
        click.echo("\nTo correct one, list it in mining.write_tools or mining.read_tools in failmine.toml.")
