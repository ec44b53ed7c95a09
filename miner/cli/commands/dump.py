import click

from collector.commandline import let_reader_leave, open_store, print_json_lines, selection_options, settings_options


@click.command("dump")
@selection_options(days=None)
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
@settings_options
def command(days: float | None, service: str | None, environment: str | None) -> None:
    """Print every trajectory as a line of JSON, in start order."""
    from collector.store import reading
    from collector.worker.flush import flush
    from schemas.selection import Selection

    let_reader_leave()
    store = open_store()
    flush(store)
    print_json_lines(reading.trajectories(store, Selection.last(days, service, environment)))
