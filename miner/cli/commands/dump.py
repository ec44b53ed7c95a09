import click

from collector.cli.options import open_store, selection_options, settings_options
from collector.cli.streams import let_reader_leave, print_json_lines


@click.command("dump")
@selection_options(days=None)
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
@settings_options
def command(days: float | None, service: str | None, environment: str | None) -> None:
    """Print every trajectory as a line of JSON, in start order."""
    from collector.store import queries
    from collector.worker.flush import flush
    from schemas.selection import Selection

    let_reader_leave()
    store = open_store()
    flush(store)
    print_json_lines(queries.trajectories(store, Selection.last(days, service, environment)))
