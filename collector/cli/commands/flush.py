import click

from collector.cli.options import open_store, settings_options


@click.command("flush")
@settings_options
def command() -> None:
    """Wait until all that was acknowledged is published."""
    from collector.worker.flush import flush

    flush(open_store())
